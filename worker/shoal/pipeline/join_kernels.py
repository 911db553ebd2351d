"""The label join's rules, applied to one record after another, so that batching cannot change the result."""

from shoal.kernels.arrays import Integers
from shoal.kernels.compiled import inlined, leaf_kernel, part
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT
from shoal.pipeline import join_arrays as codes
from shoal.pipeline.clock import advance
from shoal.pipeline.join_arrays import Arrivals, Decisions, Rules, Stores
from shoal.state import verbs
from shoal.state.gauges import CLOCK, DEFAULTS_OWED, ERASED, SAMPLED_OUT
from shoal.state.verbs import ANY_STAMP, PRIORITIES, OpenStore, expire, peek, put, size, take

DEFAULTS_PER_RECORD = 4


@leaf_kernel
def route(records: Arrivals, places: Integers, state: Stores, rules: Rules, out: Decisions) -> None:
    for i in places:
        clock = advance(state.gauges, records.timestamps[i])
        if size(state.waiting):
            _expire_waiting(records, i, state, rules, out)
        if size(state.strays):
            expire_strays(state.strays, clock, rules, out.counts)
        if records.traits[i] & codes.ERASES:
            _plan(out, i, state, 0, i, NO_LABEL)
            state.gauges[ERASED] = 1
            out.counts[codes.REMOVED] += verbs.erase(state.waiting, records.owners[i], state.held)
        elif records.traits[i] & codes.HAS_FEATURES and records.labels[i] != NO_LABEL:
            _take_example(records, i, state, rules, out)
        elif records.traits[i] & codes.HAS_FEATURES:
            _take_event(records, i, state, rules, out)
        elif records.labels[i] != NO_LABEL and not _offer(records, i, records.labels[i], state, rules, out):
            _stray(records, i, max(clock, records.timestamps[i]), state.strays, rules, out.counts)


@leaf_kernel
def route_labels(
    records: Arrivals, places: Integers, strays: OpenStore, rules: Rules, out: Decisions
) -> None:
    """Records of the labels topic belong to no partition, so they all start as strays."""
    for i in places:
        if records.labels[i] != NO_LABEL:
            _stray(records, i, records.timestamps[i], strays, rules, out.counts)


@leaf_kernel
def settle(claimed: Arrivals, idle: bool, state: Stores, rules: Rules, out: Decisions) -> None:
    """Take the strays whose ids this partition knows. If idle, expire what was held back for other partitions."""
    for i in range(len(claimed.ids)):
        _offer(claimed, i, claimed.labels[i], state, rules, out)
        take(state.strays, claimed.ids[i])
    if idle and size(state.waiting):
        state.gauges[DEFAULTS_OWED] = 0
        _expire_waiting(claimed, 0, state, rules, out)


@leaf_kernel
def expire_strays(strays: OpenStore, clock: int, rules: Rules, counts: Integers) -> None:
    before = min(max(clock, rules.conditions.newest), rules.conditions.read_until) - rules.early_wait
    while rules.expires_strays and expire(strays, before - 1).found:
        counts[codes.UNMATCHED] += 1


