"""The label join's rules, applied to one record after another, so that batching cannot change the result."""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.compiled import leaf_kernel, part
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT
from shoal.pipeline.clock import advance
from shoal.pipeline.join_arrays import Partition, Plan, Records, Rules, Strays
from shoal.state.entries import LENGTH, LIVE, NOWHERE, Entries, append, discard, expect, find, kill, oldest
from shoal.state.partition import CLOCK, DEFAULTS_OWED, ERASED, SAMPLED_OUT

# A record's traits. One with none is ignored.
HAS_FEATURES, HAS_ID, LEARN_ONLY, TOMBSTONE = 1, 2, 4, 8

OUTCOMES = ("matched", "stray", "duplicate", "changed", "unmatched")
FATES = ("expired", "defaulted", "sampled_out", "erased", "resent")
MATCHED, STRAY, DUPLICATE, CHANGED, UNMATCHED, EXPIRED, DEFAULTED, DROPPED, REMOVED, RESENT = range(10)
STEPS, DELAYS = 10, 11  # Further places in `Plan.counts`.

DEFAULTS_PER_RECORD = 4
_LOOK_AHEAD = 8
_SAMPLE_SCALE = 1 << 52


def held_entry(label: NDArray[np.int64]) -> NDArray[np.int64]:
    """A planned label below NO_LABEL stands for an entry of the held store."""
    return NO_LABEL - 1 - label


@leaf_kernel
def route(
    records: Records, places: NDArray[np.int64], state: Partition, strays: Strays, rules: Rules, plan: Plan
) -> None:
    for turn, i in enumerate(places):
        if turn + _LOOK_AHEAD < len(places):
            expect(state.labelled, records.ids[places[turn + _LOOK_AHEAD]])
            expect(state.waiting, records.ids[places[turn + _LOOK_AHEAD]])
        plan.clocks[i] = clock = advance(state.gauges, records.timestamps[i])
        if state.waiting.counters[LIVE]:
            _expire_waiting(records, i, min(clock, rules.read_until), state, rules, plan)
        if strays.entries.counters[LIVE]:
            expire_strays(strays.entries, clock, rules, plan.counts)
        if records.traits[i] & TOMBSTONE:
            _erase(records.owners[i], state, plan)
        elif records.traits[i] & HAS_FEATURES and records.labels[i] != NO_LABEL:
            _take_example(records, i, state, strays, rules, plan)
        elif records.traits[i] & HAS_FEATURES:
            _take_event(records, i, state, strays, rules, plan)
        elif records.labels[i] != NO_LABEL and not _offer(records, i, records.labels[i], state, rules, plan):
            _stray(records, i, max(clock, records.timestamps[i]), strays, rules, plan)


@leaf_kernel
def route_labels(
    records: Records, places: NDArray[np.int64], strays: Strays, rules: Rules, plan: Plan
) -> None:
    """Records of the labels topic belong to no partition, so they all start as strays."""
    for i in places:
        if records.labels[i] != NO_LABEL:
            _stray(records, i, records.timestamps[i], strays, rules, plan)


@leaf_kernel
def claim(records: Records, places: NDArray[np.int64], state: Partition, rules: Rules, plan: Plan) -> None:
    """Take strays whose ids this partition knows."""
    for i in places:
        _offer(records, i, records.labels[i], state, rules, plan)


@leaf_kernel
def catch_up(records: Records, state: Partition, rules: Rules, plan: Plan) -> None:
    """Expire what had been held back for other partitions to be read, without waiting for another record."""
    state.gauges[DEFAULTS_OWED] = 0
    _expire_waiting(records, 0, min(state.gauges[CLOCK], rules.read_until), state, rules, plan)


@leaf_kernel
def expire_strays(strays: Entries, clock: int, rules: Rules, counts: NDArray[np.int64]) -> None:
    before = min(max(clock, rules.newest), rules.read_until) - rules.early_wait
    while rules.expires_strays and oldest(strays) != NOWHERE and strays.stamps[oldest(strays)] < before:
        kill(strays, oldest(strays))
        counts[UNMATCHED] += 1


@part
def _take_example(
    records: Records, i: int, state: Partition, strays: Strays, rules: Rules, plan: Plan
) -> None:
    action = 0 if records.traits[i] & LEARN_ONLY else PREDICT
    key, class_key = records.ids[i], records.class_keys[records.labels[i]]
    if not records.traits[i] & HAS_ID:
        action |= LEARN
    elif not _repeats(key, class_key, state, plan):
        action |= LEARN
        _remember(state.labelled, key, class_key, rules.max_labelled)
        discard(state.waiting, key)
        plan.counts[DUPLICATE] += discard(strays.entries, key) != NOWHERE
    if action:
        _plan(plan, i, action, NOWHERE, records.labels[i] if action & LEARN else NO_LABEL)


@part
def _take_event(records: Records, i: int, state: Partition, strays: Strays, rules: Rules, plan: Plan) -> None:
    _plan(plan, i, PREDICT, NOWHERE, NO_LABEL)
    key = records.ids[i]
    if not records.traits[i] & HAS_ID:
        return
    if find(state.waiting, key) != NOWHERE or find(state.labelled, key) != NOWHERE:
        plan.counts[RESENT] += 1
    elif _admits(key, state, rules, plan):
        entry = append(state.waiting, key, max(plan.clocks[i], records.timestamps[i]), records.owners[i])
        state.origins[entry - state.first_waiting] = i
        stray = discard(strays.entries, key)
        if stray != NOWHERE:
            label = strays.labels[stray - strays.first] if stray >= strays.first else records.early_labels[i]
            _offer(records, i, label, state, rules, plan)


