"""What commands show while they work, and how they write files."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from shoal.errors import ShoalError
from shoal.report.text import by_kind, shown

_Rows = TypeVar("_Rows")

# Users' text must never be read as rich's markup.
out = Console(markup=False, emoji=False, highlight=False)
notes = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)

_LOG_SECONDS = 10
_PRINTED_NAMES = 20


def with_progress(
    batches: Iterable[_Rows], total: int, doing: str, size: Callable[[Any], int] = lambda it: len(it.events)
) -> Iterator[_Rows]:
    """A bar on a terminal; elsewhere, a line every few seconds."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=notes, transient=True, disable=not notes.is_terminal) as progress:
        task, done, logged = progress.add_task(doing, total=total), 0, time.monotonic()
        for batch in batches:
            yield batch
            progress.update(task, completed=(done := done + size(batch)))
            if not notes.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                print(f"{doing}: {done:,} of {total:,} rows", file=sys.stderr)
                logged = time.monotonic()


def print_feature_kinds(kinds: dict[str, str]) -> None:
    for kind, names in by_kind(kinds).items():
        more = f" and {len(names) - _PRINTED_NAMES:,} more, which --json lists" * (
            len(names) > _PRINTED_NAMES
        )
        out.print(f"Read as {kind}: {', '.join(map(shown, names[:_PRINTED_NAMES]))}{more}")


def note(text: str) -> None:
    notes.print(f"Note: {text}")


def mention_compiling() -> None:
    from shoal.kernels.compiling import MESSAGE, on_first_compile

    on_first_compile(lambda: notes.print(MESSAGE))


@contextmanager
def replacing(path: Path, source: Path | None = None, of_lines: bool = False) -> Iterator[BinaryIO]:
    """Opens an output. Down a pipe, the command's own lines may follow one `of_lines`."""
    if source and path.exists() and path.samefile(source):
        raise ShoalError(f"{path} is the input file. Choose another name for the output.")
    is_stream = path.exists() and not path.is_file()
    is_stdout = path.exists() and not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
    if is_stdout and not (is_stream and of_lines):
        sys.stdout = sys.stderr  # What the command goes on to print would spoil the file.
    try:
        # Opening standard output by its name would empty a file that it is appended to.
        stdout = is_stdout and os.fdopen(1, "wb", closefd=False)
        with stdout or (path.open("wb") if is_stream else _drafted(path)) as file:
            yield file
    except OSError as error:
        raise ShoalError(f"Cannot write {path}: {error.strerror}") from None


@contextmanager
def _drafted(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of an earlier one, and its permissions, only when it is complete."""
    draft = path.resolve().with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            with suppress(OSError):  # There may be none, or the disk may not keep permissions.
                shutil.copymode(path, draft)
            yield file
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)
