"""The types of the arrays that kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
RecordArray = Any
