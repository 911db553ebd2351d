"""numpy rounds the probabilities and msgspec writes them: from structs where it can, as dictionaries are slower."""

from functools import cache

import msgspec
import numpy as np

from benchmarks.handwritten.plain import replace
from shoal.records.outputs import probabilities


@cache
def struct_of(names):
    fields = {f"class{place}": name for place, name in enumerate(names)}
    return msgspec.defstruct("Probabilities", list(fields), rename=fields, gc=False)


def probability_maps(names, rows, as_json=False):
    rounded = np.rint(rows.astype(np.float64) * 1e9).clip(1, 1e9) / 1e9 * (rows > 0)
    if as_json and names and rounded.all():
        return list(map(struct_of(tuple(names)), *rounded.T.tolist()))
    return [{name: each for name, each in zip(names, row, strict=True) if each} for row in rounded.tolist()]


def swap_in():
    replace(probabilities, "probability_maps", probability_maps)
