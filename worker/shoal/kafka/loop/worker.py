"""The worker: prepares the topics, and runs one session after another until it is stopped."""

import gc
import threading
import time
from contextlib import suppress

import structlog

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka import topics
from shoal.kafka.clients import Clients, Source, UnreachableError
from shoal.kafka.loop.identity import identity
from shoal.kafka.loop.inputs import DisplacedError
from shoal.kafka.loop.orphans import rebalance_for_new_partitions
from shoal.kafka.loop.session import WorkerContext, run_session
from shoal.kafka.loop.snapshot_schedule import rescue_model
from shoal.kafka.loop.topic_watch import TopicsChangedError, TopicWatch
from shoal.kafka.reader import TrimmedError
from shoal.kafka.storage.partitions import skip_earlier_events
from shoal.kafka.storage.served import take_up_served
from shoal.kafka.writer import AbortedError, FencedError, UsurpedError
from shoal.kernels.compiling import on_first_compile
from shoal.pipeline.first_run import share_compiling
from shoal.pipeline.warmup import warm_up
from shoal.state.cached import DamagedCacheError
from shoal.state.folder import state_folder
from shoal.telemetry.discontinuities import Discontinuity
from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.server import serve_telemetry

log = structlog.get_logger()

_STOP_SECONDS = 5.0
"""How long a stop waits for brokers that do not answer. An unfinished transaction is simply done again."""
_NAMESAKE_DISPLACEMENTS, _NAMESAKE_SECONDS = 3, 60.0
_RECOVERABLE = (
    FencedError,
    AbortedError,
    TrimmedError,
    TopicsChangedError,
    DisplacedError,
    DamagedCacheError,
)


def run_worker(settings: Settings, stop: threading.Event, watch_topics: bool = True) -> None:
    """Serve until `stop` is set. The demo's broker cannot describe its topics, so they cannot be watched."""
    metrics, health, clients = Metrics(), Health(), Clients(settings)
    with serve_telemetry(settings.metrics_host, settings.metrics_port, metrics, health) as port:
        log.info("serving metrics", host=settings.metrics_host, port=port)
        Worker(clients, TopicWatch(clients, watch_topics), metrics, health, stop).run()


class Worker:
    def __init__(
        self, clients: Clients, watch: TopicWatch, metrics: Metrics, health: Health, stop: threading.Event
    ) -> None:
        self._clients, self._watch, self._metrics, self._health = clients, watch, metrics, health
        self._stop, self._give_up_at = stop, float("inf")
        self._displaced: list[float] = []

    def run(self) -> None:
        clients, settings = self._clients, self._clients.settings
        with suppress(InterruptedError), identity(settings) as instance, state_folder(settings) as folder:
            log.info("starting", name=settings.name, instance=instance)
            sources = self._prepare(instance, None)
            on_first_compile(lambda: log.info("compiling the kernels, which is needed only once"))
            share_compiling(settings)
            warm_up(settings)
            context = WorkerContext(clients, self._watch, self._metrics, self._health, instance, folder)
            if settings.labels.latest_wins:
                from shoal.kafka.label_index import LabelIndex

                label_index = LabelIndex.of_latest(clients, self._beat)
                context.corrected = label_index.corrected
                log.info("read the input ahead", changed_labels=label_index.changed)
            # A batch makes thousands of containers, which would set off scans of all that the imports left.
            gc.freeze()
            while not self._stop.is_set():
                try:
                    run_session(context, sources, self._watchful_beat, self._stop)
                except _RECOVERABLE as error:
                    # Under the newer group protocol, namesakes meet only as producers.
                    if isinstance(error, DisplacedError if clients.classic_protocol else UsurpedError):
                        self._give_way_to_a_namesake(instance, error)
                    log.warning("restoring from Kafka", reason=str(error))
                    self._metrics.restarts.inc()
                    if isinstance(error, TrimmedError | TopicsChangedError):
                        sources = self._prepare_again(context)
        log.info("stopped")

    def _prepare_again(self, context: WorkerContext) -> list[Source]:
        """Only a worker that has just started gives up on the brokers."""
        while True:
            self._beat()
            try:
                return self._prepare(context.instance, context)
            except UnreachableError as error:
                log.warning("waiting for the brokers", error=str(error))
                self._stop.wait(1)

    def _prepare(self, instance: str, context: WorkerContext | None) -> list[Source]:
        clients, has_served = self._clients, context is not None
        if problem := take_up_served(clients):
            log.warning("left a topic alone", problem=problem)
        sources = topics.prepare(clients, self._stop.is_set)
        for topic in (replaced := self._watch.learn(sources, self._beat)):
            self._metrics.discontinuities.report(Discontinuity("topic_replaced"), topic)
        if context and context.lessons:
            rescue_model(clients, context.lessons, replaced, self._beat)
        if clients.classic_protocol:
            rebalance_for_new_partitions(clients, instance, sources, has_served, self._beat)
        if clients.settings.start == "latest" and not has_served:
            skip_earlier_events(clients, sources, self._beat)
        return sources

    def _give_way_to_a_namesake(self, instance: str, error: Exception) -> None:
        """Two workers of one name would displace each other for ever."""
        now = time.monotonic()
        self._displaced = [then for then in self._displaced if now - then < _NAMESAKE_SECONDS] + [now]
        if len(self._displaced) >= _NAMESAKE_DISPLACEMENTS:
            raise ShoalError(f"Another worker is named {instance} too. Give each its own `instance`. {error}")

    def _watchful_beat(self) -> None:
        """A session could otherwise wait for ever on a topic that is gone."""
        self._beat()
        self._watch.tick()

    def _beat(self) -> None:
        self._health.beat()
        if self._stop.is_set():
            self._give_up_at = min(self._give_up_at, time.monotonic() + _STOP_SECONDS)
            if time.monotonic() > self._give_up_at:
                raise InterruptedError
