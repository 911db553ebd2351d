"""When a loop that keeps turning is ready, on a clock that the test moves."""

import pytest

from shoal.kafka.loop.readiness import Readiness
from shoal.telemetry.health import Health


@pytest.fixture
def ready_after(monkeypatch):
    now = 1000.0
    monkeypatch.setattr("time.monotonic", lambda: now)
    health = Health(lambda: now)
    readiness = Readiness(10, health)

    def turn(seconds, commits=True, lag=False, serves=False, restored=True, spare=False, obstacle=None):
        nonlocal now
        for _ in range(seconds):
            now += 1
            if commits:
                readiness.committed(took_input=serves)
            if restored:
                readiness.input_waits(lag)
            readiness.judge(restored, spare, obstacle)
        return health.ready

    return turn


def test_idle_busy_and_spare_workers_are_ready(ready_after):
    assert ready_after(100)
    assert ready_after(100, lag=True, serves=True)
    assert ready_after(100, commits=False, spare=True)


def test_a_few_aborts_are_routine_and_endless_ones_are_not(ready_after):
    assert ready_after(1)
    assert ready_after(25, commits=False)
    assert not ready_after(10, commits=False)
    assert ready_after(1)


def test_commits_that_take_none_of_the_waiting_input_do_not_count_even_after_a_restore(ready_after):
    assert ready_after(25, lag=True)
    assert not ready_after(10, lag=True)
    assert not ready_after(5, commits=False, restored=False)
    assert not ready_after(1, lag=True)
    assert ready_after(1, lag=True, serves=True)


def test_an_obstacle_counts_at_once(ready_after):
    assert not ready_after(1, obstacle="the input is stalled")
    assert ready_after(1)
