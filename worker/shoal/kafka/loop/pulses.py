"""What this replica tells of itself with its offsets and its snapshots."""

from confluent_kafka import Consumer
from msgspec.structs import replace

from shoal.config import Settings
from shoal.formats.pulses import Pulse
from shoal.formats.snapshots import Standing
from shoal.kafka.clients import Source
from shoal.kafka.loop.inputs import Inputs
from shoal.kafka.reader import Heartbeat, patiently
from shoal.kafka.sample import group_commits
from shoal.kafka.storage.marks import pulse_of, pulse_text
from shoal.pipeline.step import Pipeline
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.pulse import PulseTaker
from shoal.telemetry.timer import Timer

_PULSE_SECONDS = 1.0


class Pulses:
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
        """It goes on from the group's last pulses, so that a restart does not forget when a label last came."""
        commits = patiently(lambda: group_commits(observer, sources, 1), beat)
        earlier = [Pulse(instance), *filter(None, map(pulse_of, commits))]
        own = max((it for it in earlier if it.instance == instance), key=lambda it: it.time)
        first = replace(
            own,
            last_event=max(it.last_event for it in earlier),
            last_label=max(it.last_label for it in earlier),
        )
        self._taker = PulseTaker(metrics.registry, settings.target, settings.snapshots.interval, first)
        self._inputs, self._pipeline, self._by_timestamps = inputs, pipeline, settings.labels.clock == "kafka"
        self._timer, self._news = Timer(_PULSE_SECONDS), False

    def has_news(self) -> bool:
        """The counters rise after a commit, so the last work before a silence needs a further one."""
        if not self._timer.fires():
            return False
        news, self._news = self._taker.take() or self._news, False
        return news

    @property
    def text(self) -> str:
        return pulse_text(self._taker.pulse)

    def standing(self) -> Standing:
        self._news |= self._taker.take()
        times = [state.believed_time for state in self._pipeline.partitions.values()]
        times += [position.time for position in self._inputs.positions.values() if self._by_timestamps]
        return Standing(self._taker.pulse.scores, max(times, default=0))
