import threading
import urllib.error
import urllib.request

from structlog.testing import capture_logs

from shoal.kafka.background import Background
from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.server import serve_telemetry
from tests.rig.deployment import eventually


def test_restoring_is_alive_but_not_ready_idle_is_both_and_stuck_is_neither():
    now = 0
    health = Health(lambda: now)

    def status(path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def after(minutes, turning, committing=False):
        nonlocal now
        for _ in range(minutes):
            now += 60
            if turning:
                health.beat()
            if committing:
                health.ready_for(30)
        return status("/healthz"), status("/readyz")

    with serve_telemetry("127.0.0.1", 0, Metrics(), health) as port:
        assert after(5, turning=False) == (200, 503)  # Compiling.
        assert after(60, turning=True) == (200, 503)
        assert after(600, turning=True, committing=True) == (200, 200)
        assert after(1, turning=True) == (200, 503)  # Waiting for the brokers.
        assert after(4, turning=False) == (503, 503)
        assert after(1, turning=True, committing=True) == (200, 200)
        assert status("/elsewhere") == 404


def test_a_background_job_that_is_stuck_fails_the_liveness_and_has_its_stack_logged():
    now, begun, freed = 0, threading.Event(), threading.Event()
    health = Health(lambda: now)

    def restore_for_ever():
        begun.set()
        freed.wait(60)

    with (
        capture_logs() as logs,
        serve_telemetry("127.0.0.1", 0, Metrics(), health),
        Background(1, health) as pool,
    ):
        job = pool.submit(restore_for_ever)
        begun.wait()
        now += 200
        health.beat()
        assert not health.alive
        (entry,) = eventually(lambda: logs)
        assert "restore_for_ever" in "".join(entry["stacks"])
        freed.set()
        job.result()
        assert health.alive
