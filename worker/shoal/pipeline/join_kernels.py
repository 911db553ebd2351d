"""The label join's rules, applied to one record after another, so that batching cannot change the result."""

from shoal.kernels.arrays import Integers
from shoal.kernels.compiled import inlined, leaf_kernel, part
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT
from shoal.pipeline import join_arrays as codes
from shoal.pipeline.clock import END_OF_TIME, advance
from shoal.pipeline.join_arrays import NAMED_EVENT, Arrivals, Decisions, Due, Rules, Stores
from shoal.pipeline.join_ids import has_come, knows, remember, repeats, veto, withhold
from shoal.state import verbs
from shoal.state.gauges import CLOCK, DEFAULTS_OWED, DOUBTED, ERASED, SAMPLED_OUT
from shoal.state.verbs import ANY_STAMP, PRIORITIES, OpenStore, expire, peek, put, size, take

DEFAULTS_PER_RECORD = 4
_EXPIRIES_A_DEFAULT = 8
"""So many events that just expire count as one that is learned."""
NO_CAUSE = -1
TOLD = END_OF_TIME + 1
"""In place of the time of a held label that has been made known."""


@leaf_kernel
def route(records: Arrivals, places: Integers, due: Due, state: Stores, rules: Rules, out: Decisions) -> None:
    """`places` are the records that came on this partition, or whose home it is."""
    released = 0
    for i in places:
        if records.partitions[i] == state.partition:
            waits = records.traits[i] & NAMED_EVENT == NAMED_EVENT and records.labels[i] == NO_LABEL
            before = state.gauges[CLOCK]
            clock = advance(state.gauges, records.times[i], waits, rules.wait, rules.leap)
            released *= clock >= before  # If the clock goes back, labels that were due may be held again.
            while released < len(due.ids) and due.times[released] < clock:
                _release(due.ids[released], clock - 1, i, state, rules, out)
                released += 1
            if size(state.waiting):
                _expire_waiting(records, i, state, rules, out)
            if size(state.strays):
                expire_strays(state.strays, clock - state.gauges[DOUBTED], rules, out.counts)
        if records.homes[i] == state.partition:
            _take(records, i, state, rules, out)
            if size(state.strays):  # As at a batch's end, since the record may have taken the one in front.
                expire_strays(state.strays, state.gauges[CLOCK] - state.gauges[DOUBTED], rules, out.counts)


@leaf_kernel
def claim(strays: Arrivals, state: Stores, rules: Rules, out: Decisions) -> None:
    """Take the strays whose ids this partition knows."""
    for i in range(len(strays.ids)):
        if _offer(strays, i, strays.labels[i], strays.times[i], rules.served_until, state, rules, out):
            take(state.strays, strays.ids[i])


@leaf_kernel
def catch_up(nothing: Arrivals, due: Due, state: Stores, rules: Rules, out: Decisions) -> None:
    """Between records, do what was held back for other partitions or for a label's time."""
    for key in due.ids:
        _release(key, rules.served_until, NO_CAUSE, state, rules, out)
    state.gauges[DEFAULTS_OWED] = 0
    _expire_waiting(nothing, NO_CAUSE, state, rules, out)


@leaf_kernel
def expire_strays(strays: OpenStore, clock: int, rules: Rules, counts: Integers) -> None:
    before = min(clock, rules.read_until) - rules.early_wait
    while rules.expires_strays and verbs.peek_oldest(strays).owner < rules.offered_until:
        if not expire(strays, before - 1).found:
            return
        counts[codes.UNMATCHED] += 1


@inlined
def raised(threshold: int) -> int:
    """The sample's next threshold, which leaves out a further sixteenth."""
    return threshold + (PRIORITIES - threshold) // 16 + 1


