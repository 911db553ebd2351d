"""What this replica tells of itself with its offsets and its snapshots."""

from confluent_kafka import Consumer
from msgspec.structs import replace

from shoal.config import Settings
from shoal.formats.snapshots import SnapshotStatus
from shoal.formats.status import ReplicaStatus
from shoal.kafka.clients import Source
from shoal.kafka.loop.inputs import Inputs
from shoal.kafka.reader import Heartbeat, with_retries
from shoal.kafka.sample import group_commits
from shoal.kafka.storage.marks import status_in, status_text
from shoal.pipeline.step import Pipeline
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.status import StatusMeter
from shoal.telemetry.timer import Timer

_STATUS_SECONDS = 1.0


class StatusReporter:
    def __init__(
        self,
        settings: Settings,
        instance: str,
        observer: Consumer,
        sources: list[Source],
        metrics: Metrics,
        inputs: Inputs,
        pipeline: Pipeline,
        beat: Heartbeat,
    ) -> None:
        """It goes on from the group's last statuses, so that a restart does not forget when a label last came."""
        commits = with_retries(lambda: group_commits(observer, sources, 1), beat)
        earlier = [ReplicaStatus(instance), *filter(None, map(status_in, commits))]
        own = max((it for it in earlier if it.instance == instance), key=lambda it: it.time)
        first = replace(
            own,
            last_event=max(it.last_event for it in earlier),
            last_label=max(it.last_label for it in earlier),
        )
        self._meter = StatusMeter(metrics.registry, settings.target, settings.snapshots.interval, first)
        self._inputs, self._pipeline, self._by_timestamps = inputs, pipeline, settings.labels.clock == "kafka"
        self._timer, self._news = Timer(_STATUS_SECONDS), False

    def has_news(self) -> bool:
        """The counters rise after a commit, so the last work before a silence needs a further one."""
        if not self._timer.fires():
            return False
        news, self._news = self._meter.take() or self._news, False
        return news

    @property
    def text(self) -> str:
        return status_text(self._meter.status)

    def for_snapshot(self) -> SnapshotStatus:
        self._news |= self._meter.take()
        times = [state.believed_time for state in self._pipeline.partitions.values()]
        times += [position.time for position in self._inputs.positions.values() if self._by_timestamps]
        return SnapshotStatus(self._meter.status.scores, max(times, default=0))
