"""The forecaster's memory as arrays, and back. What comes back is untrusted, and kernels check nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.learners.forecaster.memory import FIRST_CLASS, ROWS, Memory, Shape, allocate, arrays_of

_LARGEST_FLOAT = 1e15
_MAY_BE_NEGATIVE = (
    "additive.weights",
    "clusters.weights",
    "mixer.sharpness",
    "classes.offsets",
    "seasons.moves",
)


def pack(memory: Memory) -> dict[str, NDArray[Any]]:
    return {name: array.copy() for name, array in arrays_of(memory)}


def unpack(state: object, shape: Shape) -> Memory:
    memory = allocate(shape)
    if not isinstance(state, dict) or state.keys() != dict(arrays_of(memory)).keys():
        raise ValueError("the forecaster's arrays are not those of this format")
    used = _like("cells.used", state["cells.used"], memory.cells.used)
    if not 1 <= used[0] <= ROWS:
        raise ValueError(f"the forecaster must have from 1 to {ROWS} rows")
    for name, target in arrays_of(memory, int(used[0])):
        array = _like(name, state[name], target)
        low, high = _bounds(name, shape, int(used[0]))
        if array.size and not low <= array.min().item() <= array.max().item() <= high:
            raise ValueError(f"the forecaster's {name} must lie from {low} to {high}")
        target[...] = array
    return memory


def _like(name: str, array: object, model: NDArray[Any]) -> NDArray[Any]:
    if not isinstance(array, np.ndarray) or (array.dtype, array.shape) != (model.dtype, model.shape):
        raise ValueError(f"the forecaster's {name} must be an array of {model.dtype}, shaped {model.shape}")
    return array


def _bounds(name: str, shape: Shape, rows: int) -> tuple[float, float]:
    last_class = FIRST_CLASS + shape.classes - 1
    particular: dict[str, tuple[float, float]] = {
        "cells.rows": (0, rows - 1),
        "cells.scales": (-1e305, 1e305),
        "seasons.cycle": (0, shape.lookback),
        "seasons.periods": (-(1 << 63), 1 << 63),
        "clusters.representatives": (0, last_class),
        "clusters.exemplars": (0, last_class),
        "mixer.sharpness": (-2, 2),
        "mixer.trust": (0, 1),
    }
    return particular.get(name, (-_LARGEST_FLOAT if name in _MAY_BE_NEGATIVE else 0, _LARGEST_FLOAT))
