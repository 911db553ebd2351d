"""Creates the topics that the worker writes, and checks that none can lose state."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

import structlog
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic, ResourceType

from shoal.config import OUTPUTS, Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import TIMEOUT, Clients, UnreachableError

log = structlog.get_logger()

RECORD_BYTES = 1_000_000
"""Every topic that Shoal writes must take records of this size."""

# Shoal trims these itself, once it knows that the records are no longer needed.
_TRIMMED = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
INTERNAL = {
    "lessons": _TRIMMED,
    "state": _TRIMMED,
    "strays": _TRIMMED,
    "aggregates": _TRIMMED,
    "snapshots": {"cleanup.policy": "compact"},
    "served": {"cleanup.policy": "delete"},
}
PAIRED_WITH_EVENTS = ("state", "served")
_LIKE_EVENTS = ("predictions", "forecasts", *PAIRED_WITH_EVENTS)
# Disk space is freed a segment at a time. Nothing else depends on these, and hosted brokers may forbid them.
_SHORT_SEGMENTS = {"segment.bytes": str(64 << 20), "segment.ms": "3600000"}
_UNANSWERED = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError.REQUEST_TIMED_OUT)


def partition_counts(clients: Clients) -> dict[str, int]:
    """Of every topic that this client may see."""
    try:
        topics = clients.admin.list_topics(timeout=TIMEOUT).topics
    except KafkaException as error:
        raise clients.unreachable(error) from None
    return {name: len(topic.partitions) for name, topic in topics.items() if topic.partitions}


def prepare(clients: Clients, stopping: Callable[[], bool]) -> list[tuple[str, int]]:
    """Make the topics ready for a worker, and return every input partition."""
    settings = clients.settings
    if settings.topics.manage and (count := settings.topics.input_partitions):
        create_missing(clients, dict.fromkeys(settings.input_roles, count))
    advice = {settings.topic(role): _input_advice(settings, role) for role in settings.input_roles}
    counts = _wait_for(clients, advice, "input topic", stopping)
    partitions = counts[settings.topic("events")]
    wanted = own_partitions(settings, partitions)
    if settings.topics.manage:
        create_missing(clients, wanted)
        for topic in (settings.topic(role) for role in PAIRED_WITH_EVENTS if role in wanted):
            _grow(clients, topic, counts.get(topic, partitions), partitions)
        inputs = {topic: counts[topic] for topic in settings.input_topics}
        internal = {settings.topic(role): wanted[role] for role in settings.internal_roles}
        counts = _wait_until_visible(clients, internal) | inputs
        for role in wanted:
            check_configuration(clients, role)
    _check_partitions(clients, counts, wanted)
    sources = map(settings.topic, settings.source_roles)
    return [(topic, number) for topic in sources for number in range(counts[topic])]


def wait_for_logs(clients: Clients, stopping: Callable[[], bool]) -> None:
    logs = [clients.settings.topic(role) for role in ("lessons", "snapshots")]
    advice = "Start the worker, and give this process its name."
    _wait_for(clients, dict.fromkeys(logs, advice), "topic", stopping)


def wait_for_served(clients: Clients, stopping: Callable[[], bool]) -> None:
    """Without `serve.enabled` no worker makes the served topic, so this does."""
    settings, counts = clients.settings, partition_counts(clients)
    if settings.topics.manage and not settings.serve.enabled and settings.topic("events") in counts:
        create_missing(clients, {"served": counts[settings.topic("events")]})
    advice = "Start the worker with serve.enabled=true, or create it with as many partitions as the events."
    _wait_for(clients, {settings.topic("served"): advice}, "topic", stopping)


def own_partitions(settings: Settings, of_events: int) -> dict[str, int]:
    """How many partitions each topic that the worker writes is given, by role."""
    return {role: of_events if role in _LIKE_EVENTS else 1 for role in (*OUTPUTS, *settings.internal_roles)}


def new_topic(clients: Clients, role: str, partitions: int) -> NewTopic:
    """As the worker asks for it: with short segments, if the brokers allow those."""
    settings = clients.settings
    described = partial(NewTopic, settings.topic(role), partitions, settings.topics.replication)
    needed = {"max.message.bytes": "1048588"} | INTERNAL.get(role, {})
    if role in INTERNAL and not objection(clients, preferred := described(config=needed | _SHORT_SEGMENTS)):
        return preferred
    return described(config=needed)


def objection(clients: Clients, topic: NewTopic) -> KafkaError | None:
    """Why the brokers would not create this topic. Nothing is created."""
    (trial,) = clients.admin.create_topics([topic], validate_only=True, request_timeout=TIMEOUT).values()
    error = trial.exception()
    return error.args[0] if error else None


def create_missing(clients: Clients, partitions: Mapping[str, int]) -> None:
    """Takes the number of partitions for each role."""
    settings, counts = clients.settings, partition_counts(clients)
    missing = [
        new_topic(clients, role, count)
        for role, count in partitions.items()
        if settings.topic(role) not in counts
    ]
    if missing:
        for topic, created in clients.admin.create_topics(missing, request_timeout=3 * TIMEOUT).items():
            if _succeeds(created, KafkaError.TOPIC_ALREADY_EXISTS, f"create the topic {topic}"):
                log.info("created a topic", topic=topic)
        _wait_until_visible(clients, {new.topic: 1 for new in missing})


def configuration(clients: Clients, topic: str) -> dict[str, str]:
    (described,) = clients.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    _succeeds(described, None, f"read the configuration of {topic}")
    return {name: entry.value for name, entry in described.result().items()}


def check_configuration(clients: Clients, role: str) -> None:
    topic = clients.settings.topic(role)
    actual = configuration(clients, topic)
    fixes = [
        f"{name}={value}"
        for name, value in INTERNAL.get(role, {}).items()
        if actual.get(name, value) != value
    ]
    if int(actual.get("max.message.bytes", RECORD_BYTES)) < RECORD_BYTES:
        fixes.append(f"max.message.bytes={RECORD_BYTES}")
    if fixes:
        raise ShoalError(
            f"The topic {topic} is configured so that it could lose or refuse records. Fix it with: "
            f"kafka-configs.sh --alter --topic {topic} --add-config {','.join(fixes)}"
        )


def trim(clients: Clients, role: str, partition: int, offset: int) -> None:
    """Delete the records before an offset, in the background. A failure costs only disk space."""
    if not clients.settings.topics.manage or offset <= 0:
        return
    topic = clients.settings.topic(role)

    def report(deleted: Future[Any]) -> None:
        if error := deleted.exception():
            log.warning("could not trim a topic", topic=topic, partition=partition, error=str(error))

    for deleted in clients.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
        deleted.add_done_callback(report)


def _input_advice(settings: Settings, role: str) -> str:
    if getattr(settings.input, role).envelope:
        return f"Debezium makes it with the table's first row. Insert one, or set `topics.{role}`."
    if role == "labels":
        return "Create it, or correct `topics.labels`."
    return "Create it (`shoal send` does), or set `name` or `topics.events`."


def _wait_for(
    clients: Clients, advice: Mapping[str, str], kind: str, stopping: Callable[[], bool]
) -> dict[str, int]:
    """`advice` has each topic that is awaited, with what to do if it stays away."""
    deadline, warned = time.monotonic() + clients.settings.topics.wait, False
    while True:
        counts = partition_counts(clients)
        missing = [topic for topic in advice if topic not in counts]
        if not missing:
            return counts
        problem = (
            f"The {kind} {missing[0]} does not exist, or this client may not see it. {advice[missing[0]]}"
        )
        if stopping():
            raise InterruptedError
        if time.monotonic() > deadline:
            raise ShoalError(problem)
        if not warned:
            log.warning(f"waiting for the {kind}", problem=problem, seconds=clients.settings.topics.wait)
        warned = True
        time.sleep(0.2)


def _wait_until_visible(clients: Clients, wanted: Mapping[str, int]) -> dict[str, int]:
    """The controller confirms a change before every broker knows of it."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        counts = partition_counts(clients)
        visible = all(counts.get(topic, 0) >= count for topic, count in wanted.items())
        if visible or time.monotonic() > deadline:
            return counts
        time.sleep(0.05)


