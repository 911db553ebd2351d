"""What a classifier has learned and a workspace, handed to a kernel as one small array.

numba converts every array of a tuple at each call, which for a memory takes several times as long as an event
does. A handle holds the converted tuple instead, written once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import leaf_kernel
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.panel import Learned, Panel
from shoal.learners.classifier.workspace import new_workspace
from shoal.learners.layout import allocate, declarations

Addresses = NDArray[np.uint64]
Held = tuple[Memory, Panel, Record]

_AXES = ("features", "classes", "categories", "buckets", "clusters", "groups", "opinions", "vocabularies")
_HANDLE_SIZE = 16 * len(declarations(Learned))
"""Enough for arrays of up to five axes: numba describes one in five words, and two for each axis."""


class Handle:
    """It keeps alive what its addresses point to. Only leaf kernels may open it, as they count no references."""

    def __init__(self, learned: Learned) -> None:
        self.learned, self.event = learned, new_workspace()
        self.addresses = np.zeros(_HANDLE_SIZE, np.uint64)
        _fill(self.addresses, (*learned, self.event))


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
    return typeof((*allocate(Learned, dict.fromkeys(_AXES, 1)), new_workspace()))


_written: Callable[[Addresses, Held], None] = intrinsic(_write)
opened: Callable[[Addresses], Held] = intrinsic(_read)


@leaf_kernel
def _fill(addresses: Addresses, held: Held) -> None:
    _written(addresses, held)
