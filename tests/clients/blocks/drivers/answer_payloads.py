"""Takes what the payload scripts sent, checks it, and answers on the same queues."""

import json
from decimal import Decimal

import psycopg
from psycopg.types.json import Json

with psycopg.connect() as connection:

    def take(queue, consumer=None):
        query = "SELECT payload FROM dbms_aq.dequeue(%s, consumer_name => %s, wait => 0)"
        return json.loads(connection.execute(query, [queue, consumer]).fetchone()[0], parse_float=Decimal)

    def send(queue, payload):
        connection.execute("CALL dbms_aq.enqueue(%s, %s)", [queue, payload])

    assert take("orders", "large") == {
        "id": Decimal("12345678901234567890.123456789"),
        "customer": "Zoë",
        "placed": "2030-01-31T09:30:00",
        "seal": "00FF",
        "lines": [{"sku": "pen", "quantity": 2}, {"sku": "ink", "quantity": None}],
    }
    assert take("letters") == {"text": "dear; reader", "properties": {"Colour": "red", "pages": 3}}
    assert take("events") == {"kind": "login", "tries": 2}

    order = {"id": 10**30 + 1, "customer": "서울", "placed": "2031-02-03T04:05:06", "seal": "c0de"}
    send("orders", Json({**order, "lines": [{"sku": "cap"}]}))
    send("letters", json.dumps({"text": "thanks", "properties": {"Colour": "blue", "pages": 1}}))
    send("events", b'{"kind": "logout"}')
