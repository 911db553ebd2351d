"""What an entity's events have said of its coming periods. A later word on an input replaces an earlier one."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, islice, zip_longest

from shoal.learners.forecaster.records import MOST_AHEAD
from shoal.learners.forecaster.settings import MOST_PERIOD
from shoal.records.ahead import MOST_KNOWN
from shoal.records.calendar import Calendar
from shoal.records.features import Features


def note(
    known: dict[int, Features], entries: list[Features], coming: Sequence[int], calendar: Calendar | None
) -> None:
    """Merge an event's `ahead` into what is known by period. Entries that name none are for `coming`, in turn."""
    for step, entry in zip_longest(coming[: len(entries)], entries):
        if known.get(step) == entry:  # Most entries only repeat what the last event told.
            continue
        period, inputs = _own_period(entry, calendar)
        period = step if period is None else period
        if period is not None and abs(period) <= MOST_PERIOD and inputs:
            known[period] = _updated(known.get(period, {}), inputs)


def forget(known: dict[int, Features], before: int, first: int) -> None:
    """Drop the periods `before` one, and those that are too many after the `first` of a forecast."""
    periods = sorted(known)
    for period in (
        periods[: bisect_left(periods, before)] + periods[bisect_left(periods, first) + MOST_KNOWN :]
    ):
        del known[period]


def joined(earlier: list[Features], later: list[Features], calendar: Calendar) -> list[Features]:
    """One `ahead` that says what two of the same period do."""
    if not (earlier and later) or earlier == later:
        return later or earlier
    by_place: dict[int, Features] = {}
    by_period: dict[int, Features] = {}
    for place, entry in chain(enumerate(earlier), enumerate(later)):
        period, inputs = _own_period(entry, calendar)
        entries, key = (by_place, place) if period is None else (by_period, period)
        entries[key] = _updated(entries.get(key, {}), inputs)
    placed = [by_place.get(place, {}) for place in range(max(by_place, default=-1) + 1)]
    return placed + [by_period[period] | {"period": period} for period in sorted(by_period)[:MOST_KNOWN]]


def _updated(inputs: Features, news: Features) -> Features:
    inputs = inputs | news
    return inputs if len(inputs) <= MOST_AHEAD else dict(islice(inputs.items(), MOST_AHEAD))


def _own_period(entry: Features, calendar: Calendar | None) -> tuple[int | None, Features]:
    """The period that an entry names by its `period` or `time`, if any; and the rest of the entry."""
    if "period" not in entry and "time" not in entry:
        return None, entry
    entry = dict(entry)
    period, time = entry.pop("period", None), entry.pop("time", None)
    if period is None and time is not None and calendar:
        period = calendar.period_at(int(time))
    return None if period is None else int(period), entry
