"""How many bytes a transaction may write, so that it commits in time whatever the brokers let through."""

import time

import structlog
from confluent_kafka import ThrottleEvent

from shoal.kafka.writer import Effort
from shoal.pipeline.clock import ALONE
from shoal.pipeline.join_kernels import DEFAULTS_PER_RECORD
from shoal.state.partition import SLICE_BYTES
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

_SMALLEST, _LARGEST = 4 << 10, 128 << 20
_BLAMELESS = 128 << 10
"""Without a quota, one this small mostly fails for a broker that is away. Only further failures go below it."""
_GROWTH, _CUT = 2, 8
_WARY_GROWTH = 1.25
"""A quota lets about ten seconds' worth through at once. Growing faster would overshoot it by a whole time-out."""
_SLOW_SHARE = 0.2
"""Of the transaction's time-out."""
_RECENT_SECONDS = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 2.0


class Budget:
    """Half is for input records, at what one has lately cost, and half for checkpoints. It outlives sessions."""

    def __init__(self, transaction_seconds: float, metrics: Metrics) -> None:
        self._slow, self._metrics = _SLOW_SHARE * transaction_seconds, metrics
        self._record_bytes, self._records, self._checkpoint_bytes, self._failures = 1000.0, 0, 0, 0
        self._throttled_at = self._shrunk_at = -float("inf")
        self._log_timer = Timer(_RECENT_SECONDS)
        self._time_outs = 0
        """Since records were last committed."""
        self._resize(_LARGEST)

    @property
    def records_left(self) -> int:
        """How many more this transaction may take. Each may take one."""
        return self._allowance - self._records

    @property
    def most_late(self) -> int:
        """How many lessons a step may bring without a record. A bound delays them, so at first there is none."""
        return max(DEFAULTS_PER_RECORD, self._allowance) if self._bytes < _LARGEST else ALONE.most_late

    def slice_bytes(self, checkpoints: int) -> int:
        """For each of this many that are under way."""
        return max(_SMALLEST // 2, min(self._bytes // 2, SLICE_BYTES) // max(1, checkpoints))

    @property
    def strained(self) -> bool:
        return self._is_throttled and time.monotonic() - self._shrunk_at < _RECENT_SECONDS

    @property
    def pause(self) -> float:
        """Seconds to wait before the next try. One failure is routine in a rebalance."""
        return min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self._failures, 10)) if self._failures > 1 else 0

    def spend(self, records: int = 0, checkpoint_bytes: int = 0, lessons: int = 0) -> None:
        """Lessons count as far as they outnumber the records."""
        self._records = max(self._records + records, lessons)
        self._checkpoint_bytes += checkpoint_bytes

    def committed(self, effort: Effort) -> None:
        # Without a quota, a slow commit need not be a large one, and smaller ones would only do less.
        if effort.seconds > self._slow and self._is_throttled:
            self._shrink(effort.bytes * self._slow / effort.seconds)
        elif effort.bytes * 4 > self._bytes or self.records_left <= 0:
            wary = self._is_throttled or effort.seconds > self._slow
            self._resize(self._bytes * (_WARY_GROWTH if wary else _GROWTH))
        if effort.bytes:
            self._failures = 0
        if self._records:
            self._time_outs = 0
        self._settle(effort)

    def failed(self, effort: Effort) -> None:
        self._failures += 1
        if effort.seconds > 2 * self._slow:  # Else its size was not the cause.
            blameless = 0 if self._is_throttled else _BLAMELESS // _CUT**self._time_outs
            self._time_outs += 1
            self._shrink(max(min(self._bytes, effort.bytes) / _CUT, blameless))
            log.warning(
                "a transaction took too long, so the next will be smaller",
                bytes=effort.bytes,
                next_bytes=self._bytes,
                throttled_by_a_quota=self._is_throttled,
            )
        self._settle(effort)

    def throttled(self, event: ThrottleEvent) -> None:
        """The producer's callback."""
        if not event.throttle_time:
            return
        self._throttled_at = time.monotonic()
        self._metrics.throttled.inc(event.throttle_time)
        if self._log_timer.fires():
            log.warning(
                "the brokers throttle the worker's writes; raise its quota",
                broker=event.broker_id,
                seconds=event.throttle_time,
            )

    @property
    def _allowance(self) -> int:
        return max(1, int(self._bytes / 2 / self._record_bytes))

    @property
    def _is_throttled(self) -> bool:
        return time.monotonic() - self._throttled_at < _RECENT_SECONDS

    def _settle(self, effort: Effort) -> None:
        if self._records:
            self._record_bytes = max(1, (effort.bytes - self._checkpoint_bytes) / self._records)
        self._records = self._checkpoint_bytes = 0

    def _shrink(self, size: float) -> None:
        self._shrunk_at = time.monotonic()
        self._resize(min(self._bytes, size))

    def _resize(self, size: float) -> None:
        self._bytes = max(_SMALLEST, min(int(size), _LARGEST))
        self._metrics.budget.set(self._bytes)
