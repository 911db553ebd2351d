"""All that Shoal stores."""

import json
import random
import shutil
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from confluent_kafka import TopicPartition
from xxhash import xxh3_64_digest

from shoal.errors import DamagedError
from shoal.formats.aggregates import AGGREGATES, UpdateBlock
from shoal.formats.chunks import Block
from shoal.formats.lessons import pack_lessons
from shoal.formats.references import REFERENCES, unpack_references
from shoal.formats.status import RecentScores, ReplicaStatus
from shoal.kafka.storage.marks import Mark, mark_of, status_in, status_text
from shoal.monitor.drift import DriftMonitor
from shoal.replica.model import Model
from shoal.replica.replica import Replica
from shoal.report.text import amount, beside_baseline, moment
from shoal.state.aggregates.checkpoints import Restoration, TableCheckpoint
from shoal.state.cache import Cache
from shoal.state.partition import PartitionState
from shoal.state.restoring import Restorer
from tests.fuzz.mutations import mutated, mutated_bytes
from tests.fuzz.soundness import assert_sound, assert_storable, rereading
from tests.rig import aggregates as payments
from tests.rig.offline import Offline, batch_of
from tests.rig.streams import labelled_events, numbered_events
from tests.state import answers, samples
from tests.state.test_formats import SAMPLES

_TEXT = {"model": samples.SMALL, "features": {"text": ["town"]}}


@cache
def deployment(name):
    """Its stored blocks by name, and records to serve after them."""
    if name == "format 1":
        case = json.loads(SAMPLES["0.1.0.zip"]["cases.json"])["deployments"]["default"]
        return SAMPLES["0.1.0.zip"], case
    with patch.dict(samples.SETTINGS, text=_TEXT):
        return samples.deployment(name)


def blocks(kind, names, _folder):
    """One block of this kind is changed, and a worker restores them all."""

    def run(chance):
        files, case = deployment(chance.choice(names))
        name = chance.choice([each for each in files if each.startswith(case["folder"] + kind)])
        files = files | {name: mutated(files[name], chance)}
        worker = answers.worker_of(files, case)
        if "/lessons/" in name:
            worker.model = _replayed(files, case, worker.settings)
        labelled = [
            probe | {"label": it["label"]} for probe, it in zip(case["probes"], case["labels"], strict=False)
        ]
        for records in (case["labels"], case["events"], labelled):
            assert_sound(worker.serve(records))
        assert_storable(worker)

    return run


def _replayed(files, case, settings):
    """As a worker that starts."""
    replica = Replica(Model.empty())
    for block in answers.blocks(files, case["folder"] + "lessons/"):
        replica.read(block)
    replica.read(pack_lessons(replica.committed.lessons_to_adopt(settings)))
    return replica.committed


def aggregates(_folder):
    def log_of(target):
        stage = (worker := worker_of(target)).pipeline.aggregates
        worker.pipeline.step(worker.model, batch_of([*events[target], {"tombstone": True, "key": "c3"}]))
        updates = list(stage.updates)
        piece, _ = TableCheckpoint(1, stage.table.length).next_slice(stage.table, 1, 10**6)
        tickets = np.arange(len(events[target]))
        return [AGGREGATES.pack(UpdateBlock([piece])), AGGREGATES.pack(UpdateBlock(updates, tickets))]

    def worker_of(target):
        return Offline(target=target, model=samples.SMALL, aggregates=payments.SETTINGS)

    def run(chance):
        target = chance.choice(list(events))
        worker, log = worker_of(target), list(logs[target])
        log[place] = mutated(log[place := chance.randrange(2)], chance)
        table = (stage := worker.pipeline.aggregates).table
        restoration = Restoration(table, 1)
        for offset, block in enumerate(map(AGGREGATES.unpack, log), 1):
            stage.discount(block)
            for part in block.parts:
                restoration.take(part, "another", offset)
        assert_sound(worker.serve(events[target]))
        assert_storable(worker, with_model=False)
        piece, _ = TableCheckpoint(1, table.length).next_slice(table, 1, 10**6)
        with rereading():
            AGGREGATES.unpack(AGGREGATES.pack(UpdateBlock([piece])))

    chance = random.Random(0)
    rows = [{"features": payments.payment(chance), "at": payments.START + 60 * n} for n in range(20)]
    events = {
        "class": [row | {"label": chance.choice("ab")} for row in rows],
        "number": [row | {"label": chance.random()} for row in rows],
    }
    logs = {target: log_of(target) for target in events}
    return run


