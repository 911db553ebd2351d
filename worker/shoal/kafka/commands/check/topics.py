"""Whether each topic exists or can be created, allows what the worker does, and is configured safely."""

from collections.abc import Iterator

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, NewTopic, TopicDescription

from shoal.config import OUTPUTS
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.check.rights import grant, needed_operations
from shoal.kafka.commands.check.verdicts import SECONDS, Verdicts, failure, note, passed, suggestion
from shoal.kafka.topics import INTERNAL, check_configuration, partition_counts


def check_topics(clients: Clients) -> Verdicts:
    settings, counts = clients.settings, partition_counts(clients)
    roles = {settings.topic(role): role for role in (*settings.input_roles, *OUTPUTS, *INTERNAL)}
    described = clients.admin.describe_topics(
        TopicCollection(list(roles)), include_authorized_operations=True, request_timeout=SECONDS
    )
    problems: list[str] = []
    absent = []
    for topic, role in roles.items():
        try:
            problems += _existing(clients, role, described[topic].result(), counts)
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                absent.append(topic)
                problems += _absent(clients, role, counts)
            else:
                problems.append(_hidden(clients, role, exception.args[0]))
    yield from (failure("topics", problem) for problem in problems)
    if not problems and len(absent) < len(roles):
        yield passed("topics", f"{len(roles) - len(absent)} exist, with the rights and settings needed.")
    if not problems and absent:
        yield note("topics", f"The worker will create {len(absent)}. Their rights can be checked after that.")


def _hidden(clients: Clients, role: str, error: KafkaError) -> str:
    topic = clients.settings.topic(role)
    if error.code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
        return f"Cannot describe {topic}: {error.str()}"
    fix = grant(needed_operations(clients.settings, role), f"--topic {topic}")
    return f"This client has no right to {topic}. {fix}"


def _existing(clients: Clients, role: str, found: TopicDescription, counts: dict[str, int]) -> Iterator[str]:
    settings, allowed = clients.settings, found.authorized_operations
    needed = needed_operations(settings, role)
    wanted = counts.get(settings.topic("events"), 0)
    if role == "state" and len(found.partitions) < wanted:
        if settings.topics.manage:
            needed.append(AclOperation.ALTER)
        else:
            yield f"{found.name} needs {wanted} partitions, like the events. Add the missing ones."
    # Brokers that do not tell a client's rights leave the list out.
    if allowed and (lacking := [operation for operation in needed if operation not in allowed]):
        yield f"This client lacks a right to {found.name}. {grant(lacking, f'--topic {found.name}')}"
    if role not in settings.input_roles and AclOperation.DESCRIBE_CONFIGS in (allowed or needed):
        try:
            check_configuration(clients, role)
        except ShoalError as error:
            yield str(error)


def _absent(clients: Clients, role: str, counts: dict[str, int]) -> Iterator[str]:
    settings, topic = clients.settings, clients.settings.topic(role)
    if role in settings.input_roles and not (settings.topics.manage and settings.topics.input_partitions):
        others = [name for name in counts if not name.startswith(f"{settings.name}.")]
        yield f"The input topic {topic} does not exist. Create it, or set topics.{role}.{suggestion(topic, others)}"
    elif not settings.topics.manage:
        yield f"The topic {topic} does not exist. Create it, or set topics.manage=true."
    else:
        trial = NewTopic(topic, 1, settings.topics.replication)
        try:
            clients.admin.create_topics([trial], validate_only=True, request_timeout=SECONDS)[topic].result()
        except KafkaException as exception:
            denied = exception.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            fix = grant([AclOperation.CREATE], f"--topic {topic}") if denied else "See to topics.replication."
            yield f"The worker could not create {topic}: {exception.args[0].str().rstrip('.')}. {fix}"
