"""Programs from conda-forge and Debian, kept in the user's cache folder."""

import asyncio
import fcntl
import os
import re
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = (_USER_CACHE / "shoal-tools").resolve()


@cache
def cache_home():
    """A temporary XDG_CACHE_HOME, for workers' folders. It links to the user's other caches, so downloads are kept."""
    CACHE.mkdir(parents=True, exist_ok=True)
    home = tempfile.TemporaryDirectory(prefix="shoal-cache-")
    for entry in _USER_CACHE.iterdir():
        if entry.name != "shoal":
            Path(home.name, entry.name).symlink_to(entry)
    return home


def cached(name, build):
    """A folder that `build` fills once, even when several processes ask at the same time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder, done = CACHE / name, CACHE / f"{name}.done"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            folder.mkdir(exist_ok=True)
            build(folder)
            done.touch()
    return folder


def conda(*specs):
    """The prefix of an environment that holds these conda-forge packages."""

    async def install(prefix):
        import rattler

        packages = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(packages, prefix, show_progress=False)

    return cached(re.sub(r"[^\w.]+", "-", " ".join(specs)), lambda prefix: asyncio.run(install(prefix)))


def debian(*packages):
    """The root of those of these Debian packages that this release has. It installs nothing, so it needs no rights."""

    def unpack(folder):
        (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        apt = ["apt-get", "-qq", f"-oDir::State::lists={folder}/lists", f"-oDir::Cache={folder}"]
        subprocess.run([*apt, "update"], check=True)
        patterns = [f"?exact-name({package})" for package in packages]
        subprocess.run([*apt, "download", *patterns], cwd=folder, check=True)
        for archive in folder.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", archive, folder], check=True)

    return cached("-".join(["debian", *packages]), unpack)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
