"""Kafka Connect's and Debezium's logical types, in any format. Times become milliseconds, and decimals numbers."""

from collections.abc import Callable

from shoal.records.times import milliseconds

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"

SCALED_TIMES = {
    "org.apache.kafka.connect.data.Date": (86_400_000, 1),
    "io.debezium.time.Date": (86_400_000, 1),
    **{
        f"io.debezium.time.{unit}{kind}": (1, divisor)
        for unit, divisor in (("Micro", 10**3), ("Nano", 10**6))
        for kind in ("Time", "Timestamp", "Duration")
    },
}
"""What to multiply each by, and what to divide it by. The other numeric times are milliseconds already."""

_MOST_DIGITS = 1000


def decimal(digits: bytes, scale: int) -> int | float | str:
    """A whole number stays exact, since it may be an id: as text, if it exceeds 64 bits. Raises ValueError."""
    if max(len(digits), abs(scale)) > _MOST_DIGITS:
        raise ValueError("a decimal is too long")
    unscaled, divisor = int.from_bytes(digits, signed=True) * 10 ** max(0, -scale), 10 ** max(0, scale)
    whole, fraction = divmod(unscaled, divisor)
    if fraction and whole.bit_length() < 64:
        return float(unscaled / divisor)
    return int(whole) if -(1 << 63) <= whole < 1 << 63 else str(whole)


def moment(text: str) -> int | str | None:
    """PostgreSQL's infinite times are missing, as infinite numbers are."""
    try:
        return milliseconds(text)
    except ValueError:
        return None if text in ("infinity", "-infinity") else text


def time_of_day(text: str) -> int | str:
    found = moment(f"1970-01-01T{text}")
    return found if isinstance(found, int) else text


WRITTEN_TIMES: dict[str, Callable[[str], int | str | None]] = {
    **{f"io.debezium.time.{name}": moment for name in ("ZonedTimestamp", "IsoTimestamp", "IsoDate")},
    **{f"io.debezium.time.{name}": time_of_day for name in ("ZonedTime", "IsoTime")},
}
