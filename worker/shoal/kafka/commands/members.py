"""Who is in the consumer group.

librdkafka 2.16 aborts its process if the coordinator answers this request late, or drops the connection
(https://github.com/confluentinc/librdkafka/issues/4605). So a process of its own asks.
"""

import pickle
import subprocess
import sys
from typing import NamedTuple

import msgspec

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, Source, sources_of


class Member(NamedTuple):
    instance: str | None
    host: str
    client_id: str
    partitions: list[Source]


def group_members(clients: Clients, seconds: float) -> list[Member]:
    """The settings hold secrets, so they go through a pipe. `-P` keeps the working folder's scripts out."""
    command, question = [sys.executable, "-P", "-m", __name__], pickle.dumps((clients.settings, seconds))
    done = subprocess.run(command, input=question, capture_output=True, check=False)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_line if done.returncode == 1 else "its coordinator failed."
        raise ShoalError(f"Cannot read the group {clients.group}: {cause}")
    return msgspec.json.decode(done.stdout, type=list[Member])


def _describe(settings: Settings, seconds: float) -> list[Member]:
    clients = Clients(settings)
    (described,) = clients.admin.describe_consumer_groups([clients.group], request_timeout=seconds).values()
    if error := described.exception():
        sys.exit(error.args[0].str())
    return [
        Member(it.group_instance_id, it.host, it.client_id, sources_of(it.assignment.topic_partitions))
        for it in described.result().members
    ]


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_describe(*pickle.load(sys.stdin.buffer))))
