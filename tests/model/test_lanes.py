"""The vector operations, against numpy."""

import numpy as np
import pytest
from numba import njit

from shoal.kernels import lanes
from shoal.kernels.lanes import load, store


@njit
def everything(a, b, out):
    x, y = load(a, 0), load(b, 0)
    store(out, (0, 0), (2 - x) * y / 3 + x)
    store(out, (1, 0), lanes.exp(x))
    store(out, (2, 0), lanes.log(y))
    store(out, (3, 0), lanes.lowest_of(x, y))
    store(out, (4, 0), lanes.tags_of(lanes.tagged(y, lanes.count_from(4080))))
    store(out, (5, 0), lanes.within(16, 21))
    store(out, (6, 0), lanes.only(16, 21))
    return lanes.total(x), lanes.least(x), lanes.greatest(x), lanes.place_of_least(x)


@pytest.mark.parametrize("seed", range(5))
def test_lanes_agree_with_numpy(seed):
    random, out = np.random.default_rng(seed), np.zeros((7, 16), "f4")
    a, b = random.uniform(-30, 30, 16).astype("f4"), np.exp(random.uniform(-20, 5, 16)).astype("f4")
    assert everything(a, b, out) == pytest.approx((a.sum(), a.min(), a.max(), a.argmin()), abs=1e-4)
    assert out[0] == pytest.approx((2 - a) * b / 3 + a, rel=1e-5)
    assert out[1] == pytest.approx(np.exp(a), rel=5e-4, abs=0)
    assert out[2] == pytest.approx(np.log(b), abs=2e-3)
    assert sorted(out[3]) == sorted([*a, *b])[:16]
    assert out[4].tolist() == list(range(4080, 4096))
    assert out[5].tolist() == [1] * 5 + [0] * 11
    assert out[6].tolist() == np.eye(16)[5].tolist()
