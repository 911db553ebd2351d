"""Half a year of payments, and chargebacks weeks after the frauds: in two topics, or as an export.

Usage: python payments.py BROKERS, or python payments.py FILE.csv
"""

import csv
import json
import random
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

DAY = 86_400
PAYMENTS, DAYS, CARDS, TERMINALS, SPREE = 60_000, 180, 2000, 300, 4


def payment(number, when, card, strange, chance):
    kind = chance.choices(["food", "travel", "gadgets"], [1, 3, 6] if strange else [7, 2, 1])[0]
    return {
        "payment_id": f"p{number}",
        "created": stamp(when),
        "amount": round(chance.lognormvariate(5 if strange else 3.4, 0.8), 2),
        "card": {"holder": f"Customer {card}", "number": f"c{card}"},
        "shop": {
            "abroad": chance.random() < (0.7 if strange else 0.08),
            "kind": kind,
            "terminal": f"t{chance.randrange(TERMINALS)}",
        },
    }


def history(now):
    """Each payment, its time, and that of its chargeback. A thief uses a card a few times in a row."""
    chance, stolen = random.Random(1), []
    for number in range(PAYMENTS):
        if not stolen and chance.random() < 0.01 / SPREE:
            stolen = [chance.randrange(CARDS)] * SPREE
        when, fraud = now - DAYS * DAY * (1 - number / PAYMENTS), stolen and chance.random() < 0.3
        card, strange = stolen.pop() if fraud else chance.randrange(CARDS), fraud and chance.random() < 0.6
        disputed = when + chance.uniform(5, 40) * DAY if fraud else None
        yield payment(number, when, card, strange, chance), when, disputed


def stamp(when):
    return datetime.fromtimestamp(round(when), UTC).isoformat()


def records(now):
    """Each one's time, topic, key and value."""
    for paid, when, disputed in history(now):
        name = paid["payment_id"]
        yield when, "payments", name, paid
        if disputed and disputed < now:
            yield disputed, "chargebacks", f"case-{name}", {"payment": {"id": name}, "code": "10.4"}


def export(path):
    """Of an earlier half year, all of whose chargebacks have come."""
    rows = [
        {"created": paid["created"], "amount": paid["amount"]}
        | {f"{part}.{name}": value for part in ("card", "shop") for name, value in paid[part].items()}
        | ({"outcome": "fraud", "disputed": stamp(disputed)} if disputed else {})
        for paid, _, disputed in history(datetime(2026, 7, 1, tzinfo=UTC).timestamp())
    ]
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, max(rows, key=len))
        writer.writeheader()
        writer.writerows(rows)


def produce(brokers):
    client = {"bootstrap.servers": brokers}
    admin = AdminClient(client)
    topics = [NewTopic(name, 3, config={"retention.ms": "-1"}) for name in ("payments", "chargebacks")]
    for created in admin.create_topics(topics).values():
        created.result()
    producer = Producer(client | {"enable.idempotence": True})
    for when, topic, key, value in sorted(records(time.time()), key=lambda record: record[0]):
        producer.produce(topic, json.dumps(value), key, timestamp=round(when * 1000))
    producer.flush()


if __name__ == "__main__":
    (export if sys.argv[1].endswith(".csv") else produce)(sys.argv[1])
