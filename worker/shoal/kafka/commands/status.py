"""What Kafka alone tells of a deployment: its group, the marks beside its offsets, and its outputs' ends."""

import time
from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec
from confluent_kafka import KafkaException, Message, TopicPartition

from shoal.errors import ShoalError
from shoal.formats.status import RecentScores, ReplicaStatus
from shoal.kafka.clients import TIMEOUT, Clients, Source, closed_in_time
from shoal.kafka.commands.control import Deployment
from shoal.kafka.commands.members import Member, group_members
from shoal.kafka.dead_letters import dead_letter_in
from shoal.kafka.decoding import headers_of
from shoal.kafka.sample import OffsetRange, group_commits, newest_records, offset_ranges, read
from shoal.kafka.storage.marks import mark_of, status_in
from shoal.kafka.topics import partition_counts
from shoal.records.outputs.alerts import AlertId
from shoal.replica.answering import as_deployed

RECENT_MS = 3_600_000
TAIL = 200
"""About so many of the newest alerts and dead letters are read."""


def status_of(clients: Clients) -> dict[str, Any]:
    """Plain values, for JSON. Times are in epoch milliseconds."""
    model, settings = Deployment(clients).model(), clients.settings
    if model.answering is not None:
        settings = as_deployed(settings, model.answering)
    members = group_members(clients, TIMEOUT)
    assigned = {source for member in members for source in member.partitions}
    # The workers know their topics, even if these settings do not.
    topics = {topic for topic, _ in assigned} or {*settings.input_topics}
    topics |= {served := settings.topic("served")} & partition_counts(clients).keys()
    held = {topic: offset_ranges(clients, topic, TIMEOUT) for topic in sorted(topics)}
    try:
        with closed_in_time(clients.observer()) as observer:
            commits = group_commits(observer, ((topic, it) for topic in held for it in held[topic]), TIMEOUT)
    except KafkaException as error:
        raise ShoalError(f"Cannot read the group {clients.group}: {error.args[0].str()}") from None
    if not settings.serve.enabled:  # A topic of that name is the deployment's once a worker has taken it up.
        commits = [commit for commit in commits if commit.topic != served or commit.offset >= 0]
    statuses = {(it.topic, it.partition): status for it in commits if (status := status_in(it))}
    replicas = [_replica(member, statuses) for member in members]
    live = [status for source, status in statuses.items() if source in assigned]
    unread: list[str] = []
    return {
        "name": settings.name,
        "time": (now := time.time_ns() // 10**6),
        "replicas": sorted(replicas, key=lambda replica: replica["instance"]),
        "partitions": sum(commit.topic != served for commit in commits),
        "lag": _lag(clients, commits, held, now),
        "rates": {
            name: sum(status.rates.get(name, 0) for status in live) for it in live for name in it.rates
        },
        "last_event": max((status.last_event for status in statuses.values()), default=0) or None,
        "last_label": max((status.last_label for status in statuses.values()), default=0) or None,
        "waiting_events": sum(mark.waiting for mark in map(mark_of, commits) if mark),
        "quality": RecentScores.total(status.scores for status in statuses.values()).means(model.target),
        "model": {"target": model.target, "epoch": model.epoch, "lessons": model.predictor.lessons},
        "paused": model.paused,
        "alerts": list(filter(None, map(_alert, _recent(clients, "alerts", now, unread)))),
        "dead_letters": Counter(
            it.reason for it in map(dead_letter_in, _recent(clients, "dead_letters", now, unread)) if it
        ),
        "changes": [msgspec.structs.asdict(change) for change in model.changes],
        "notes": unread,
    }


def _replica(member: Member, statuses: dict[Source, ReplicaStatus]) -> dict[str, Any]:
    own = (statuses[each] for each in member.partitions if each in statuses)
    status = max(own, key=lambda status: status.time, default=ReplicaStatus(member.instance or member.host))
    return {
        "instance": status.instance,
        "partitions": len(member.partitions),
        "last_commit": status.time or None,
    }


def _lag(
    clients: Clients, commits: list[TopicPartition], held: dict[str, dict[int, OffsetRange]], now: int
) -> dict[str, float]:
    """Its seconds are the age of the oldest record that waits."""
    records, oldest = 0, now
    for topic, ends in held.items():
        starts = {
            it.partition: max(it.offset, ends[it.partition].start) for it in commits if it.topic == topic
        }
        records += sum(max(0, ends[number].end - start) for number, start in starts.items())
        heads = {
            number: OffsetRange(start, min(ends[number].end, start + 3)) for number, start in starts.items()
        }
        times = (message.timestamp()[1] for message in read(clients, topic, heads, TIMEOUT))
        oldest = min([oldest, *(each for each in times if each > 0)])
    return {"records": records, "seconds": (now - oldest) / 1000}


def _recent(clients: Clients, role: str, now: int, unread: list[str]) -> list[Message]:
    """Several deployments may share an output."""
    topic, own = clients.settings.topic(role), ("shoal.deployment", clients.settings.name.encode())
    try:
        newest = newest_records(clients, topic, TAIL, TIMEOUT)
    except ShoalError as error:  # A worker's own rights do not cover its dead letters.
        unread.append(str(error))
        return []
    return [each for each in newest if now - each.timestamp()[1] < RECENT_MS and own in headers_of(each)]


def _alert(message: Message) -> dict[str, Any] | None:
    if not (name := AlertId.parse((message.key() or b"").decode(errors="replace"))):
        return None
    text = None
    with suppress(ValueError, LookupError, TypeError):  # In Avro, only the key is read.
        text = msgspec.json.decode(message.value() or b"")["message"]
    return {"kind": name.kind, "time": name.time, "message": text}
