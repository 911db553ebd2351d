"""What the worker is fed."""

from collections import deque
from itertools import cycle, islice

import msgspec
import numpy as np
import pandas as pd

_WEEK_MS = 7 * 86_400_000


def real(folder, name):
    frame = pd.read_csv(folder / "streams" / f"{name}.csv.gz")
    return list(zip(frame.drop(columns="label").to_dict("records"), frame["label"].astype(str), strict=True))


def generated(seed, features, classes=2, rows=20_000):
    """Overlapping clouds, three to a class."""
    chance = np.random.default_rng(seed)
    clouds = chance.integers(3 * classes, size=rows)
    centres = chance.normal(size=(3 * classes, features)) * 2.5 / features**0.5
    values = (centres[clouds] + chance.normal(size=(rows, features))).round(4)
    names = [f"f{column}" for column in range(features)]
    return [
        (dict(zip(names, row, strict=True)), f"c{cloud % classes}")
        for row, cloud in zip(values.tolist(), clouds.tolist(), strict=True)
    ]


def events(rows, size):
    """The rows over and over, each time under new ids."""
    for number, (features, label) in enumerate(islice(cycle(rows), size)):
        yield {"id": f"e{number}", "features": features, "label": label}


def late(records, delay):
    """Each label becomes a record of its own, `delay` events later."""
    labels = deque()
    for record in records:
        labels.append({"id": record["id"], "label": record.pop("label")})
        yield record
        if len(labels) > delay:
            yield labels.popleft()


def payments(folder):
    """Card fraud, with labels a week late: the records, the number of events, and those before the first label."""
    frame = pd.read_csv(folder / "events" / "card-fraud.csv.gz")
    rows = frame.drop(columns=["time", "label"]).to_dict("records")
    labels, records = deque(), []
    for number, (time, features, label) in enumerate(zip(1000 * frame.time, rows, frame.label, strict=True)):
        while labels and labels[0]["time"] <= time:
            records.append(labels.popleft())
        records.append({"id": f"e{number}", "time": time, "features": features})
        labels.append({"id": f"e{number}", "time": time + _WEEK_MS, "label": label})
    return records, len(frame), next(at for at, record in enumerate(records) if "label" in record)


def flat(records):
    for record in records:
        yield {"id": record["id"], **record["features"], "label": record["label"]}


def avro_schema(features):
    def record(name, types):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types.items()]}

    numbers = record("Features", dict.fromkeys(features, "double"))
    return record("Event", {"id": "string", "features": numbers, "label": "string"})


def of_entities(records, entities):
    for number, record in enumerate(records):
        yield record | {"entity": f"n{number % entities}", "period": number // entities}


def fill(deployment, records, encode=msgspec.json.encode):
    for record in records:
        deployment.produce(encode(record), key=record.get("entity") or record["id"])
    deployment.flush()
    return deployment
