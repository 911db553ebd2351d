"""`shoal status`, and the quality and the changes that the model's topics keep."""

import getpass
import json
import math
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.members import group_members
from tests.rig.deployment import eventually
from tests.rig.streams import event_of, label_of, labelled_events


@pytest.fixture
def status(deployment, command):
    def once(until):
        def probe():
            found = json.loads(command("status", "--json", *deployment.flags).out)
            print(found, file=sys.stderr)  # Shown if the wait fails.
            return until(found) and found

        return eventually(probe, pause=0.3)

    return once


def test_status_follows_a_deployment_through_health_and_trouble(deployment, status):
    events, began = list(labelled_events(900)), 1000 * time.time()
    deployment.create(partitions=2).send(events[:200])
    worker = deployment.start("instance=one", "snapshots.interval=500ms").ready()
    deployment.records("predictions", 200)
    deployment.send(map(event_of, events[200:]))
    deployment.send(map(label_of, events[200:870]))
    answers = {each["id"]: each for each in deployment.records("predictions", 900)}
    scored = [(answers[it["id"]], it["label"]) for it in events[:870] if answers[it["id"]]["predicted"]]
    well = status(lambda found: found["quality"]["scored"] == len(scored))
    assert (well["problems"], well["waiting_events"], well["lag"]["records"]) == ([], 30, 0)
    assert [(each["instance"], each["partitions"]) for each in well["replicas"]] == [("one", 2)]
    assert began < well["last_event"] <= well["last_label"] < 1000 * time.time()
    assert well["rates"]["records"] > well["rates"]["predictions"] > 0
    assert deployment.command("status").stdout.endswith(f"{deployment.name} is well.\n")
    quality = well["quality"]
    assert quality["accuracy"] == pytest.approx(statistics.mean(it["predicted"] == y for it, y in scored))
    losses = [-math.log(it["probabilities"].get(y, 1e-7)) for it, y in scored]
    assert quality["log_loss"] == pytest.approx(statistics.mean(losses), rel=0.01)
    assert quality["baseline_accuracy"] < 0.6 < quality["accuracy"]

    deployment.command("model", "pause")
    worker.wait_for("shoal_model_paused", 1)
    wrong = [
        each | {"label": "high" if each["label"] == "low" else "low"}
        for each in labelled_events(2000, 1, 900)
    ]
    deployment.send([*wrong, *({"id": n} for n in range(20))])
    ill = status(
        lambda found: (
            found["dead_letters"] == {"invalid": 20}
            and found["rates"]["dead_letters"]
            and found["alerts"]
            and found["quality"]["accuracy"] < 0.4  # One partition may be done before the other.
        )
    )
    assert {"Learning is paused.", "The answers are worse than their baseline."} < {*ill["problems"]}
    assert any("records are refused" in problem for problem in ill["problems"])
    assert [each["message"] for each in ill["alerts"]] == [
        each["message"] for each in deployment.records("alerts", 1)[: len(ill["alerts"])]
    ]

    deployment.command("model", "resume")
    assert worker.stop() == 0
    qualities = [each["quality"] for each in deployment.model()["snapshots"]]
    assert pytest.approx(quality) in qualities
    assert qualities[-1]["accuracy"] < 0.4
    deployment.send(events[:7], timestamp=int(began) - 600_000)
    shown = deployment.command("status", check=False)
    screen = " ".join(shown.stdout.split())
    assert shown.returncode == 1
    assert len(shown.stdout.splitlines()) < 40
    for part in (
        "No replica is running.",
        "over a minute behind",
        "Lag 7 records",
        "one: start with settings",
    ):
        assert part in screen

    deployment.start("instance=two").ready()
    later = status(lambda found: found["replicas"] and not found["lag"]["records"])
    assert later["alerts"]
    assert [(each["who"].partition("@")[0], each["what"]) for each in later["changes"][1:]] == [
        (getpass.getuser(), "pause"),
        (getpass.getuser(), "resume"),
    ]


def test_status_scores_numbers(deployment, status):
    events = [each | {"label": 10 * each["features"]["x"]} for each in labelled_events(600)]
    deployment.create().send(events)
    deployment.start("target=number")
    answers = deployment.records("predictions", 600)
    errors = [
        abs(it["predicted"] - event["label"]) for it, event in zip(answers[1:], events[1:], strict=True)
    ]
    found = status(lambda found: found["quality"]["scored"] == 599)
    assert found["quality"]["mae"] == pytest.approx(statistics.mean(errors), rel=1e-4)
    assert found["quality"]["baseline_mae"] == pytest.approx(10 * math.sqrt(2 / math.pi), rel=0.15)


def test_a_crash_of_the_client_that_asks_for_the_members_is_a_clear_error(kafka):
    clients, others = Clients(Settings(brokers=kafka.address)), {*psutil.Process().children()}
    with ThreadPoolExecutor(1) as pool, kafka.frozen():
        asking = pool.submit(group_members, clients, 60)
        (child,) = eventually(lambda: {*psutil.Process().children()} - others)
        child.kill()
        with pytest.raises(ShoalError, match="its coordinator failed"):
            asking.result()


def test_asking_for_the_members_runs_no_script_of_the_working_folder(kafka, tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert group_members(Clients(Settings(brokers=kafka.address, name="unused")), 30) == []