def references(_folder):
    def prepared(target, events):
        worker = Offline(target=target, model=samples.SMALL, drift={"window": 100})
        outcomes = [worker.serve(list(events(200, first=200 * turn, seed=turn))) for turn in range(8)]
        monitor = DriftMonitor(worker.settings.drift, target)
        watch(monitor, outcomes[:6], worker)
        return worker, outcomes[6:], REFERENCES.pack(monitor.references())

    def watch(monitor, outcomes, worker):
        for outcome in outcomes:
            for drift in monitor.observe(outcome, worker.model.predictor, False, lambda *_: True):
                assert 0 <= drift.effect <= 1, "an effect is out of range"

    def run(chance):
        worker, outcomes, stored = chance.choice(sources)
        monitor = DriftMonitor(worker.settings.drift, worker.settings.target)
        monitor.restore(unpack_references(mutated(stored, chance)))
        watch(monitor, outcomes, worker)
        with rereading():
            unpack_references(REFERENCES.pack(monitor.references()))

    sources = [prepared("class", labelled_events), prepared("number", numbered_events)]
    return run


def marks(_folder):
    """With the status that follows, as `shoal status` shows it."""
    scores = RecentScores(600, 100, 200, 500, 400)
    status = ReplicaStatus("a", *[1_800_000_000_000] * 3, {"records": 5.5, "dead_letters": 0.1}, scores)
    parts = str(Mark(5, "topic", strays_id="a", aggregates_id="b")), status_text(status)

    def run(chance):
        texts = [parts[0].encode(), parts[1][1:].encode()]
        texts[place] = mutated(texts[place := chance.randrange(2)], chance)
        metadata = parts[1][:1].encode().join(texts).replace(b"\0", b"").decode(errors="replace")
        mark, status = mark_of(commit := TopicPartition("events", 0, 7, metadata)), status_in(commit)
        if not mark or not status:
            raise DamagedError
        np.array([field for field in mark if isinstance(field, int)], np.int64)
        list(map(moment, (status.time, status.last_event, status.last_label)))
        list(map(amount, status.rates.values()))
        beside_baseline(status.scores.means("class"))

    return run


def disk(folder):
    """The files are a cache: they are refused, or they give just what was put."""
    state, log = PartitionState(Cache(folder / "sound")), []
    for turn in range(6):
        keys = np.arange(300 * turn, 300 * turn + 300)
        state.waiting.put(keys, [b"<%d>" % key for key in keys], keys, keys)
        state.held.put(keys[:9], [b"label"] * 9, keys[:9], keys[:9])
        state.waiting.delete(keys[:: turn + 2] - 100)
        log.append(Block(name := f"state.{turn}", turn, state.delta(0, name)))
        state.commit()

    def contents(store):
        found = store.find(keys := store.keys(store.live()))
        return [keys.tolist(), store.stamps(found).tolist(), store.payloads(found)]

    def run(chance):
        shutil.rmtree(copy := folder / "copy", ignore_errors=True)
        path = chance.choice(sorted(shutil.copytree(folder / "sound", copy).iterdir()))
        data = path.read_bytes()
        if path.name == "note":
            body = mutated(data[16:][: int.from_bytes(data[:8])], chance)
            path.write_bytes(len(body).to_bytes(8) + xxh3_64_digest(body) + body)
        else:
            path.write_bytes(mutated_bytes(data, chance))
        (files := Cache(copy)).load()
        restored = (restorer := Restorer(files)).read(log[restorer.start(0) :])
        assert [contents(restored.waiting), contents(restored.held)] == expected, (
            "the files gave other events"
        )
        owners = np.array(chance.sample(expected[0][0], 200))
        assert len(restored.waiting.owned_by(owners)) == len(owners), "a tombstone would miss its events"

    expected = [contents(state.waiting), contents(state.held)]
    return run


_CLASSES, _NUMBERS = ["default", "paper", "held labels", "open periods"], ["numbers", "series", "calendar"]
TARGETS = {
    "classifier-snapshots": partial(blocks, "snapshot", [*_CLASSES * 3, "text"]),
    "regressor-snapshots": partial(blocks, "snapshot", ["numbers"]),
    "series-snapshots": partial(blocks, "snapshot", ["series", "calendar"]),
    "lessons": partial(blocks, "lessons", _CLASSES + _NUMBERS),
    "state": partial(blocks, "state", _CLASSES + _NUMBERS),
    "strays": partial(blocks, "strays", _CLASSES + _NUMBERS),
    "format-1": partial(blocks, "", ["format 1"]),
    "aggregates": aggregates,
    "references": references,
    "marks": marks,
    "disk": disk,
}
