"""Who is in the consumer group.

librdkafka 2.16 aborts its process if the coordinator answers this request late, or drops the connection
(https://github.com/confluentinc/librdkafka/issues/4605). So a process of its own asks.
"""

from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, Source, sources_of


class Member(NamedTuple):
    instance: str | None
    host: str
    client_id: str
    partitions: list[Source]


def group_members(clients: Clients, seconds: float) -> list[Member]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(_describe, clients.settings, seconds).result()
        except BrokenExecutor:
            raise ShoalError(f"Cannot read the group {clients.group}: its coordinator failed.") from None


def _describe(settings: Settings, seconds: float) -> list[Member]:
    clients = Clients(settings)
    (described,) = clients.admin.describe_consumer_groups([clients.group], request_timeout=seconds).values()
    if error := described.exception():
        raise ShoalError(f"Cannot read the group {clients.group}: {error.args[0].str()}")
    return [
        Member(it.group_instance_id, it.host, it.client_id, sources_of(it.assignment.topic_partitions))
        for it in described.result().members
    ]
