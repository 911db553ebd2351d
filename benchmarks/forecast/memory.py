"""The memory of a million entities at a horizon of 12: python -m benchmarks.forecast.memory

Living through 400 periods would take them hours. So a few do, and their full-grown histories are copied to the
rest. Then every entity has one more record, with the deltas and commits that a worker would make.
Run it with the kernels already compiled, since compiling takes memory too.
"""

import resource
import time
from collections.abc import Iterator

import numpy as np
import typer

from shoal.config import Settings
from shoal.pipeline.batch import Batch
from shoal.pipeline.forecast.compression import compressed
from shoal.pipeline.forecast.histories import entity_keys
from shoal.pipeline.step import Pipeline
from shoal.records.types import Event
from shoal.replica.model import Model
from shoal.state.partition import PartitionState

_ELDERS, _PERIODS, _BATCH = 50, 400, 2000


def batches(entities: int, period: int, features: int, classes: int) -> Iterator[list[Event]]:
    chance, names = np.random.default_rng(period), [f"x{number}" for number in range(features)]
    for start in range(0, entities, _BATCH):
        size = min(_BATCH, entities - start)
        rows = chance.normal(size=(size, features)).tolist()
        labels = chance.integers(classes, size=size).tolist()
        yield [
            Event(None, dict(zip(names, row, strict=True)), label, entity=entity, period=period)
            for entity, (row, label) in enumerate(zip(rows, labels, strict=True), start)
        ]


def main(entities: int = 1_000_000, features: int = 8, classes: int = 6) -> None:
    settings = Settings.model_validate({"forecast": {"horizon": 12, "max_entities": entities}})
    pipeline, model, state = Pipeline(settings), Model.of(settings), PartitionState()
    pipeline.add_partition(0, state)

    def live(entities: int, period: int) -> None:
        for events in batches(entities, period, features, classes):
            pipeline.step(model, Batch.of(events))
            state.delta(0)
            pipeline.commit()

    for period in range(_PERIODS):
        live(_ELDERS, period)
    grown = state.histories.payloads(state.histories.live())
    stored = compressed(grown)
    for start in range(0, entities - _ELDERS + 1, _ELDERS):
        keys = entity_keys(range(start, start + _ELDERS))
        state.histories.put(keys, stored, np.zeros_like(keys), keys)
        state.commit()
    began = time.process_time()
    live(entities, _PERIODS)
    rate = entities / (time.process_time() - began)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{len(state.histories):,} histories of {len(grown[0]):,} bytes, {len(stored[0]):,} when compressed"
    )
    print(f"{rate:,.0f} forecasts a second")
    print(f"Peak memory of the process: {peak_kib * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    typer.run(main)
