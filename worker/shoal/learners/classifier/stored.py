"""A memory as plain values and arrays, and back. What comes back is untrusted, and kernels check nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.learners.classifier.allocation import all_lengths, allocate, contents_of, shape_of
from shoal.learners.classifier.memory import (
    ARRAYS,
    CLOCKS,
    COUNTS,
    FOREVER,
    WAYS,
    WINDOW,
    Declared,
    Memory,
    Span,
)
from shoal.learners.settings import ModelSettings


def pack(memory: Memory) -> dict[str, Any]:
    state: dict[str, Any] = {"counts": {name: int(memory.core[name]) for name in COUNTS | CLOCKS}}
    for name, array in contents_of(memory).items():
        fields = array.dtype.names
        state[name] = {field: array[field].copy() for field in fields} if fields else array.copy()
    return state


def unpack(state: object, settings: ModelSettings) -> Memory:
    parts = with_keys(state, ["counts", *ARRAYS], "memory")
    counts = with_keys(parts["counts"], COUNTS | CLOCKS, "counts")
    _check_counts(counts, settings)
    lengths = {axis: counts[axis] for axis in COUNTS} | {"buckets": settings.max_categories // WAYS}
    contents = {name: _checked(name, parts[name], declared, lengths) for name, declared in ARRAYS.items()}
    filed = np.sort(contents["buckets"][contents["buckets"] >= 0])
    if not np.array_equal(filed, np.arange(1, counts["categories"])):
        raise ValueError("the model's buckets must hold each of its categories once")
    memory = allocate(lengths, contents)
    for name, count in counts.items():
        memory.core[name] = count
    return memory


def with_keys(value: object, keys: Iterable[str], name: str) -> dict[str, Any]:
    if not isinstance(value, dict) or value.keys() != set(keys):
        raise ValueError(f"the model's {name} must hold exactly: {', '.join(keys)}")
    return value


def _check_counts(counts: Mapping[str, Any], settings: ModelSettings) -> None:
    limits = {
        "features": settings.max_features,
        "classes": settings.max_classes,
        "clusters": settings.max_clusters,
        "groups": settings.max_clusters,
        "categories": settings.max_categories + 1,
        "examples": WINDOW,
    }
    for name, count in counts.items():
        if type(count) is not int or not 0 <= count <= limits.get(name, FOREVER):
            raise ValueError(f"the model's count of {name} must be from 0 to {limits.get(name, FOREVER)}")
    if counts["categories"] == 0:
        raise ValueError("the model lacks its bias")
    if counts["last_label"] >= max(counts["classes"], 1):
        raise ValueError("the model's last label is not one of its classes")
    if counts["groups"] > counts["clusters"]:
        raise ValueError("the model has more groups than clusters")
    if bool(counts["classes"]) != bool(counts["clusters"]):
        raise ValueError("the model must have both classes and clusters, or neither")


def _checked(name: str, value: object, declared: Declared, lengths: Mapping[str, int]) -> NDArray[Any]:
    shape = shape_of(declared, lengths)
    if isinstance(declared.values, Span):
        return _within(name, value, shape, declared.values, lengths)
    fields = with_keys(value, declared.values, name)
    records = np.zeros(shape, declared.dtype)
    for field, span in declared.values.items():
        records[field] = _within(f"{name}.{field}", fields[field], shape, span, lengths)
    return records


def _within(
    name: str, array: object, shape: tuple[int, ...], span: Span, lengths: Mapping[str, int]
) -> NDArray[Any]:
    dtype = np.dtype(span.kind)
    if not isinstance(array, np.ndarray) or array.dtype != dtype.base or array.shape != shape + dtype.shape:
        raise ValueError(f"the model's {name} must be an array of {dtype.base}, shaped {shape + dtype.shape}")
    high = all_lengths(lengths)[span.high] - 1 if isinstance(span.high, str) else span.high
    if array.size and not span.low <= array.min().item() <= array.max().item() <= high:
        raise ValueError(f"the model's {name} must lie from {span.low} to {high}")
    return array
