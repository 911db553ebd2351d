import urllib.error
import urllib.request

from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.server import serve_telemetry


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
