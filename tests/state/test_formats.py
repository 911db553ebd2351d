"""What each format version stored still opens, whole."""

import zipfile

import pytest

from shoal.replica.model import Model
from shoal.replica.replica import Replica
from shoal.state.partition import restore
from shoal.state.store import STRAYS as STRAYS_FORMAT
from tests.rig.offline import Offline
from tests.rig.streams import event_of, label_of
from tests.state.samples import EVENTS, FOLDER, LEARNED, SETTINGS, STRAYS, WAITING

UNSEEN = EVENTS[500:]


@pytest.fixture(params=[1])
def stored(request):
    """Gives the blocks of one kind, in order."""
    with zipfile.ZipFile(FOLDER / f"{request.param}.zip") as archive:
        yield lambda kind: [archive.read(name) for name in archive.namelist() if name.startswith(kind)]


def accuracy_of(model):
    """Of three classes, the commonest has 40%."""
    worker = Offline()
    worker.model = model
    worker.serve(list(map(event_of, UNSEEN)))
    return sum(p["predicted"] == e["label"] for p, e in zip(worker.predictions, UNSEEN, strict=True)) / len(
        UNSEEN
    )


@pytest.mark.parametrize(("kind", "offset"), [("snapshot", 7), ("paper", 0)])
def test_a_snapshot_opens_with_what_it_had_learned(stored, kind, offset):
    model, at = Model.unpack(*stored(kind))
    assert (at, model.classifier.lessons) == (offset, LEARNED)
    assert accuracy_of(model) > 0.7


def test_the_lessons_teach_a_new_replica(stored):
    replica = Replica(Model.empty())
    for block in stored("lessons"):
        replica.read(block)
    model, (snapshot, _) = replica.committed, Model.unpack(*stored("snapshot"))
    assert (model.epoch, model.paused, model.classifier.lessons) == (1, False, LEARNED)
    assert model.forecaster.lessons == snapshot.forecaster.lessons > 0
    assert accuracy_of(model) > 0.7


def test_waiting_events_labels_remembered_ids_and_histories_come_back(stored):
    worker, served = Offline(**SETTINGS), LEARNED + WAITING
    worker.model, _ = Model.unpack(*stored("snapshot"))
    worker.pipeline.add_partition(0, restore(iter(stored("state"))))
    worker.pipeline.strays.apply(STRAYS_FORMAT.unpack(*stored("strays")))
    worker.serve(list(map(label_of, EVENTS[:served])))
    next_period = worker.serve(list(map(event_of, EVENTS[served : served + STRAYS])))
    joined = EVENTS[LEARNED : served + STRAYS]
    assert worker.learned() == [(event["features"]["x"], event["label"]) for event in joined]
    assert worker.counts["duplicate"] == LEARNED
    assert (next_period.forecasted.counts["next"], len(worker.pipeline.partitions[0].histories)) == (
        STRAYS,
        5,
    )