@part
def _offer(records: Records, i: int, label: int, state: Partition, rules: Rules, plan: Plan) -> bool:
    """Give a label to its event, and say whether this partition knew the id."""
    key, class_key = records.ids[i], records.class_keys[label]
    if _repeats(key, class_key, state, plan):
        return True
    entry = find(state.waiting, key)
    if entry == NOWHERE:
        return False
    _remember(state.labelled, key, class_key, rules.max_labelled)
    plan.counts[MATCHED] += 1
    plan.delays[plan.counts[DELAYS]] = max(0, records.timestamps[i] - state.waiting.stamps[entry])
    plan.counts[DELAYS] += 1
    if rules.default_label == NO_LABEL:
        kill(state.waiting, entry)
        _plan(plan, i, LEARN_LATE, entry, label)
    else:
        # Learned now, it would come a whole wait before the default labels of its time, and outweigh them.
        state.held_labels[append(state.held, key, class_key, 0) - state.first_held] = label
    return True


@part
def _repeats(key: int, class_key: int, state: Partition, plan: Plan) -> bool:
    """Whether the id has had a label. The first one stands."""
    for store in (state.labelled, state.held):
        entry = find(store, key)
        if entry != NOWHERE:
            plan.counts[DUPLICATE if store.stamps[entry] == class_key else CHANGED] += 1
            return True
    return False


@part
def _remember(labelled: Entries, key: int, class_key: int, limit: int) -> None:
    while labelled.counters[LIVE] >= limit:
        entry = oldest(labelled)
        expect(labelled, labelled.keys[min(entry + _LOOK_AHEAD, len(labelled.keys) - 1)])
        kill(labelled, entry)
    append(labelled, key, class_key, 0)


@part
def _stray(records: Records, i: int, stamp: int, strays: Strays, rules: Rules, plan: Plan) -> None:
    store = strays.entries
    if find(store, records.ids[i]) != NOWHERE:
        plan.counts[DUPLICATE] += 1
        return
    while store.counters[LIVE] >= rules.max_strays:
        kill(store, oldest(store))
        plan.counts[UNMATCHED] += 1
    # A label may bear its event's old timestamp, and would then expire before the other replicas saw it.
    entry = append(store, records.ids[i], max(stamp, rules.newest), rules.strays_offset)
    strays.labels[entry - strays.first] = records.labels[i]
    plan.counts[STRAY] += 1


@part
def _expire_waiting(records: Records, i: int, now: int, state: Partition, rules: Rules, plan: Plan) -> None:
    # After a long gap millions may be due. They are learned over the next records, not in one transaction.
    state.gauges[DEFAULTS_OWED] = max(0, state.gauges[DEFAULTS_OWED] - DEFAULTS_PER_RECORD)
    while state.gauges[DEFAULTS_OWED] < rules.default_burst:
        entry = oldest(state.waiting)
        if entry == NOWHERE or state.waiting.stamps[entry] + rules.wait >= now:
            return
        key = state.waiting.keys[entry]
        kill(state.waiting, entry)
        held = discard(state.held, key)
        if held == NOWHERE and rules.default_label == NO_LABEL:
            plan.counts[EXPIRED] += 1
            continue
        if held == NOWHERE:
            plan.counts[DEFAULTED] += 1
            _remember(state.labelled, key, records.class_keys[rules.default_label], rules.max_labelled)
        _plan(plan, i, LEARN_LATE, entry, rules.default_label if held == NOWHERE else NO_LABEL - 1 - held)
        state.gauges[DEFAULTS_OWED] += 1


@part
def _admits(key: int, state: Partition, rules: Rules, plan: Plan) -> bool:
    """At the limit, only ids whose hash passes a threshold wait: old and new alike, whatever their label will be."""
    waiting, gauges = state.waiting, state.gauges
    if 8 * waiting.counters[LIVE] < 7 * rules.max_waiting:
        kept = _SAMPLE_SCALE - gauges[SAMPLED_OUT]
        gauges[SAMPLED_OUT] = max(0, gauges[SAMPLED_OUT] - kept // rules.max_waiting - 1)
    while waiting.counters[LIVE] >= rules.max_waiting and _priority(key) >= gauges[SAMPLED_OUT]:
        gauges[SAMPLED_OUT] += (_SAMPLE_SCALE - gauges[SAMPLED_OUT]) // 16 + 1
        for entry in range(waiting.counters[LENGTH]):
            if waiting.alive[entry] and _priority(waiting.keys[entry]) < gauges[SAMPLED_OUT]:
                _drop(state, entry, DROPPED, plan)
    admitted = bool(_priority(key) >= gauges[SAMPLED_OUT])
    plan.counts[DROPPED] += not admitted
    return admitted


@part
def _priority(key: int) -> int:
    return (key >> 12) & (_SAMPLE_SCALE - 1)


@part
def _erase(owner: int, state: Partition, plan: Plan) -> None:
    waiting = state.waiting
    state.gauges[ERASED] = 1
    for entry in state.erasable:
        if waiting.alive[entry] and waiting.owners[entry] == owner:
            _drop(state, entry, REMOVED, plan)
    for entry in range(state.first_waiting, waiting.counters[LENGTH]):
        if waiting.alive[entry] and waiting.owners[entry] == owner:
            _drop(state, entry, REMOVED, plan)


@part
def _drop(state: Partition, entry: int, fate: int, plan: Plan) -> None:
    discard(state.held, state.waiting.keys[entry])
    kill(state.waiting, entry)
    plan.counts[fate] += 1


@part
def _plan(plan: Plan, i: int, action: int, entry: int, label: int) -> None:
    step = plan.steps[plan.counts[STEPS]]
    step[0], step[1], step[2], step[3] = i, action, entry, label
    plan.counts[STEPS] += 1
