"""What the hour, weekday, day of the month and month add to a forecast, beyond the seasons.

Most series have no such effects, and a stray label would pass for one. So each calendar input counts only as far as
its effects have foretold later errors.
"""

import math

from shoal.kernels.compiled import inlined
from shoal.learners.forecaster.records import MONTH, PeriodRecords
from shoal.learners.series.memory import CALENDAR, SeriesMemory

_PLACES_AN_INPUT = 128
_SURE_DEVIATIONS = 1.5
_PERIODS_KEPT = 2000


@inlined
def calendar_place(records: PeriodRecords, record: int, step: int, column: int) -> int:
    """Where a calendar input's effect is in `memory.means`. 0 unless the input changes with each period."""
    name, words = records.ahead.names[record, step, column], records.ahead.words
    counts = 0 < name <= MONTH and words[record, 0, column] != words[record, 1, column]
    return (
        int(CALENDAR + _PLACES_AN_INPUT * name + words[record, step, column] % _PLACES_AN_INPUT)
        if counts
        else 0
    )


@inlined
def calendar_effect(memory: SeriesMemory, records: PeriodRecords, record: int, step: int) -> float:
    effect = 0.0
    for column in range(min(records.ahead.names.shape[2], MONTH)):
        effect += proven_effect(memory, calendar_place(records, record, step, column))
    return effect


@inlined
def proven_effect(memory: SeriesMemory, place: int) -> float:
    """In the entity's unit. It counts by the slope of the errors on the input's effects, if that is surely above 0."""
    if not place:
        return 0.0
    record = memory.calendar[(place - CALENDAR) // _PLACES_AN_INPUT]
    doubt = _SURE_DEVIATIONS**2 * record.squared_products
    sureness = 1 - doubt / record.products**2 if record.products > math.sqrt(doubt) else 0.0
    return _effect_at(memory, place) * float(sureness * min(record.products / (record.squares + 1e-9), 1.0))


@inlined
def judge_effect(memory: SeriesMemory, place: int, error: float, weight: float) -> None:
    """By the effect as it stood when the period began, since all entities err alike within one."""
    record, kept = memory.calendar[(place - CALENDAR) // _PLACES_AN_INPUT], 1 - weight / _PERIODS_KEPT
    if record.place != place:
        record.place, record.effect = place, _effect_at(memory, place)
    record.products = kept * record.products + weight * record.effect * error
    record.squared_products = kept * record.squared_products + weight * (record.effect * error) ** 2
    record.squares = kept * record.squares + weight * record.effect**2


@inlined
def _effect_at(memory: SeriesMemory, place: int) -> float:
    """Shrunk towards 0 where the evidence is weak."""
    evidence = (memory.means[place] ** 2 * memory.evidence[place]) ** 2
    return float(memory.means[place] * evidence / (evidence + 36))
