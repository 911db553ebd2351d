"""Declared state. Each array of a learner is declared once, with its axes and the range of its values.

Allocating, growing, copying, saving and checking all follow from that. Arrays may have room to spare, which never
affects a result. They are stored by their dotted names, so one that a stored state lacks simply starts fresh.
A tree is a named tuple, its `kind`, whose fields are trees in turn or are annotated with an `Array`.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.lanes import WIDTH

Lengths = Mapping[str, int]
Axis = int | str | Callable[[Lengths], int]
Arrays = Mapping[str, NDArray[Any]]

LARGE = 1e9


class Values(NamedTuple):
    """A type and a range. Where `high` is an axis, the values are places along it."""

    kind: Any
    low: float = -LARGE
    high: float | Axis = LARGE
    is_length: bool = False


def length(most: int | str, least: int = 0) -> Values:
    """A field that tells how much of its namesake axis is in use. Unless told, that has room for `most`."""
    return Values("i8", least, most, is_length=True)


REAL, AMOUNT, COUNT = Values("f4"), Values("f4", 0), Values("i8", 0, 2**62)


class Array(NamedTuple):
    """With fields, it is an array of records; with no axes either, one record."""

    axes: tuple[Axis, ...]
    values: Values | dict[str, Values]
    fill: Any = None
    stored: bool = True


def scratch(kind: Any, *axes: Axis) -> Array:
    """Working space, or what follows from other arrays. It is never stored."""
    return Array(axes, Values(kind), stored=False)


def allocate(kind: Any, room: Lengths, contents: Arrays | None = None, **given: Any) -> Any:
    """Arrays of these lengths that begin with `contents`. Fields that are no declared arrays must be given."""
    room = {**_fixed_room(kind), **room}
    for name, declared, dtype in declarations(kind):
        array = aligned(_shape(declared, room), dtype)
        if declared.fill is not None:
            array[...] = declared.fill
        if contents and name in contents:
            _corner(array, contents[name].shape)[...] = contents[name]
        given[name] = array if declared.axes else array[()]
    return _assembled(kind, "", given)


def contents_of(tree: Any, lengths: Lengths) -> Arrays:
    """The part of each array that is in use."""
    counted = {axis: int(attrgetter(name)(tree)[axis]) for name, axis, _ in _length_fields(tree.__class__)}
    lengths = {**lengths, **counted}
    return {
        name: _corner(np.asarray(attrgetter(name)(tree)), _shape(declared, lengths))
        for name, declared, _ in declarations(tree.__class__)
    }


def narrowed(kind: Any, contents: Arrays, axis: str, kept: NDArray[np.bool_]) -> Arrays:
    """Contents with only these places along an axis. Records that point to one that goes are cleared."""
    result, places = {}, np.where(kept, kept.cumsum() - 1, -1)
    for name, declared, _ in declarations(kind):
        array = contents[name].copy()
        for dimension in (place for place, each in enumerate(declared.axes) if each == axis):
            array = array.compress(kept, dimension)
        for field, values in _fields(declared).items():
            if values.is_length and field == axis:
                array[field] = kept.sum()
            elif values.high == axis:
                array[field] = places[array[field]]
                array[array[field] < 0] = 0
        result[name] = array
    return result


def stored_views(tree: Any, lengths: Lengths) -> Arrays:
    """What is stored of the arrays, where it lies. Each field of records is an array of its own."""
    contents = contents_of(tree, lengths)
    return {
        path: contents[name][field] if field else contents[name]
        for path, (name, field, _, _) in stored_columns(tree.__class__).items()
    }


def check(kind: type, stored: Mapping[str, object], limits: Lengths) -> Lengths:
    """Kernels check nothing, so all that is stored must pass here first. Returns the lengths in use."""
    lengths, columns = dict(limits), stored_columns(kind)
    for name, axis, values in _length_fields(kind):
        path = f"{name}.{axis}"
        lengths[axis] = int(_checked(path, stored.get(path, np.array(values.low)), (), values, limits))
    for path, array in stored.items():
        *_, declared, values = columns[path]
        _checked(path, array, _shape(declared, lengths), values, limits if values.is_length else lengths)
    return lengths


@cache
def stored_columns(kind: Any) -> dict[str, tuple[str, str, Array, Values]]:
    """By the name under which it is stored: the array, the field if any, and their declarations."""
    return {
        f"{name}.{field}".rstrip("."): (name, field, declared, values)
        for name, declared, _ in declarations(kind)
        if declared.stored
        for field, values in _fields(declared).items()
    }


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no lanes straddle two."""
    if shape and shape[-1] % WIDTH:  # It holds no lanes, and this is several times quicker.
        return np.zeros(shape, dtype)
    buffer = np.zeros(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def _corner(array: Any, shape: tuple[int, ...]) -> Any:
    return array[(*map(slice, shape), ...)]


def _checked(name: str, array: object, shape: tuple[int, ...], values: Values, lengths: Lengths) -> Any:
    dtype, high = np.dtype(values.kind), values.high
    if not isinstance(array, np.ndarray) or array.dtype != dtype.base or array.shape != shape + dtype.shape:
        raise ValueError(f"the model's {name} must be an array of {dtype.base}, shaped {shape + dtype.shape}")
    if not isinstance(high, int | float):
        high = _length(high, lengths) - (not values.is_length)
    if array.size and not values.low <= array.min().item() <= array.max().item() <= high:
        raise ValueError(f"the model's {name} must lie from {values.low} to {high}")
    return array


def _shape(declared: Array, lengths: Lengths) -> tuple[int, ...]:
    return tuple([_length(axis, lengths) for axis in declared.axes])


def _length(axis: Axis, lengths: Lengths) -> int:
    return lengths[axis] if isinstance(axis, str) else axis if isinstance(axis, int) else axis(lengths)


def _fields(declared: Array) -> dict[str, Values]:
    return declared.values if isinstance(declared.values, dict) else {"": declared.values}


@cache
def _members(kind: Any) -> dict[str, Any]:
    """Each field's `Array`, or else its type."""
    hints = get_type_hints(kind, include_extras=True)
    return {field: getattr(hint, "__metadata__", [hint])[0] for field, hint in hints.items()}


@cache
def declarations(kind: Any) -> list[tuple[str, Array, np.dtype[Any]]]:
    def walk(kind: type, prefix: str) -> Iterator[tuple[str, Array, np.dtype[Any]]]:
        for field, member in _members(kind).items():
            if isinstance(member, Array):
                kinds = {name: values.kind for name, values in _fields(member).items()}
                yield prefix + field, member, np.dtype(kinds.get("") or list(kinds.items()), align=True)
            elif hasattr(member, "_fields"):
                yield from walk(member, f"{prefix}{field}.")

    return list(walk(kind, ""))


@cache
def _length_fields(kind: Any) -> list[tuple[str, str, Values]]:
    columns = stored_columns(kind).values()
    found = [(name, axis, values) for name, axis, _, values in columns if values.is_length]
    assert len({axis for _, axis, _ in found}) == len(found), "two parts have an axis of the same name"
    return found


@cache
def _fixed_room(kind: Any) -> Lengths:
    """Pages that are never written take no memory, so such an axis need not grow."""
    return {axis: values.high for _, axis, values in _length_fields(kind) if isinstance(values.high, int)}


def _assembled(kind: Any, prefix: str, arrays: Mapping[str, Any]) -> Any:
    return kind._make(
        arrays[name] if (name := prefix + field) in arrays else _assembled(member, f"{name}.", arrays)
        for field, member in _members(kind).items()
    )
