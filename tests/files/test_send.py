"""`shoal send`, read back from a real broker."""

import json

import pytest

from shoal.errors import ShoalError

ROWS = [
    {"who": "b", "month": "2024-02", "known": "2024-04-15", "x": 1.5, "note": "n", "label": "high"},
    {"who": "a", "month": "2024-01", "known": "2024-01-15", "x": "", "note": "n", "label": "low"},
    {"who": "a", "month": "2024-03", "known": "", "x": 3, "note": "n", "label": ""},
]


@pytest.fixture
def send(command, saved, deployment):
    def run(*flags, rows=ROWS):
        command("send", saved(rows), "--include", "x", *deployment.flags, *flags)
        return [json.loads(message.value()) | {"key": message.key()} for message in deployment.read("events")]

    return run


def test_a_panel_is_sent_by_period_and_keyed_by_entity(send):
    events = send("--entity", "who", "--period", "month")
    assert [{name: value for name, value in event.items() if name != "id"} for event in events] == [
        {"key": b"a", "entity": "a", "period": 648, "features": {"x": None}, "label": "low"},
        {"key": b"b", "entity": "b", "period": 649, "features": {"x": 1.5}, "label": "high"},
        {"key": b"a", "entity": "a", "period": 650, "features": {"x": 3}},
    ]


def test_two_files_share_no_ids_and_lessons_need_labels(send):
    send()
    events = send("--learn-only")
    assert len({event["id"] for event in events}) == 5
    assert [event.get("learn_only") for event in events] == [None] * 3 + [True] * 2
    with pytest.raises(ShoalError, match="nothing to learn"):
        send("--learn-only", rows=ROWS[2:])


def test_late_labels_follow_in_the_order_of_time_under_their_events_keys(send):
    records = send("--entity", "who", "--time", "month", "--label-time", "known")
    assert [record.get("label") for record in records] == [None, "low", None, None, "high"]
    for event, label in (records[0], records[1]), (records[2], records[4]):
        assert (event["id"], event["key"]) == (label["id"], label["key"])


def test_codes_and_texts_are_sent_as_they_are_written(send):
    cells = ["007", "4000000000000000001", 'She said "返品",\r\nand left']
    assert [event["features"]["x"] for event in send(rows=[{"x": x, "label": "a"} for x in cells])] == cells
