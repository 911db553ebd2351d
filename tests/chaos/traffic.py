"""A steady load in which labels come in every way that they can."""

import heapq
import random
import threading

from tests.rig.streams import event_of, label_of, labelled_events

ENTITIES = 500
_TICK_SECONDS = 0.05


class Traffic(threading.Thread):
    def __init__(self, deployment, evidence, seed, rate):
        super().__init__(daemon=True)
        self._deployment, self._evidence = deployment, evidence
        self._chance, self._each_tick = random.Random(seed), round(rate * _TICK_SECONDS)
        self._events, self._due, self._sent = labelled_events(10**9, seed), [], 0
        self.done = threading.Event()

    def run(self):
        while not self.done.wait(_TICK_SECONDS):
            for _ in range(self._each_tick):
                self._send(next(self._events))
            self._deployment.producer.poll(0)
        self._send_labels(until=float("inf"))

    def send_every_kind(self):
        """After the run: more of the same, and the records that end otherwise. Returns how many were sent."""
        before, first = self._sent, len(self._evidence.labels)
        for _ in range(1000):
            self._send(next(self._events))
        self._send_labels(until=float("inf"))
        for number in range(first, first + 20):
            self._produce(b"not JSON")
            self._produce(None, key="nobody")
            self._produce({"id": f"no event {number}", "label": "x"}, "labels")
        self._deployment.flush()
        return self._sent - before

    def _produce(self, *record, **more):
        self._sent += 1
        self._deployment.produce(*record, **more)

    def _send(self, event):
        number, entity = event["id"], f"e{event['id'] % ENTITIES}"
        event["features"]["serial"] = number
        event |= {"entity": entity, "period": number // ENTITIES}
        self._evidence.periods.append((entity, event["period"]))
        way = self._chance.choice(
            ["at once", "same key", "other key", "labels topic", "first", "twice", "never"]
        )
        self._evidence.labels[number] = None if way == "never" else event["label"]
        if way == "first":
            self._produce(label_of(event), "labels")
        self._produce(event if way == "at once" else event_of(event), key=entity)
        routes = {
            "same key": [("events", entity)],
            "other key": [("events", str(number))],
            "labels topic": [("labels", "")],
        }
        routes["twice"] = routes["same key"] + routes["labels topic"]
        for role, key in routes.get(way, ()):
            heapq.heappush(
                self._due, (number + self._chance.randrange(3000), number, role, key, label_of(event))
            )
        self._send_labels(until=number)

    def _send_labels(self, until):
        while self._due and self._due[0][0] <= until:
            *_, role, key, label = heapq.heappop(self._due)
            self._produce(label, role, key=key or None)
