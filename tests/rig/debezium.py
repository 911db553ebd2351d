"""PostgreSQL from conda-forge, and Debezium's connector in Kafka Connect from Maven Central, on loopback."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from tests.rig.deployment import eventually
from tests.rig.kafka import SHORT_LIVED, jars, java_home
from tests.rig.tools import conda, free_port

POM = Path(__file__).with_name("debezium.pom.xml")


@contextlib.contextmanager
def _running(command, log, stop):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield
        except BaseException:
            print(f"--- {log.name}\n{log.read_text()[-6000:]}")
            raise
        finally:
            process.send_signal(stop)


class Postgres:
    def __init__(self, folder):
        self.port, self._folder, self._programs = free_port(), folder, conda("postgresql=17") / "bin"

    @contextlib.contextmanager
    def running(self):
        # PostgreSQL refuses to run as root, and no other user can reach root's cache folder.
        as_user = ["unshare", "--user", "--map-user=nobody"] if os.geteuid() == 0 else []
        data = ["-D", self._folder / "database"]
        setup = [
            *as_user,
            self._programs / "initdb",
            *data,
            "--username=postgres",
            "--auth=trust",
            "--no-sync",
        ]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL)
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-c", "wal_level=logical"]
        with _running(
            [*as_user, self._programs / "postgres", *data, *options],
            self._folder / "postgres.log",
            signal.SIGQUIT,
        ):
            eventually(
                lambda: subprocess.run([self._programs / "pg_isready", "-q", *self._login]).returncode == 0
            )
            yield self

    def run(self, statements):
        command = [self._programs / "psql", *self._login, "--quiet", "--set=ON_ERROR_STOP=1"]
        subprocess.run(command, input=statements, text=True, check=True)

    @property
    def _login(self):
        return ["--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]


def connect(folder, brokers, connectors):
    """A standalone worker. Each connector is the text of its properties."""
    worker = f"""
        bootstrap.servers={brokers}
        listeners=http://127.0.0.1:{free_port()}
        offset.storage.file.filename={folder}/offsets
        plugin.discovery=service_load
        key.converter=org.apache.kafka.connect.json.JsonConverter
        value.converter=org.apache.kafka.connect.json.JsonConverter
    """
    files = [folder / f"{number}.properties" for number in range(len(connectors) + 1)]
    for file, text in zip(files, [worker, *connectors], strict=True):
        file.write_text(text)
    java = [
        java_home() / "bin" / "java",
        "-Xmx1g",
        *SHORT_LIVED,
        "-Dlog4j2.level=WARN",
        "-cp",
        f"{jars(POM)}/*",
    ]
    return _running(
        [*java, "org.apache.kafka.connect.cli.ConnectStandalone", *files],
        folder / "connect.log",
        signal.SIGKILL,
    )
