"""What a partition remembers of an id: that it waits, has had a label, or must never be learned."""

from shoal.kernels.compiled import inlined, part
from shoal.pipeline import join_arrays as codes
from shoal.pipeline.join_arrays import Arrivals, Decisions, Rules, Stores
from shoal.state.gauges import CLOCK
from shoal.state.verbs import ANY_STAMP, OpenStore, expire, peek, put, size, take


@inlined
def has_come(records: Arrivals, i: int, state: Stores) -> bool:
    if not records.traits[i] & codes.HAS_ID:
        return False
    return bool(records.noted[i] != codes.NOT_NOTED or knows(records.ids[i], state))


@inlined
def knows(key: int, state: Stores) -> bool:
    return peek(state.waiting, key).found or peek(state.labelled, key).found


@inlined
def repeats(key: int, label_key: int, state: Stores, out: Decisions) -> bool:
    """Whether the id has had a label. The first one stands."""
    first = peek(state.labelled, key)
    if not first.found:
        first = peek(state.held, key)
    other = codes.DROPPED if first.stamp == codes.VETO_KEY else codes.CHANGED
    out.counts[codes.DUPLICATE if first.stamp == label_key else other] += first.found
    return first.found


@part
def remember(labelled: OpenStore, key: int, label_key: int, time: int, limit: int) -> None:
    while size(labelled) >= limit:
        expire(labelled, ANY_STAMP)
    put(labelled, key, label_key, time, 0)


@part
def veto(key: int, time: int, state: Stores, rules: Rules, out: Decisions) -> bool:
    """Say whether this partition knew the id. What has been learned cannot be taken back."""
    first, waits = peek(state.labelled, key), peek(state.waiting, key).found
    if waits:
        out.counts[codes.VETOED] += 1
        withhold(key, time, state, rules, out)
    elif first.found:
        out.counts[codes.DUPLICATE if first.stamp == codes.VETO_KEY else codes.CHANGED] += 1
    return waits or first.found


@part
def withhold(key: int, time: int, state: Stores, rules: Rules, out: Decisions) -> None:
    """Stop waiting, even with a label in hand, and remember the id so that no later one is learned."""
    out.counts[codes.WITHHELD] += take(state.waiting, key).found
    take(state.held, key)
    take(state.labelled, key)
    remember(state.labelled, key, codes.VETO_KEY, max(state.gauges[CLOCK], time), rules.max_labelled)
