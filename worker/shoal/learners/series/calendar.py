"""What the day of the month adds to a forecast. Hours, weekdays and months are seasons, and are found as such.

Most series have no such effect, and a stray label would pass for one. So the effects count only as far as they have
foretold later errors.
"""

import math

from shoal.kernels.compiled import inlined
from shoal.learners.forecaster.records import DAY_OF_MONTH, PeriodRecords
from shoal.learners.series.memory import DAYS, SLOPES, SeriesMemory

NO_DAY = 0
_SURE_DEVIATIONS = 1.5
_PERIODS_KEPT = 2000


@inlined
def day_place(records: PeriodRecords, record: int, step: int) -> int:
    """Where a step's effect is in `memory.means`. NO_DAY unless the day changes with each period."""
    names, words = records.ahead.names, records.ahead.words
    for column in range(names.shape[2]):
        if (
            names[record, step, column] == DAY_OF_MONTH
            and words[record, 0, column] != words[record, 1, column]
        ):
            return int(DAYS + words[record, step, column] % (SLOPES - DAYS))
    return NO_DAY


@inlined
def proven_effect(memory: SeriesMemory, place: int) -> float:
    """In the entity's unit. It counts by the slope of the errors on the effects, if that is surely above 0."""
    record = memory.calendar
    doubt = _SURE_DEVIATIONS**2 * record.squared_products
    if place == NO_DAY or record.products <= math.sqrt(doubt) + 1e-9:
        return 0.0
    slope = min(record.products / (record.squares + 1e-9), 1.0)
    return _effect_at(memory, place) * float(slope * (1 - doubt / record.products**2))


@inlined
def judge_effect(memory: SeriesMemory, place: int, error: float, weight: float) -> None:
    """By the effect as it stood when the period began, since all entities err alike within one."""
    record, kept = memory.calendar, 1 - weight / _PERIODS_KEPT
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
