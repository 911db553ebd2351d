"""The name that a worker goes by, in its consumer group and its transactions."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from filelock import FileLock, Timeout

from shoal.config import Settings


@contextmanager
def identity(settings: Settings) -> Iterator[str]:
    """A restarted worker gets its predecessor's name, and so takes over at once instead of after a time-out."""
    if settings.instance:
        yield settings.instance
        return
    with TemporaryFile() as own:  # Windows has no os.getuid.
        user = os.fstat(own.fileno()).st_uid
    for number in count():
        lock = FileLock(Path(gettempdir(), f"shoal-{user}-{settings.name}-{number}.lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield f"{socket.gethostname()}-{number}"
        return