@inlined
def _take(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    if records.traits[i] & codes.ERASES:
        _plan(out, i, state, 0, i, NO_LABEL)
        state.gauges[ERASED] = 1
        out.counts[codes.REMOVED] += verbs.erase(state.waiting, records.owners[i], state.held)
    elif records.labels[i] == codes.VETO and records.traits[i] & codes.HAS_FEATURES:
        _take_vetoed(records, i, state, rules, out)
    elif records.traits[i] & codes.HAS_FEATURES and records.labels[i] == NO_LABEL:
        _take_event(records, i, state, rules, out)
    elif records.traits[i] & codes.HAS_FEATURES or (
        records.traits[i] & codes.OBSERVES
        and records.labels[i] != codes.VETO
        and not knows(records.ids[i], state)
    ):
        _take_example(records, i, state, rules, out)
    elif records.labels[i] != NO_LABEL:
        _take_label(records, i, state, rules, out)


@inlined
def _take_example(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    action = 0 if records.traits[i] & codes.LEARN_ONLY else PREDICT
    key, label_key = records.ids[i], records.label_keys[records.labels[i]]
    repeat = codes.REPEAT * has_come(records, i, state)
    is_late_label = False
    if not records.traits[i] & codes.HAS_ID:
        action |= LEARN
    elif rules.learns_first_copy and peek(state.waiting, key).found:
        is_late_label = True
    elif records.noted[i] != codes.NOT_NOTED and records.noted[i] != codes.NOTED_WAITING:
        out.counts[codes.DUPLICATE if records.noted[i] == label_key else codes.CHANGED] += 1
    elif not repeats(key, label_key, state, out):
        action |= LEARN
        now = max(state.gauges[CLOCK], records.times[i])
        remember(state.labelled, key, label_key, now, rules.max_labelled)
        out.counts[codes.RESENT] += take(state.waiting, key).found
        out.counts[codes.DUPLICATE] += take(state.strays, key).found
    if action:
        _plan(out, i, state, action | repeat, i, records.labels[i] if action & LEARN else NO_LABEL)
    if is_late_label:
        _offer(records, i, records.labels[i], records.times[i], records.times[i], state, rules, out)


@inlined
def _take_event(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    resent = has_come(records, i, state)
    _plan(out, i, state, PREDICT | codes.REPEAT * resent, i, NO_LABEL)
    key, stamp = records.ids[i], max(state.gauges[CLOCK], records.times[i])
    if not records.traits[i] & codes.HAS_ID:
        out.counts[codes.NO_ID] += 1
    elif resent:
        out.counts[codes.RESENT] += 1
    elif not _admits(key, state, rules, out):
        out.counts[codes.DROPPED] += take(state.strays, key).found
    else:
        if stamp:  # An earlier event with a later date would keep all after it from expiring.
            verbs.backdate(state.waiting, stamp)
        put(state.waiting, key, stamp, records.owners[i], i)
        stray = take(state.strays, key)
        if stray.found:
            label = records.labels[stray.source] if stray.source >= 0 else records.early_labels[i]
            time = records.times[stray.source] if stray.source >= 0 else records.early_times[i]
            _offer(records, i, label, time, stamp, state, rules, out)


@part
def _take_vetoed(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    if not records.traits[i] & codes.LEARN_ONLY:
        _plan(out, i, state, PREDICT | codes.REPEAT * has_come(records, i, state), i, NO_LABEL)
    out.counts[codes.WITHHELD] += 1
    if records.traits[i] & codes.HAS_ID:
        out.counts[codes.DROPPED] += take(state.strays, records.ids[i]).found
        withhold(records.ids[i], records.times[i], state, rules, out)


@part
def _take_label(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    key, time = records.ids[i], records.times[i]
    reached = time if records.partitions[i] == state.partition else rules.served_until
    if _offer(records, i, records.labels[i], time, reached, state, rules, out):
        return
    if records.labels[i] == codes.VETO:  # It overrules a label that came before it.
        out.counts[codes.DROPPED] += take(state.strays, key).found
    if peek(state.strays, key).found:
        out.counts[codes.DUPLICATE] += 1
    elif verbs.priority(key) < min(state.gauges[SAMPLED_OUT], rules.sampled_elsewhere):
        out.counts[codes.DROPPED] += 1
    else:
        while size(state.strays) >= rules.max_strays:
            out.counts[codes.UNMATCHED] += expire(state.strays, ANY_STAMP).found
        # A label may bear its event's old timestamp, and would then expire before the other replicas saw it.
        put(
            state.strays, key, max(records.sent[i], state.gauges[CLOCK], rules.newest), rules.strays_offset, i
        )
        out.counts[codes.STRAY] += 1


@part
def _offer(
    records: Arrivals,
    i: int,
    label: int,
    time: int,
    reached: int,
    state: Stores,
    rules: Rules,
    out: Decisions,
) -> bool:
    """Give a label to its event, and say whether this partition knew the id. Events up to `reached` are served."""
    if label == codes.VETO:
        return veto(records.ids[i], time, state, rules, out)
    key, label_key, clock = records.ids[i], records.label_keys[label], state.gauges[CLOCK]
    if repeats(key, label_key, state, out):
        return True
    event, ahead = peek(state.waiting, key), time > max(clock, reached)
    if not event.found:
        return False
    if ahead and time > event.stamp + rules.wait:  # By its own time, its event will be gone.
        out.counts[codes.UNMATCHED] += 1
        return True
    remember(state.labelled, key, label_key, max(clock, time), rules.max_labelled)
    out.delays[out.counts[codes.MATCHED]] = max(0, (time or clock) - event.stamp)
    out.counts[codes.MATCHED] += 1
    # With a default, a label learned now would come a whole wait before those of its time, and outweigh them.
    if rules.tells_labels and not ahead:
        put(state.held, key, label_key, TOLD, label)
        _plan(out, i, state, codes.TELLS, event.source, label)
    elif ahead or rules.default_label != NO_LABEL:
        put(state.held, key, label_key, time, label)
    else:
        _plan(out, i, state, LEARN_LATE, take(state.waiting, key).source, label)
    return True


@part
def _release(key: int, until: int, cause: int, state: Stores, rules: Rules, out: Decisions) -> None:
    """If a held label's time has come, learn it, or make it known."""
    held = peek(state.held, key)
    if held.found and held.owner <= until:
        take(state.held, key)
        event = peek(state.waiting, key) if rules.tells_labels else take(state.waiting, key)
        if event.found and rules.tells_labels:
            put(state.held, key, held.stamp, TOLD, held.source)
            _plan(out, cause, state, codes.TELLS, event.source, held.source)
        elif event.found:
            _plan(out, cause, state, LEARN_LATE, event.source, held.source)


@inlined
def _expire_waiting(records: Arrivals, i: int, state: Stores, rules: Rules, out: Decisions) -> None:
    clock = state.gauges[CLOCK]
    before = min(clock - state.gauges[DOUBTED], rules.read_until) - rules.wait
    # After a long gap millions may be due. They go over the next records, not in one transaction.
    state.gauges[DEFAULTS_OWED] = max(0, state.gauges[DEFAULTS_OWED] - DEFAULTS_PER_RECORD)
    while state.gauges[DEFAULTS_OWED] < rules.default_burst:
        event = expire(state.waiting, before - 1)
        if not event.found:
            return
        held = take(state.held, event.key)
        if not held.found and rules.default_label == NO_LABEL:
            out.counts[codes.EXPIRED] += 1
            state.gauges[DEFAULTS_OWED] += event.key % _EXPIRIES_A_DEFAULT == 0
            continue
        if not held.found:
            out.counts[codes.DEFAULTED] += 1
            default_key = records.label_keys[rules.default_label]
            remember(state.labelled, event.key, default_key, clock, rules.max_labelled)
        label = held.source if held.found else rules.default_label
        marks = codes.REPEAT * (held.owner == TOLD) if held.found else codes.BY_DEFAULT
        _plan(out, i, state, LEARN_LATE | marks, event.source, label)
        state.gauges[DEFAULTS_OWED] += 1


@inlined
def _admits(key: int, state: Stores, rules: Rules, out: Decisions) -> bool:
    """At the limit, only ids whose hash passes a threshold wait: old and new alike, whatever their label will be."""
    gauges = state.gauges
    if 8 * (size(state.waiting) + state.waiting_beside) < 7 * rules.max_waiting:
        kept = PRIORITIES - gauges[SAMPLED_OUT]
        gauges[SAMPLED_OUT] = max(0, gauges[SAMPLED_OUT] - kept // rules.max_waiting - 1)
    while size(state.waiting) >= rules.max_waiting and verbs.priority(key) >= gauges[SAMPLED_OUT]:
        gauges[SAMPLED_OUT] = raised(gauges[SAMPLED_OUT])
        out.counts[codes.SAMPLED] += verbs.erase_below(state.waiting, gauges[SAMPLED_OUT], state.held)
    admitted = bool(verbs.priority(key) >= gauges[SAMPLED_OUT])
    out.counts[codes.SAMPLED] += not admitted
    return admitted


@inlined
def _plan(out: Decisions, cause: int, state: Stores, action: int, event: int, label: int) -> None:
    step = out.steps[out.counts[codes.PLANNED]]
    step[0], step[1], step[2] = cause, state.partition, state.gauges[CLOCK]
    step[3], step[4], step[5] = action, event, label
    out.counts[codes.PLANNED] += 1
