//! The requests that read messages and holds.

use anyhow::{Context, Result};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::http::{Site, Visitor, column};
use crate::clients::expect;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials![
        pages_give_each_message_once_in_dequeue_order,
        a_page_outlives_the_messages_before_it,
        a_request_reads_only_so_much_of_a_deep_queue,
        filters_pick_messages,
        payloads_are_previewed_and_fetched,
        dead_letters_are_listed_by_their_origin,
        holds_name_their_holders,
    ]
}

/// Follows a search to its end.
fn pages(visitor: &Visitor, queue: &str, query: &str) -> Result<Vec<Value>> {
    let path = format!("/api/queues/{queue}/messages?{query}");
    let mut pages = vec![visitor.get(&path)?.json()?];
    while let Some(next) = pages[pages.len() - 1]["next"].as_str() {
        pages.push(visitor.get(&format!("{path}&from={next}"))?.json()?);
    }
    Ok(pages)
}

fn rows(pages: &[Value]) -> Value {
    pages.iter().flat_map(|page| page["rows"].as_array().into_iter().flatten().cloned()).collect()
}

fn previews(rows: &Value) -> Result<Vec<String>> {
    let decode = |row: &Value| Ok(String::from_utf8(STANDARD.decode(row["preview"].as_str().context("no preview")?)?)?);
    rows.as_array().into_iter().flatten().map(decode).collect()
}

fn pages_give_each_message_once_in_dequeue_order() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('events', multiple_consumers => true)
        CALL dbms_aqadm.add_subscriber('events', 'b')
        CALL dbms_aqadm.add_subscriber('events', 'a', 'priority <> 0')
        SELECT count(dbms_aq.enqueue('events', n::text, priority => n % 3 - 1)) FROM generate_series(1, 300) n",
    )?;
    let operator = site.superuser()?;
    let all = previews(&rows(&pages(&operator, "events", "")?))?;
    let of_b = previews(&rows(&pages(&operator, "events", "consumer=B")?))?;
    let take = "SELECT convert_from(payload, 'UTF8') FROM dbms_aq.dequeue_array('events', 999, consumer_name => 'b')";
    let dequeued = site.server.connect()?.run(take)?.concat();
    expect(&of_b, &dequeued)?;
    let copies = |payload: &String| if payload.parse::<u32>().is_ok_and(|n| n % 3 == 1) { 1 } else { 2 };
    expect(all, dequeued.iter().flat_map(|payload| vec![payload.clone(); copies(payload)]).collect::<Vec<_>>())
}

fn a_page_outlives_the_messages_before_it() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders')
        SELECT count(dbms_aq.enqueue('orders', n::text)) FROM generate_series(1, 30) n",
    )?;
    let operator = site.superuser()?;
    let next = pages(&operator, "orders", "")?[0]["next"].as_str().context("one page")?.to_owned();
    site.run("CALL dbms_aq.dequeue_array('orders', 27)")?;
    let page = operator.get(&format!("/api/queues/orders/messages?from={next}"))?.json()?;
    expect(previews(&page["rows"])?, ["28", "29", "30"])
}

fn a_request_reads_only_so_much_of_a_deep_queue() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders')
        CALL dbms_aq.enqueue_array('orders', ARRAY(SELECT 'hay' FROM generate_series(1, 51000)))
        CALL dbms_aq.enqueue('orders', 'needle', correlation => 'sharp')",
    )?;
    let operator = site.superuser()?;
    let first = operator.get("/api/queues/orders/messages")?.json()?;
    expect(&first["examined"], &json!(25))?;
    expect(column(&json!(pages(&operator, "orders", "correlation=sharp")?), "examined"), json!([1]))?;
    let id = site.value("SELECT encode(msgid, 'hex') FROM orders WHERE corrid = 'sharp'")?;
    for (condition, examined) in [
        ("corr_id+%3D+%27sharp%27", 1),
        ("corr_id+IN+(%27sharp%27,NULL)", 1),
        (&format!("msg_id+%3D+hextoraw(%27{id}%27)"), 1),
        ("queue+%3D+%27OTHER%27", 0),
    ] {
        let found = pages(&operator, "orders", &format!("condition={condition}"))?;
        expect((condition, column(&json!(found), "examined")), (condition, json!([examined])))?;
        expect(previews(&rows(&found))?, vec!["needle"; examined])?;
    }

    let search = pages(&operator, "orders", "text=needle")?;
    expect(column(&json!(search), "partial"), json!([true, false]))?;
    expect(column(&json!(search), "examined"), json!([50_000, 1001]))?;
    expect(column(&json!(pages(&operator, "orders", "state=delayed")?), "examined"), json!([0]))?;
    expect(previews(&rows(&search))?, ["needle"])
}

