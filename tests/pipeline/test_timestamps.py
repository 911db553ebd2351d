"""A clock that cannot be right is told from one that can."""

import pytest

from shoal.config import LabelSettings
from shoal.pipeline.timestamps import clock_fault
from shoal.records.types import Event

NOW, DAY = 1_800_000_000_000, 86_400_000
TIMES = [NOW - day * DAY for day in range(90, 0, -1)]
HISTORY = [Event(time, {"x": 1.0}, time=time) for time in TIMES]


@pytest.mark.parametrize(
    ("timestamps", "complaint"),
    [
        ([time // 1000 for time in TIMES], "90 of 90 events that would wait are dated before 1973"),
        ([-1] * 90, "90 of 90 events that would wait have no timestamp"),
        ([NOW] * 90, "83 of 90 events that would wait were sent over labels.wait after their `time`"),
    ],
)
def test_timestamps_that_cannot_be_right_are_named_unless_the_waits_run_on_time(timestamps, complaint):
    assert clock_fault(HISTORY, timestamps, LabelSettings(default="ok")).startswith(complaint)
    assert clock_fault(HISTORY, timestamps, LabelSettings(default="ok", clock="time")) is None


def test_sound_timestamps_pass_and_so_do_those_that_no_wait_depends_on():
    assert clock_fault(HISTORY, [NOW, -1, *TIMES[2:]], LabelSettings(default="ok")) is None
    assert clock_fault(HISTORY, [NOW] * 90, LabelSettings()) is None
    assert clock_fault([Event(1, {"x": 1.0}, "ok")], [-1], LabelSettings(default="ok")) is None
    assert clock_fault([], [], LabelSettings()) is None
