"""Shoal's command line with one plain form swapped in: python -m benchmarks.handwritten.plain PIECE run ..."""

import os
import shutil
import sys
from hashlib import sha256
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
# For the plain forms that change compiled code, the module through which kernels reach it.
COMPILED = {
    "lanes": "shoal.kernels.lanes",
    "numbers": "shoal.records.scanning.numbers",
}


def use_own_cache(piece):
    """It starts as a copy of Shoal's. The kernels that reach the plain form get other digests, so are compiled anew."""
    folder = ROOT / ".venv" / "plain-kernels" / piece
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
    if piece == "lanes":  # numba leaves out LLVM's vectoriser of straight-line code unless it is asked for.
        os.environ.setdefault("NUMBA_SLP_VECTORIZE", "1")
    from numba.core.caching import UserProvidedCacheLocator

    from shoal.kernels import cache

    for compiled in [*(ROOT / "worker").rglob("*.nb[ci]"), *(ROOT / "plugins").rglob("*.nb[ci]")]:
        copies = folder / UserProvidedCacheLocator.get_suitable_cache_subpath(str(compiled.parent))
        copies.mkdir(parents=True, exist_ok=True)
        if not (copies / compiled.name).exists():
            shutil.copy(compiled, copies)
    source, mark = cache._source, sha256((HERE / f"{piece}.py").read_bytes()).hexdigest().encode()
    cache._source = lambda module: source(module) + mark * (module == COMPILED[piece])


if __name__ == "__main__":
    piece = sys.argv.pop(1)
    if piece in COMPILED:
        use_own_cache(piece)
    import_module(f"{__package__}.{piece}").swap_in()
    import_module("shoal.cli").main()
