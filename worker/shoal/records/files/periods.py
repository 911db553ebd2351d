"""A panel's periods as consecutive integers. Dates are numbered from 1970, as the worker numbers them."""

from datetime import timedelta

from pydantic import TypeAdapter

from shoal.config.forecast import MONTHS_IN
from shoal.config.section import Seconds
from shoal.records.files.sheet import FileColumn, Sheet, UnreadableError
from shoal.records.files.times import milliseconds_cell

_DAY = 86_400_000
_MONDAY_BEFORE_1970 = -3 * _DAY
_STATE_LENGTH = "Give the length, such as --set forecast.period=month or 1d."


def period_cell(sheet: Sheet, column: FileColumn, entity: str, length: str | None) -> str:
    """`length` is the setting forecast.period. Without it, the spacing of the dates decides."""
    text = sheet.text(column)
    counted, months, quarters = sheet.one(
        rf"""SELECT bool_and(regexp_full_match({text}, '-?\d{{1,7}}(\.0+)?')),
            bool_and(regexp_full_match({text}, '(19|20)\d\d(0[1-9]|1[0-2])')),
            bool_and(regexp_full_match({text}, '\d{{4}}[- ]?[Qq][1-4]')) FROM sheet"""
    )
    if months or quarters:
        _note(sheet, column, "months" if months else "quarters")
        parts, digits = (12, 2) if months else (4, 1)
        return f"((left({text}, 4)::BIGINT - 1970) * {parts} + right({text}, {digits})::BIGINT - 1)"
    if counted is False:
        moment = milliseconds_cell(sheet, column)
        if length is None:
            return _numbered_dates(sheet, column, moment, entity)
        if length in MONTHS_IN:
            return _in_months(moment, MONTHS_IN[length])
        return _in_steps(moment, round(1000 * TypeAdapter(Seconds).validate_python(length)))
    period = f"split_part({text}, '.', 1)::BIGINT"
    if (least := _gaps(sheet, period, "NULL")[0] or 1) > 1:
        sheet.notes.append(
            f"The periods in {column.name!r} are at least {least} apart, so those between count as skipped."
        )
    return period


def _numbered_dates(sheet: Sheet, column: FileColumn, moment: str, entity: str) -> str:
    least, usual = _gaps(sheet, moment, entity)
    if not least or not usual:
        raise UnreadableError(
            f"The dates in {column.name!r} do not show how long a period is. {_STATE_LENGTH}"
        )
    for name, months in MONTHS_IN.items():
        period = _in_months(moment, months)
        if usual >= 29 * months * _DAY and _tells_apart(sheet, period, moment, entity):
            _note(sheet, column, f"{name}s")
            return period
    uneven = f"SELECT count(DISTINCT ({moment} % {least} + {least}) % {least}) > 1 FROM sheet"
    if least < 1000 or sheet.one(uneven)[0]:
        raise UnreadableError(f"The dates in {column.name!r} are not evenly spaced. {_STATE_LENGTH}")
    _note(sheet, column, f"{timedelta(milliseconds=least)} long".replace(", 0:00:00", ""))
    return _in_steps(moment, least)


def _in_months(moment: str, months: int) -> str:
    return f"floor(datediff('month', DATE '1970-01-01', epoch_ms({moment})) / {months})::BIGINT"


def _in_steps(moment: str, step: int) -> str:
    return f"floor(({moment} - {_MONDAY_BEFORE_1970 if step % (7 * _DAY) == 0 else 0}) / {step})::BIGINT"


def _gaps(sheet: Sheet, moment: str, entity: str) -> tuple[int | None, ...]:
    """The least and the usual gap between an entity's rows."""
    return sheet.one(
        f"""SELECT min(gap), approx_quantile(gap, 0.5) FROM (
            SELECT moment - lag(moment) OVER (PARTITION BY entity ORDER BY moment) AS gap
            FROM (SELECT DISTINCT {moment} AS moment, {entity} AS entity FROM sheet))"""
    )


def _tells_apart(sheet: Sheet, period: str, moment: str, entity: str) -> bool:
    return not sheet.all(
        f"SELECT 1 FROM sheet GROUP BY {period}, {entity}::VARCHAR HAVING min({moment}) < max({moment}) LIMIT 1"
    )


def _note(sheet: Sheet, column: FileColumn, length: str) -> None:
    sheet.notes.append(f"The periods in {column.name!r} are {length}, numbered from the start of 1970.")