fn filters_pick_messages() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders', retention_time => 60)
        CALL dbms_aq.enqueue('orders', 'done', priority => 0)
        CALL dbms_aq.enqueue('orders', 'Größe.*', correlation => 'it''s')
        CALL dbms_aq.enqueue('orders', 'later', delay => 60, priority => 7)
        CALL dbms_aq.dequeue('orders')",
    )?;
    let operator = site.superuser()?;
    let id = site.value("SELECT encode(msgid, 'hex') FROM orders WHERE priority = 7")?;
    let found = [
        ("state=processed", "done"),
        ("state=ready", "Größe.*"),
        ("state=delayed", "later"),
        ("text=GR%C3%96", "Größe.*"),
        ("text=.*", "Größe.*"),
        ("correlation=it%27s", "Größe.*"),
        ("condition=msg_priority+%3E+5", "later"),
        (&format!("id={id}"), "later"),
        (&format!("id=%5Cx{}", id.to_uppercase()), "later"),
    ];
    for (query, payload) in found {
        expect((query, previews(&rows(&pages(&operator, "ORDERS", query)?))?), (query, vec![payload.to_owned()]))?;
    }
    let refused = [
        ("id=12", "32 hex digits"),
        ("from=1.2", "earlier page"),
        ("state=redy", "state"),
        ("condition=nonsense", "42703"),
        ("condition=1/(msg_priority-7)=1", "division by zero"),
    ];
    refused
        .iter()
        .try_for_each(|(query, why)| operator.get(&format!("/api/queues/orders/messages?{query}"))?.is(400, why))
}

fn payloads_are_previewed_and_fetched() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders')
        CALL dbms_aq.enqueue_array('orders', ARRAY[NULL, '', repeat('a', 9000), repeat('b', 1000000)])",
    )?;
    let operator = site.superuser()?;
    let rows = rows(&pages(&operator, "orders", "")?);
    expect(column(&rows, "size"), json!([null, 0, 9000, 1_000_000]))?;
    expect(column(&rows, "preview"), json!([null, "", STANDARD.encode("a".repeat(160)), null]))?;

    let path = format!("/api/queues/orders/messages/{}", rows[3]["id"].as_str().context("no id")?);
    let whole = operator.get(&path)?;
    expect((whole.header("content-type"), whole.body.len()), ("application/octet-stream", 1_000_000))?;
    expect(operator.get(&format!("{path}?bytes=3"))?.text(), "bbb")?;
    site.run("CALL dbms_aq.dequeue_array('orders', 4)")?;
    operator.get(&path)?.is(404, "no longer")
}

fn dead_letters_are_listed_by_their_origin() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders', max_retries => 0)
        CALL dbms_aqadm.create_queue('other', 'orders')
        CALL dbms_aqadm.create_queue('morgue', 'orders', dbms_aqadm.exception_queue)
        CALL dbms_aqadm.start_queue('other')
        CALL dbms_aq.enqueue('orders', 'failed')
        BEGIN; CALL dbms_aq.dequeue('orders'); ROLLBACK
        CALL dbms_aq.enqueue_array('orders', ARRAY(SELECT 'late' FROM generate_series(1, 30)), expiration => 1, exception_queue => 'morgue')
        CALL dbms_aq.enqueue('other', 'foreign', expiration => 1)
        CREATE USER ann PASSWORD 'x'
        CALL dbms_aqadm.grant_queue_privilege('DEQUEUE', 'orders', 'ann')",
    )?;
    site.server.advance(std::time::Duration::from_secs(2))?;
    let ann = site.sign_in("ann", "x")?;
    let dead = rows(&pages(&ann, "orders", "dead=true")?);
    expect(previews(&dead)?, [vec!["failed"], vec!["late"; 30]].concat())?;
    expect((&dead[0]["reason"], &dead[30]["reason"]), (&json!("MAX_RETRY_EXCEEDED"), &json!("TIME_EXPIRATION")))?;
    expect(previews(&rows(&pages(&site.superuser()?, "aq$_orders_e", "")?))?, ["failed", "foreign"])?;

    let payload = |id: &str| ann.get(&format!("/api/queues/orders/messages/{id}?within=aq$_orders_e"));
    payload(dead[0]["id"].as_str().context("no id")?)?.is(200, "failed")?;
    payload(&site.value("SELECT encode(msg_id, 'hex') FROM aq$orders WHERE original_queue_name = 'OTHER'")?)?
        .is(404, "")
}

fn holds_name_their_holders() -> Result<()> {
    let site = Site::start(
        "CALL dbms_aqadm.create_queue('orders')
        SELECT count(dbms_aq.enqueue('orders', n::text)) FROM generate_series(1, 300) n
        CALL dbms_aq.dequeue('orders', lease => 60)",
    )?;
    let mut worker = site.server.connect_with(&[("application_name", "packer")])?;
    worker.run("BEGIN; CALL dbms_aq.dequeue('orders')")?;
    let operator = site.superuser()?;
    let holds = operator.get("/api/queues/orders/holds")?.json()?;
    expect(column(&holds, "pid"), json!([null, worker.pid]))?;
    expect(column(&holds, "application"), json!([null, "packer"]))?;
    expect(holds[0]["lease_until"].as_i64(), holds[0]["since"].as_i64().map(|since| since + 60_000))?;

    worker.run("CALL dbms_aq.dequeue_array('orders', 298)")?;
    expect(operator.get("/api/queues/orders/holds")?.json()?.as_array().map(Vec::len), Some(200))
}
