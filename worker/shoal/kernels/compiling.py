"""Lets a command explain the pause of its first run."""

from collections.abc import Callable

from numba.core import event

# The other kernels compile in a moment, when they are first needed.
_SLOW = ("shoal.learners.", "shoal.pipeline.")
MESSAGE = "Compiling Shoal's kernels for this machine. This can take a minute; later runs reuse them."


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], object]) -> None:
        self._notify, self._told = notify, False

    def on_start(self, started: event.Event) -> None:
        if not self._told and started.data["dispatcher"].py_func.__module__.startswith(_SLOW):
            self._told = True
            self._notify()

    def on_end(self, _: object) -> None:
        pass


def on_first_compile(notify: Callable[[], object]) -> None:
    """Call `notify` once, when a slow kernel is first found missing from the cache."""
    event.register("numba:compile", _FirstCompile(notify))
