"""Compiled kernels on disk. numba's own cache misses a change to the functions and constants that one imports."""

import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from xxhash import xxh3_64_hexdigest

_IMPORT = re.compile(rb"^from (shoal[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_MODULE_NAME = re.compile(rb'^ +"(shoal[\w.]+)",$', re.MULTILINE)


class SourceCache(FunctionCache):  # type: ignore[misc]
    """Files are named by a digest of the kernel's module, and of all of Shoal's that it imports."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._family = self._impl.filename_base.rsplit("-", 1)[0]
        self._digest = _digest(function.__module__)
        name = f"{self._impl.filename_base}.{self._digest}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, self._digest)

    def _save_overload(self, signature: Any, compiled: Any) -> None:
        for path in Path(self._cache_path).glob(f"{self._family}-*.nb[ci]"):
            if self._digest not in path.name:
                path.unlink(missing_ok=True)
        super()._save_overload(signature, compiled)


@cache
def _digest(module: str) -> str:
    reached = [module]
    for name in reached:
        reached += [imported for imported in _imports(name) if imported not in reached]
    return xxh3_64_hexdigest(b"".join(map(_source, reached)))


@cache
def _imports(module: str) -> list[str]:
    """`from package import name` counts as an import of both, where the name is a module. So does a listed name."""
    names = [
        (package + suffix).decode()
        for package, members in _IMPORT.findall(_source(module))
        for suffix in (b"", *(b"." + member for member in re.findall(rb"\w+", members)))
    ]
    names += map(bytes.decode, _MODULE_NAME.findall(_source(module)))
    return [name for name in dict.fromkeys(names) if name in sys.modules]


@cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()
