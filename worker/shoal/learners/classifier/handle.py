"""A memory and a working event, handed to a kernel as one small array.

numba converts every array of a tuple at each call, which for a memory takes several times as long as an event
does. A handle holds the converted tuple instead, written once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from shoal.kernels.compiled import leaf_kernel
from shoal.learners.classifier.allocation import allocate
from shoal.learners.classifier.memory import COUNTS, Memory, Record
from shoal.learners.classifier.workspace import new_event

Addresses = NDArray[np.uint64]

_WORDS = 16 * len(Memory._fields)
"""Enough for arrays of up to five axes: numba describes one in five words, and two for each axis."""


class Handle:
    """It keeps alive what its addresses point to. Only leaf kernels may open it, as they count no references."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.event = memory, new_event()
        self.addresses = np.zeros(_WORDS, np.uint64)
        _fill(self.addresses, (memory, self.event))


def _slot(context: Any, builder: Any, kind: Any, addresses: Any, held: Any) -> Any:
    data = context.make_array(kind)(context, builder, addresses).data
    return builder.bitcast(data, context.get_value_type(held).as_pointer())


def _write(typing: Any, addresses: Any, held: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], _slot(context, builder, addresses, values[0], held))

    return (types.void(addresses, held), emit) if held == _held_type() else None


def _read(typing: Any, addresses: Any) -> Any:
    held = _held_type()

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_slot(context, builder, addresses, values[0], held))

    return held(addresses), emit


def _held_type() -> Any:
    return typeof((allocate(dict.fromkeys([*COUNTS, "buckets"], 1), {}), new_event()))


_written: Callable[[Addresses, tuple[Memory, Record]], None] = intrinsic(_write)
opened: Callable[[Addresses], tuple[Memory, Record]] = intrinsic(_read)


@leaf_kernel
def _fill(addresses: Addresses, held: tuple[Memory, Record]) -> None:
    _written(addresses, held)