@inlined
def _take_example(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    action = 0 if records.traits[i] & codes.LEARN_ONLY else PREDICT
    key, label_key = records.ids[i], records.label_keys[records.labels[i]]
    if not records.traits[i] & codes.HAS_ID:
        action |= LEARN
    elif not _repeats(key, label_key, state, out):
        action |= LEARN
        _remember(state.labelled, key, label_key, rules.max_labelled)
        take(state.waiting, key)
        out.counts[codes.DUPLICATE] += take(state.strays, key).found
    if action:
        _plan(out, i, state, action, i, records.labels[i] if action & LEARN else NO_LABEL)


@inlined
def _take_event(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    _plan(out, i, state, PREDICT, i, NO_LABEL)
    key = records.ids[i]
    if not records.traits[i] & codes.HAS_ID:
        return
    if peek(state.waiting, key).found or peek(state.labelled, key).found:
        out.counts[codes.RESENT] += 1
    elif _admits(key, state, rules, out):
        put(state.waiting, key, max(state.gauges[CLOCK], records.timestamps[i]), records.owners[i], i)
        stray = take(state.strays, key)
        if stray.found:
            label = stray.source if stray.source >= 0 else records.early_labels[i]
            _offer(records, i, label, state, rules, out)


@part
def _offer(records: Arrivals, i: int, label: int, state: Stores, rules: Rules, out: Decisions) -> bool:
    """Give a label to its event, and say whether this partition knew the id."""
    key, label_key = records.ids[i], records.label_keys[label]
    if _repeats(key, label_key, state, out):
        return True
    event = take(state.waiting, key) if rules.default_label == NO_LABEL else peek(state.waiting, key)
    if not event.found:
        return False
    _remember(state.labelled, key, label_key, rules.max_labelled)
    out.delays[out.counts[codes.MATCHED]] = max(0, records.timestamps[i] - event.stamp)
    out.counts[codes.MATCHED] += 1
    if rules.default_label == NO_LABEL:
        _plan(out, i, state, LEARN_LATE, event.source, label)
    else:
        # Learned now, it would come a whole wait before the default labels of its time, and outweigh them.
        put(state.held, key, label_key, 0, label)
    return True


@inlined
def _repeats(key: int, label_key: int, state: Stores, out: Decisions) -> bool:
    """Whether the id has had a label. The first one stands."""
    first = peek(state.labelled, key)
    if not first.found:
        first = peek(state.held, key)
    out.counts[codes.DUPLICATE if first.stamp == label_key else codes.CHANGED] += first.found
    return first.found


@part
def _remember(labelled: OpenStore, key: int, label_key: int, limit: int) -> None:
    while size(labelled) >= limit:
        expire(labelled, ANY_STAMP)
    put(labelled, key, label_key, 0, 0)


@part
def _stray(records: Arrivals, i: int, stamp: int, strays: OpenStore, rules: Rules, counts: Integers) -> None:
    if peek(strays, records.ids[i]).found:
        counts[codes.DUPLICATE] += 1
        return
    while size(strays) >= rules.max_strays:
        counts[codes.UNMATCHED] += expire(strays, ANY_STAMP).found
    # A label may bear its event's old timestamp, and would then expire before the other replicas saw it.
    stamp = max(stamp, rules.conditions.newest)
    put(strays, records.ids[i], stamp, rules.conditions.strays_offset, records.labels[i])
    counts[codes.STRAY] += 1


@inlined
def _expire_waiting(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    before = min(state.gauges[CLOCK], rules.conditions.read_until) - rules.wait
    # After a long gap millions may be due. They are learned over the next records, not in one transaction.
    state.gauges[DEFAULTS_OWED] = max(0, state.gauges[DEFAULTS_OWED] - DEFAULTS_PER_RECORD)
    while state.gauges[DEFAULTS_OWED] < rules.default_burst:
        event = expire(state.waiting, before - 1)
        if not event.found:
            return
        held = take(state.held, event.key)
        if not held.found and rules.default_label == NO_LABEL:
            out.counts[codes.EXPIRED] += 1
            continue
        if not held.found:
            out.counts[codes.DEFAULTED] += 1
            _remember(state.labelled, event.key, records.label_keys[rules.default_label], rules.max_labelled)
        label = held.source if held.found else rules.default_label
        _plan(out, i, state, LEARN_LATE, event.source, label)
        state.gauges[DEFAULTS_OWED] += 1


@inlined
def _admits(key: int, state: Stores, rules: Rules, out: Decisions) -> bool:
    """At the limit, only ids whose hash passes a threshold wait: old and new alike, whatever their label will be."""
    gauges = state.gauges
    if 8 * size(state.waiting) < 7 * rules.max_waiting:
        kept = PRIORITIES - gauges[SAMPLED_OUT]
        gauges[SAMPLED_OUT] = max(0, gauges[SAMPLED_OUT] - kept // rules.max_waiting - 1)
    while size(state.waiting) >= rules.max_waiting and verbs.priority(key) >= gauges[SAMPLED_OUT]:
        gauges[SAMPLED_OUT] += (PRIORITIES - gauges[SAMPLED_OUT]) // 16 + 1
        out.counts[codes.DROPPED] += verbs.erase_below(state.waiting, gauges[SAMPLED_OUT], state.held)
    admitted = bool(verbs.priority(key) >= gauges[SAMPLED_OUT])
    out.counts[codes.DROPPED] += not admitted
    return admitted


@inlined
def _plan(out: Decisions, cause: int, state: Stores, action: int, event: int, label: int) -> None:
    step = out.steps[out.counts[codes.PLANNED]]
    step[0], step[1], step[2] = cause, state.partition, state.gauges[CLOCK]
    step[3], step[4], step[5] = action, event, label
    out.counts[codes.PLANNED] += 1
