"""The worker: prepares the topics, and runs one session after another until it is stopped."""

import gc
import threading
import time
from contextlib import suppress

import structlog

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka import topics
from shoal.kafka.clients import Clients
from shoal.kafka.loop.identity import identity
from shoal.kafka.loop.inputs import DisplacedError
from shoal.kafka.loop.membership import RepartitionedError
from shoal.kafka.loop.session import run_session
from shoal.kafka.reader import TrimmedError, patiently
from shoal.kafka.storage.lessons import Start
from shoal.kafka.storage.partitions import skip_earlier_events
from shoal.kafka.writer import AbortedError, FencedError
from shoal.kernels.compiling import on_first_compile
from shoal.pipeline.alerts import Alerts
from shoal.pipeline.warmup import warm_up
from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.server import serve_telemetry

log = structlog.get_logger()

_STOP_SECONDS = 5.0
"""How long a stop waits for brokers that do not answer. An unfinished transaction is simply done again."""
_NAMESAKE_DISPLACEMENTS, _NAMESAKE_SECONDS = 3, 60.0
_RECOVERABLE = (FencedError, AbortedError, TrimmedError, RepartitionedError, DisplacedError)


def run_worker(settings: Settings, stop: threading.Event) -> None:
    """Serve until `stop` is set."""
    metrics, health = Metrics(), Health()
    with serve_telemetry(settings.metrics_host, settings.metrics_port, metrics, health) as port:
        log.info("serving metrics", host=settings.metrics_host, port=port)
        Worker(settings, metrics, health, stop).run()


class Worker:
    def __init__(self, settings: Settings, metrics: Metrics, health: Health, stop: threading.Event) -> None:
        self._settings, self._metrics, self._health, self._stop = settings, metrics, health, stop
        self._give_up_at = float("inf")
        self._displaced: list[float] = []

    def run(self) -> None:
        clients = Clients(self._settings)
        with suppress(InterruptedError), identity(self._settings) as instance:
            log.info("starting", name=self._settings.name, instance=instance)
            sources = topics.prepare(clients, self._stop.is_set)
            if self._settings.start == "latest":
                skip_earlier_events(clients, sources, self._beat)
            on_first_compile(lambda: log.info("compiling the kernels, which is needed only once"))
            warm_up(self._settings)
            alerts, start = Alerts(self._settings, instance), Start(self._settings, instance)
            # A batch makes thousands of containers, which would set off scans of all that the imports left.
            gc.freeze()
            while not self._stop.is_set():
                try:
                    run_session(
                        clients, start, sources, alerts, self._metrics, self._health, self._beat, self._stop
                    )
                except _RECOVERABLE as error:
                    if isinstance(error, DisplacedError):
                        self._give_way_to_a_namesake(instance, error)
                    log.warning("restoring from Kafka", reason=str(error))
                    self._metrics.restarts.inc()
                    if isinstance(error, TrimmedError | RepartitionedError):
                        patiently(lambda: len(clients.admin.list_topics(timeout=2).brokers), self._beat)
                        sources = topics.prepare(clients, self._stop.is_set)
        log.info("stopped")

    def _give_way_to_a_namesake(self, instance: str, error: DisplacedError) -> None:
        """Two workers of one name would displace each other for ever."""
        now = time.monotonic()
        self._displaced = [then for then in self._displaced if now - then < _NAMESAKE_SECONDS] + [now]
        if len(self._displaced) >= _NAMESAKE_DISPLACEMENTS:
            raise ShoalError(f"Another worker is named {instance} too. Give each its own `instance`. {error}")

    def _beat(self) -> None:
        self._health.beat()
        if self._stop.is_set():
            self._give_up_at = min(self._give_up_at, time.monotonic() + _STOP_SECONDS)
            if time.monotonic() > self._give_up_at:
                raise InterruptedError
