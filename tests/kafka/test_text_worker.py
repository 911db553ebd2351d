"""Free text through the worker: late labels, a snapshot of many chunks, and words as reasons."""

from tests.model.test_text import LABELS, TEXTS, WORDS
from tests.rig.deployment import eventually

TAUGHT = 1500


def test_text_with_late_labels_is_still_known_after_a_restart(deployment):
    events = [{"id": n, "features": {"ticket": {"body": text}}} for n, text in enumerate(TEXTS)]
    labels = [{"id": n, "label": label} for n, label in enumerate(LABELS.tolist())]
    deployment.create().send(events[:TAUGHT] + labels[:TAUGHT])
    worker = deployment.start("snapshots.interval=1ms")
    eventually(lambda: any(entry["lessons"] == TAUGHT for entry in worker.logs("wrote a snapshot")), 240)
    worker.kill()
    deployment.send(events[TAUGHT:])
    deployment.start("explain=1")
    answers = deployment.records("predictions", len(events))[TAUGHT:]
    right = [answer for answer in answers if answer["predicted"] == LABELS[answer["id"]]]
    keywords = {f"ticket.body: {word}" for word in WORDS[:40]}
    assert len([answer for answer in right if answer["reasons"].keys() & keywords]) > 0.9 * len(answers)
