// node-postgres and postgres.js. The server is named by the PG* variables.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Client } from "pg";
import postgres from "postgres";

const BYTES = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const OBJECT = { path: "C:\\temp\\x41", quote: '"it\'s"', line: "a\nb", city: "서울 🚀" };
const JSON_TEXT = JSON.stringify(OBJECT);

async function connect(context, queue) {
  const client = new Client();
  await client.connect();
  context.after(() => client.end());
  await client.query("CALL dbms_aqadm.create_queue($1, if_not_exists => true)", [queue]);
  return client;
}

async function drain(client, queue) {
  const { rows } = await client.query("SELECT * FROM dbms_aq.dequeue_array($1, $2, wait => $3)", [queue, 100, 0]);
  return rows.map((row) => row.payload);
}

test("pg: payloads are unchanged", async (context) => {
  const client = await connect(context, "payloads");
  for (const payload of [BYTES, JSON_TEXT, OBJECT]) {
    await client.query({ name: "enqueue", text: "CALL dbms_aq.enqueue('payloads', $1)", values: [payload] });
  }
  await client.query("CALL dbms_aq.enqueue_array('payloads', $1)", [[BYTES, JSON_TEXT]]);
  const json = Buffer.from(JSON_TEXT);
  assert.deepEqual(await drain(client, "payloads"), [BYTES, json, json, BYTES, json]);
});

test("pg: an error and a rollback lose nothing", async (context) => {
  const client = await connect(context, "errors");
  await client.query("CALL dbms_aq.enqueue('errors', $1, priority => $2)", [BYTES, -3]);
  await client.query("BEGIN");
  const [message] = (await client.query("CALL dbms_aq.dequeue($1)", ["errors"])).rows;
  assert.deepEqual([message.payload, message.priority, message.enqueue_time instanceof Date], [BYTES, -3, true]);
  await assert.rejects(client.query("CALL dbms_aq.enqueue($1, $2)", ["nowhere", BYTES]), { code: "42704" });
  await client.query("ROLLBACK");
  assert.deepEqual(await drain(client, "errors"), [BYTES]);
});

test("pg: an alert reaches an idle client", async (context) => {
  const [listener, producer] = [await connect(context, "alerts"), await connect(context, "alerts")];
  await listener.query("LISTEN alerts");
  const alert = once(listener, "notification");
  const { rows } = await producer.query("SELECT dbms_aq.enqueue('alerts', 'x')");
  const [{ channel, payload }] = await alert;
  assert.deepEqual([channel, JSON.parse(payload).msgid], ["alerts", rows[0].msgid.toString("hex")]);
});

test("postgres.js: payloads, a rollback and an alert", async () => {
  await using sql = postgres();
  await sql`CALL dbms_aqadm.create_queue('tagged')`;
  const { promise: alert, resolve: hear } = Promise.withResolvers();
  await sql.listen("tagged", hear);

  await sql`CALL dbms_aq.enqueue('tagged', ${BYTES})`;
  await sql`CALL dbms_aq.enqueue('tagged', ${JSON_TEXT})`;
  await sql`CALL dbms_aq.enqueue('tagged', ${sql.json(OBJECT)})`;
  assert.equal(JSON.parse(await alert).queue, "tagged");

  const failing = sql.begin(async (transaction) => {
    await transaction`CALL dbms_aq.dequeue('tagged')`;
    await transaction`CALL dbms_aq.enqueue('nowhere', 'x')`;
  });
  await assert.rejects(failing, { code: "42704" });
  const [bytes, text, object] = await sql`SELECT payload FROM dbms_aq.dequeue_array('tagged', ${10})`;
  assert.deepEqual([bytes.payload, text.payload.toString(), JSON.parse(object.payload)], [BYTES, JSON_TEXT, OBJECT]);
});

test("postgres.js: lists and durations that are cast", async () => {
  await using sql = postgres();
  await sql`CALL dbms_aqadm.create_queue('casts')`;
  await sql`CALL dbms_aq.enqueue_array('casts', ${[BYTES, JSON_TEXT]}, correlation => ${["eu", "us"]}::text[])`;

  // conda-forge builds Node.js without Temporal. The driver sends a Duration as this same text.
  const lease = globalThis.Temporal?.Duration.from({ minutes: 5 }) ?? "PT5M";
  const messages = await sql`SELECT * FROM dbms_aq.dequeue_array('casts', 10, lease => ${lease}::interval)`;
  assert.deepEqual(Array.from(messages, (message) => message.correlation), ["eu", "us"]);
  assert.deepEqual(Array.from(messages, (message) => message.payload), [BYTES, Buffer.from(JSON_TEXT)]);

  await sql`CALL dbms_aq.ack('casts', ${messages.map((message) => message.receipt)}::bytea[])`;
  assert.equal((await sql`SELECT msgid FROM casts`).length, 0);
});
