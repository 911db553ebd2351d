"""Writes a sample of each stored format, in today's version: `python -m tests.state.samples`."""

import zipfile
from pathlib import Path

from shoal.formats.lessons import Pause, Replace, pack_lessons
from shoal.replica.model import Model
from shoal.state.store import STRAYS as STRAYS_FORMAT
from tests.rig.offline import Offline
from tests.rig.streams import event_of, label_of, labelled_events, with_late_labels

FOLDER = Path(__file__).with_name("formats")
ENTITIES, LEARNED, WAITING, STRAYS = 5, 380, 20, 3
EVENTS = [
    event
    | {
        "entity": f"e{event['id'] % ENTITIES}",
        "period": event["id"] // ENTITIES,
        "key": event["id"] % ENTITIES,
    }
    for event in labelled_events(1000)
]
SETTINGS = {"model": {"max_clusters": 64, "max_categories": 64}, "forecast": {"horizon": 2, "clusters": 4}}


def samples():
    """The events from LEARNED on wait for their labels, and the labels of the next STRAYS for their events."""
    worker, paper = Offline(**SETTINGS), Offline(model=SETTINGS["model"] | {"preset": "paper"})
    fresh, (state,) = worker.model.pack(), worker.pipeline.partitions.values()
    served = LEARNED + WAITING
    worker.serve([*EVENTS[:200], *with_late_labels(EVENTS[200:300], 10), *map(label_of, EVENTS[290:300])])
    worker.serve([*EVENTS[300:LEARNED], *map(event_of, EVENTS[LEARNED : served - 5])])
    state.begin_checkpoint()
    state.commit()
    worker.state_logs[0].clear()
    worker.serve(list(map(event_of, EVENTS[served - 5 : served])))
    worker.serve(list(map(label_of, EVENTS[served : served + STRAYS])))
    paper.serve(EVENTS[:LEARNED])
    control = [*Model.empty().lessons_to_adopt(worker.settings), Pause(True), Replace(fresh), Pause(False)]
    strays = worker.pipeline.strays
    return {
        "snapshot": worker.model.pack(offset=7),
        "paper": paper.model.pack(),
        "strays": STRAYS_FORMAT.pack(strays.copy_of(strays.live())),
        **{f"lessons/{n}": block for n, block in enumerate([pack_lessons(control), *worker.lesson_log])},
        **{f"state/{n}": block for n, block in enumerate(worker.state_logs[0])},
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with zipfile.ZipFile(FOLDER / "1.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        for name, data in samples().items():
            archive.writestr(name, data)
