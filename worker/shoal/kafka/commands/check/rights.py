"""The least ACLs that a worker needs, and whether it has those on its group and its transactions."""

from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AclOperation

from shoal.config import OUTPUTS, Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, close, closed_in_time
from shoal.kafka.commands.check.verdicts import SECONDS, Verdicts, failure, passed
from shoal.kafka.commands.members import group_members
from shoal.kafka.sample import ask_coordinator
from shoal.kafka.secrets import revealed
from shoal.kafka.topics import INTERNAL

_NO_SUCH_PARTITION = 2**31 - 1
_TRIMMED_ROLES = ("lessons", "state", "strays", "aggregates", "served")


def needed_operations(settings: Settings, role: str) -> list[AclOperation]:
    """The rights that a worker needs on this role's topic, once that exists."""
    own, manage = role in (*OUTPUTS, *INTERNAL), settings.topics.manage
    needs = {
        AclOperation.READ: role not in OUTPUTS or role == "alerts",
        AclOperation.WRITE: own and role != "served",
        AclOperation.DESCRIBE_CONFIGS: own and manage,
        AclOperation.DELETE: role in _TRIMMED_ROLES and manage,
    }
    return [operation for operation, needed in needs.items() if needed]


def grant(operations: list[AclOperation], resource: str) -> str:
    flags = " ".join(f"--operation {each.name.title().replace('_', '')}" for each in operations)
    return f"Grant it with: kafka-acls.sh --add --allow-principal User:NAME {flags} {resource}"


def _group_error(clients: Clients) -> KafkaError | None:
    """A commit for a partition that cannot exist changes nothing, and is checked for the right first."""
    nowhere = [TopicPartition(clients.settings.topic("events"), _NO_SUCH_PARTITION, 0)]
    with closed_in_time(clients.reader()) as consumer:
        try:
            # This comes first because it has a time-out, unlike the commit.
            ask_coordinator(consumer, lambda: consumer.committed(nowhere, 1), 2 * SECONDS)
            ask_coordinator(consumer, lambda: consumer.commit(offsets=nowhere, asynchronous=False), SECONDS)
        except KafkaException as exception:
            error: KafkaError = exception.args[0]
            return error
    return None


def check_group(clients: Clients) -> Verdicts:
    # Some properties clash only with a member's own. Without a subscription it does not join.
    close(clients.member("check"))
    error = _group_error(clients)
    code = error.code() if error else None
    if code == KafkaError.GROUP_AUTHORIZATION_FAILED:
        fix = grant([AclOperation.READ], f"--group {clients.group}")
        yield failure("group", f"This client may not use the consumer group {clients.group}. {fix}")
    elif error is None or code in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED):
        yield from _check_members(clients)
    else:
        yield failure(
            "group",
            f"The group {clients.group} has no coordinator: {error.str()}. "
            "On fewer than three brokers, lower their offsets.topic.replication.factor.",
        )


def _check_members(clients: Clients) -> Verdicts:
    """A worker is a static member, or under the newer protocol known by its client id."""
    own = revealed(clients.settings.kafka).get("client.id", clients.settings.name)
    members = []
    with suppress(ShoalError):
        members = group_members(clients, SECONDS)
    if other := next((each for each in members if not each.instance and each.client_id != own), None):
        fix = "Set `group` to a name of Shoal's own"
        yield failure("group", f"Another program, {other.client_id}, uses the group {clients.group}. {fix}.")
    else:
        yield passed("group", f"May use the consumer group {clients.group}.")


def check_transactions(clients: Clients) -> Verdicts:
    """Try to start transactions. It uses an id of its own, since a worker's would fence that worker."""
    prefix = f"{clients.group}."
    try:
        clients.producer("check").init_transactions(2 * SECONDS)
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            fix = grant([AclOperation.WRITE], f"--transactional-id {prefix} --resource-pattern-type prefixed")
            yield failure("commits", f"This client may not use the transactional ids {prefix}*. {fix}")
        elif error.code() == KafkaError._UNSUPPORTED_FEATURE:
            yield failure("commits", f"These brokers have no transactions, which Shoal needs: {error.str()}.")
        else:
            yield failure(
                "commits",
                f"The brokers start no transaction: {error.str()}. On fewer than three brokers, lower their "
                "transaction.state.log.replication.factor and transaction.state.log.min.isr.",
            )
    else:
        yield passed("commits", f"May use the transactional ids {prefix}*.")
