"""Making, growing and copying a memory, by its arrays' declarations."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.lanes import WIDTH
from shoal.learners.classifier.memory import (
    ARRAYS,
    BINS,
    BLOCK,
    CENTRE,
    CORE,
    COUNTS,
    Declared,
    Memory,
    Record,
    node_count,
)


def allocate(lengths: Mapping[str, int], contents: Mapping[str, NDArray[Any]], core: Record = None) -> Memory:
    """A memory with room for at least `lengths` along each axis, that starts with `contents`."""
    room = {axis: _room(axis, length) for axis, length in lengths.items()}
    arrays = {}
    for name, declared in ARRAYS.items():
        arrays[name] = aligned(shape_of(declared, room), declared.dtype)
        if declared.fill:
            arrays[name].fill(declared.fill)
        if name in contents:
            arrays[name][tuple(map(slice, contents[name].shape))] = contents[name]
    centres = arrays["shapes"][:, CENTRE].reshape(-1, BLOCK, room["features"])
    return Memory(_copy_core(core), **arrays, scan=_copy(centres.transpose(0, 2, 1)))


def lengths_of(memory: Memory) -> dict[str, int]:
    return {axis: int(memory.core[axis]) for axis in COUNTS} | {"buckets": len(memory.buckets)}


def contents_of(memory: Memory) -> dict[str, NDArray[Any]]:
    """The part of each array that is in use."""
    lengths = lengths_of(memory)
    return {
        name: getattr(memory, name)[tuple(map(slice, shape_of(declared, lengths)))]
        for name, declared in ARRAYS.items()
    }


def with_room(memory: Memory, **wanted: int) -> Memory:
    """The same memory, or a larger one if it must be."""
    room = {axis: len(getattr(memory, axis)) for axis in COUNTS}
    if all(length <= room[axis] for axis, length in wanted.items()):
        return memory
    lengths = lengths_of(memory) | room | {axis: max(length, room[axis]) for axis, length in wanted.items()}
    return allocate(lengths, contents_of(memory), memory.core)


def copy_of(memory: Memory) -> Memory:
    return Memory(_copy_core(memory.core), *map(_copy, memory[1:]))


def all_lengths(lengths: Mapping[str, int]) -> dict[str, int]:
    """With the axes whose lengths follow from others'."""
    return {**lengths, "bins": lengths["features"] * BINS, "nodes": node_count(lengths["examples"])}


def shape_of(declared: Declared, lengths: Mapping[str, int]) -> tuple[int, ...]:
    known = all_lengths(lengths)
    return tuple(known[axis] if isinstance(axis, str) else axis for axis in declared.axes)


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no lanes straddle two."""
    buffer = np.zeros(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def _room(axis: str, length: int) -> int:
    """Whole lanes or blocks, in steps of a quarter or less, so that steady growth seldom moves the arrays."""
    if axis == "buckets":
        return length
    step = max(BLOCK if axis in ("clusters", "groups") else WIDTH, 1 << max(length.bit_length() - 3, 0))
    return max(-(-length // step), 1) * step


def _copy(array: NDArray[Any]) -> NDArray[Any]:
    twin = aligned(array.shape, array.dtype)
    twin[...] = array
    return twin


def _copy_core(core: Record) -> Record:
    twin = np.zeros(1, CORE)
    if core is not None:
        twin[0] = core
    return twin[0]
