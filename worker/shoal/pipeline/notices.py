"""What one partition must tell the others, on any replica: its tombstones, and its ids that came without a key."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from shoal.formats.strays import numbers, timed, untimed
from shoal.kernels.arrays import Integers
from shoal.learners.batch import NO_LABEL
from shoal.pipeline import join_arrays as codes
from shoal.pipeline.join_arrays import Arrivals, Rules
from shoal.state.gauges import ERASED
from shoal.state.partition import PartitionState
from shoal.state.shared import SharedState
from shoal.state.store import Store, parts_of


def note_ids(ids: Store, records: Arrivals, keys: list[bytes | None], rules: Rules) -> None:
    """A key keeps an id's copies on one partition, so only records without one need a note."""
    if all(keys):
        return
    labelled = records.labels != NO_LABEL
    is_news = (records.noted == codes.NOT_NOTED) | (labelled & (records.noted == codes.NOTED_WAITING))
    is_event = records.traits & codes.NAMED_EVENT == codes.NAMED_EVENT
    is_news &= records.labels != codes.VETO
    new = np.flatnonzero(is_news & is_event & np.array([not key for key in keys]))
    stamps = np.append(records.label_keys, codes.NOTED_WAITING)[records.labels[new]]
    ids.put(records.ids[new], [b""] * len(new), stamps, np.full(len(new), rules.strays_offset))


def note_erasures(erasures: Store, records: Arrivals, rules: Rules) -> None:
    if len(new := np.flatnonzero(records.traits == codes.ERASES)):
        payloads = parts_of(timed(records.sent[new], numbers(records.partitions[new])))
        stamps = np.maximum(records.sent[new], rules.newest)
        erasures.put(records.owners[new], payloads, stamps, np.full(len(new), rules.strays_offset))


def heed_erasures(
    erasures: Store, records: Arrivals, partitions: Mapping[int, PartitionState], served: Collection[int]
) -> Counter[str]:
    """Erase what other partitions' tombstones name, even if it was read only after them. So too any `served` record."""
    if not len(erasures):
        return Counter()
    counts, found = Counter[str](), erasures.find(records.owners)
    places = np.flatnonzero(found >= 0)
    places = places[records.times[places] <= untimed(erasures.spans(found[places]))[0]]
    met, homes = found[places], records.homes[places]
    overtaken = found[[place for place in places.tolist() if place in served]]
    for number, state in partitions.items():
        if not len(entries := np.append(erasures.unseen_by(number), met[homes == number])):
            continue
        times, origins = untimed(erasures.spans(entries))
        foreign = (origins.joined().view(np.int64) != number) | np.isin(entries, overtaken)
        owners, times = erasures.keys(entries[foreign]), times[foreign]
        events, entities = (_owned_until(store, owners, times) for store in (state.waiting, state.histories))
        # One that is read late waits from the partition's time, which may be after the tombstone's.
        late = records.ids[places[(homes == number) & np.isin(met, entries[foreign])]]
        events = np.union1d(events, late[state.waiting.has(late)])
        periods = state.periods.keys(state.periods.owned_by(owners))
        doomed = {
            state.waiting: events,
            state.held: events,
            state.histories: entities,
            state.timetables: entities,
            state.periods: periods,
        }
        for store, keys in doomed.items():
            store.delete(keys)
        state.gauges[ERASED] |= any(map(len, doomed.values()))
        counts.update(erased=len(events), erased_entities=len(entities))
    return counts


def forget_old(shared: SharedState, rules: Rules) -> None:
    erasures = shared.erasures
    if len(erasures):
        old = erasures.older_than(min(rules.newest, rules.read_until) - rules.early_wait)
        erasures.delete(erasures.keys(old[erasures.owners(old) < rules.offered_until]))
    if 16 * len(shared.ids) > 17 * rules.max_labelled:
        shared.ids.delete(shared.ids.keys(shared.ids.live()[: -rules.max_labelled]))


def _owned_until(store: Store, owners: Integers, times: Integers) -> Integers:
    """The keys of each owner's entries that are no newer than its time."""
    entries, order = store.owned_by(owners), np.argsort(owners)
    until = times[order[np.searchsorted(owners[order], store.owners(entries))]]
    return store.keys(entries[store.stamps(entries) <= until])
