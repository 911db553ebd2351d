"""The metrics that describe the committed model."""

import time
from functools import partial

from shoal.replica.model import Model
from shoal.telemetry.declare import Ranking, Registry

_QUIET_SECONDS = 0.5


class ModelMetrics:
    def __init__(self, registry: Registry) -> None:
        gauge = partial(registry.gauge, across="max")  # The replicas share one model.
        self._size = gauge(
            "model_size", "How many clusters, classes, features and categories the model has.", "part"
        )
        self._lessons = gauge("model_lessons", "Lessons that the committed model has learned.")
        self._epoch = gauge("model_epoch", "Rises at each rollback or import.")
        self._paused = gauge("model_paused", "1 while learning is paused.")
        self._checksum = gauge("model_checksum", "Of the committed model once the log is quiet, else 0.")
        text = "The share of the 20 features that matter most to the model."
        self._relevance = Ranking(gauge("feature_relevance", text, "feature"))
        self._blocks_read, self._quiet_since = -1, 0.0

    def describe(self, model: Model, blocks_read: int) -> None:
        if blocks_read != self._blocks_read:
            self._blocks_read, self._quiet_since = blocks_read, time.monotonic()
            self._checksum.set(0)
            self._lessons.set(model.classifier.lessons)
            self._epoch.set(model.epoch)
            self._paused.set(model.paused)
            self._relevance.show(model.classifier.relevance())
            for part, size in model.classifier.sizes().items():
                self._size.labels(part).set(size)
        elif time.monotonic() - self._quiet_since > _QUIET_SECONDS:
            self._checksum.set(int(model.checksum(), 16))
            self._quiet_since = float("inf")
