"""The copy of the model that answers callers."""

from shoal.formats.lessons import Pause, Replace, pack_lessons
from shoal.replica.mirror import Mirror
from shoal.replica.model import Model
from tests.rig.offline import Offline
from tests.rig.streams import labelled_events


def test_a_mirror_answers_with_the_model_of_the_log():
    worker, events = Offline(), list(labelled_events(6000))
    mirror = Mirror(Model.of(worker.settings))
    for start, stop in [(0, 3), (3, 10), (10, 11), (11, 5990), (5990, 5995), (5995, 6000)]:
        worker.serve(events[start:stop])
        mirror.read(worker.lesson_log[-1])
        assert mirror.serving.predictor.lessons == start
        mirror.refresh()
        assert mirror.serving.checksum() == mirror.committed.checksum() == worker.model.checksum()
    mirror.read(pack_lessons([Replace(Model.of(worker.settings).pack()), Pause(True)]))
    mirror.refresh()
    assert [(it.epoch, it.predictor.lessons) for it in (mirror.serving, mirror.committed)] == [(1, 0)] * 2