def _grow(clients: Clients, topic: str, partitions: int, wanted: int) -> None:
    if partitions < wanted:
        (grown,) = clients.admin.create_partitions([NewPartitions(topic, wanted)]).values()
        _succeeds(grown, KafkaError.INVALID_PARTITIONS, f"add partitions to {topic}")
        log.warning(
            "the input has new partitions; an entity whose key moved starts a new history", count=wanted
        )


def _check_partitions(clients: Clients, counts: Mapping[str, int], wanted: Mapping[str, int]) -> None:
    for role, count in wanted.items():
        topic = clients.settings.topic(role)
        if topic not in counts:
            raise ShoalError(
                f"The topic {topic} does not exist, or this client may not see it. `shoal check` tells which."
            )
        if role == "served" and counts[topic] > count:
            raise ShoalError(f"The topic {topic} must have no more partitions than the events' {count}.")
        if role in PAIRED_WITH_EVENTS and counts[topic] < count:
            raise ShoalError(
                f"The topic {topic} needs {count} partitions, like the events. Add the missing ones."
            )


def _succeeds(request: Future[Any], harmless: int | None, aim: str) -> bool:
    """False if it failed with the harmless code, which means that another replica was quicker."""
    try:
        request.result()
    except KafkaException as error:
        if error.args[0].code() == harmless:
            return False
        if error.args[0].code() in _UNANSWERED:
            raise UnreachableError(f"Cannot reach Kafka to {aim}: {error.args[0].str()}.") from None
        raise ShoalError(
            f"Cannot {aim}: {error.args[0].str()}. If Shoal may not manage topics, set topics.manage=false."
        ) from None
    return True
