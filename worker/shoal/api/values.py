"""Python's values as the features and labels that a record could hold."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, cast

import msgspec
import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shoal.learners.labels import Label, class_name
from shoal.learners.targets import MOST_NUMBER, as_number
from shoal.records.features import EXACT, Features, flatten, is_long
from shoal.records.times import milliseconds
from shoal.records.types import ClassLabel

_PLAIN = {float, int, bool, str, type(None)}


def features_from(row: Mapping[Any, Any]) -> Features:
    """A copy, so the caller may go on to change the row."""
    if type(row) is dict and _PLAIN.issuperset(map(type, row.values())) and {str}.issuperset(map(type, row)):
        # What would be refused is refused now, before its lesson is queued.
        require_unicode(row)
        return {name: _number(value, name) if type(value) is int else value for name, value in row.items()}
    if not hasattr(row, "items"):
        raise TypeError(f"features must be a mapping from names to values, not {type(row).__name__}")
    lists = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in row.items()}
    require_unicode(flat := flatten(lists))
    return {name: cell_from(value, name) for name, value in flat.items()}


def require_unicode(names: Iterable[str]) -> None:
    """A feature or a class with a lone surrogate in its name would keep the model from being saved."""
    "".join(names).encode()


def cells_from(values: list[Any], name: str) -> list[Any]:
    plain = (_PLAIN - {int}).issuperset(map(type, values))
    return values if plain else [cell_from(value, name) for value in values]


def categories_from(values: list[Any], name: str) -> list[Any]:
    """Each as text. 7.0 is "7", since pandas makes floats of integers that have a gap."""
    texts = {value: _category_from(value, name) for value in dict.fromkeys(values)}
    return list(map(texts.__getitem__, values))


def _category_from(value: object, name: str) -> str | None:
    if isinstance(value, bool | int | np.integer):
        return class_name(value if isinstance(value, bool) else int(value))
    if type(value).__name__ == "Interval":  # The bands of `pandas.cut`.
        return str(value)
    if isinstance(cell := cell_from(value, name), float):
        return str(cell).removesuffix(".0") if math.isfinite(cell) else None
    return None if cell is None else str(cell)


def cell_from(value: object, name: str) -> float | bool | str | None:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        return _number(value, name)
    if _is_null(value):
        return None
    raise TypeError(
        f"the feature {name!r} holds a {type(value).__name__}; features are numbers, booleans or text. "
        "Leave it out, or derive features from it, such as the hour of a time"
    )


def _is_null(value: object) -> bool:
    """pandas' own are known by name, since it need not be installed."""
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _number(value: Any, name: str) -> float | str:
    try:
        return str(value) if abs(number := float(value)) >= EXACT and is_long(value) else number
    except OverflowError:
        raise ValueError(f"the feature {name!r} holds a number that is too large for a float") from None


def label_from(value: Any) -> Label | None:
    """None for a missing one. 1.0 is the class 1, as in a record."""
    try:
        return _label_from(value)
    except TypeError:  # It cannot be hashed.
        raise TypeError(f"{value!r:.60} is not a class: a label is one text, integer or boolean") from None


@lru_cache(maxsize=4096, typed=True)
def _label_from(value: object) -> Label | None:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        value = None if math.isnan(value) else int(value)
    if _is_null(value) or value == "":
        return None
    if isinstance(value, str):
        require_unicode([value])
    try:
        return cast(Label, msgspec.convert(value, ClassLabel))
    except ValueError:
        raise ValueError(
            f"{value!r:.60} is not a class: labels are text, integers or booleans. For quantities, use shoal.Regressor"
        ) from None


def number_from(value: Any) -> float | None:
    """None for a missing one."""
    if type(value) is float and abs(value) <= MOST_NUMBER:
        return value
    value = value.item() if isinstance(value, np.generic) else value
    if _is_null(value):
        return None
    if not isinstance(value, Real | Decimal | str):
        raise TypeError(f"the label {value!r:.60} is not a number")
    if value == "" or value != value:
        return None
    try:
        return as_number(value if isinstance(value, int | str) else float(value))
    except ValueError as error:
        raise ValueError(f"the label {error}") from None


def times_from(values: list[Any]) -> NDArray[np.int64]:
    """As epoch milliseconds. A number's size tells its unit, and a time without a zone is UTC."""
    return np.fromiter(map(_time_from, values), np.int64, len(values))


def _time_from(value: Any) -> int:
    try:
        if isinstance(value, str | date | np.datetime64):
            return milliseconds(str(value), None)
        return milliseconds(value.item() if isinstance(value, np.generic) else value, None)
    except (ValueError, TypeError):
        raise ValueError(
            f"{value!r:.60} is not a time: give a datetime, ISO 8601, or an epoch time"
        ) from None


def values_of(column: Any, size: int, name: str) -> list[Any]:
    """A list, an array or a series of any data frame library; or a frame or an array of one column."""
    shape: tuple[int, ...] = getattr(column, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise ValueError(f"{name} must be one column, not {shape[1]:,}")
        frame = nw.from_native(column, eager_only=True, pass_through=True)
        column = next(frame.iter_columns()) if isinstance(frame, nw.DataFrame) else np.ravel(column)
    for method in "tolist", "to_list", "to_pylist":
        if hasattr(column, method):
            column = getattr(column, method)()
            break
    if len(values := list(column)) != size:
        raise ValueError(f"{name} has {len(values):,} values for {size:,} rows")
    return values
