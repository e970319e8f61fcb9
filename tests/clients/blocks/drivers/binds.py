"""Blocks with binds through Python's drivers. Each enqueues its own name, and prints the state of a refused block."""

import asyncio
import contextlib
import os

import asyncpg
import psycopg
import psycopg2
import pyodbc

ODBC = "Driver={{PostgreSQL Unicode}};Server={PGHOST};Port={PGPORT};Database=postgres;Uid={PGUSER};Pwd={PGPASSWORD}"
BLOCK = """
DECLARE
  body RAW(100) := %s;
BEGIN
  IF %s = 2.5 THEN
    dbms_aq.enqueue(%s, utl_raw.concat(body, utl_raw.cast_to_raw(%s)), priority => %s);
    COMMIT;
  END IF;
END;"""

for name, mark, connection in [
    ("psycopg3", "%s", psycopg.connect()),
    ("psycopg2", "%s", psycopg2.connect("")),
    ("odbc", "?", pyodbc.connect(ODBC.format_map(os.environ))),
]:
    cursor = connection.cursor()
    cursor.execute(BLOCK.replace("%s", mark), (name.encode(), 2.5, "orders", " it's \\", -1))
    connection.commit()
    try:
        # psycopg2 takes the answer to a piece for an empty query, and raises an error of its own.
        with contextlib.suppress(psycopg2.ProgrammingError):
            cursor.execute("BEGIN dbms_aq.enqueue('orders', 'unfinished');")
        connection.commit()
    except (psycopg.Error, psycopg2.Error, pyodbc.Error) as error:
        print(name, getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or error.args[0])
    connection.close()


async def with_casts():
    connection = await asyncpg.connect()
    block = "BEGIN dbms_aq.enqueue_array($1, $2::bytea[], priority => $3::int + 1); END;"
    await connection.execute(block, "orders", [b"asyncpg"], 5)
    await connection.close()


asyncio.run(with_casts())
