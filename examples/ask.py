"""Asks the fraud recipe's worker about five payments, and acts on the answers: python ask.py BROKERS"""

import json
import sys
import uuid

from confluent_kafka import Consumer, Producer

client = {"bootstrap.servers": sys.argv[1]}
usual = {"amount": 20, "shop": {"abroad": False, "kind": "food", "terminal": "t1"}}
strange = {"amount": 300, "shop": {"abroad": True, "kind": "gadgets", "terminal": "t2"}}
producer, asked = Producer(client), {}
for name, payment, count in [("usual", usual, 1), ("strange", strange, 4)]:
    card = {"number": str(uuid.uuid4())}
    for _ in range(count):
        asked[key := str(uuid.uuid4())] = name
        producer.produce("payments", json.dumps({"payment_id": key, "card": card, **payment}), key=key)
producer.flush()

options = {"auto.offset.reset": "earliest", "topic.metadata.refresh.interval.ms": 1000}
answers = Consumer(client | options | {"group.id": str(uuid.uuid4())})
answers.subscribe(["fraud.predictions"])
while asked:
    if not (record := answers.poll()).error() and (name := asked.pop(record.key().decode(), None)):
        answer = json.loads(record.value())
        decline = answer["predicted"] == "fraud" and not answer.get("holdout")
        print(name, answer["predicted"], "decline" if decline else "approve")
answers.close()
