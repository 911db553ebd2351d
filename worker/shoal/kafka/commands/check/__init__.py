"""`shoal check`: one file for each thing that is checked. Nothing here writes to Kafka or joins the group."""

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.check.connection import check_brokers, check_plugins, check_registry
from shoal.kafka.commands.check.records import check_records
from shoal.kafka.commands.check.rights import check_group, check_transactions
from shoal.kafka.commands.check.topics import check_topics
from shoal.kafka.commands.check.verdicts import Verdicts, failure


def run_checks(clients: Clients) -> Verdicts:
    settings = clients.settings
    yield from _guarded("plugins", check_plugins(settings))
    yield from _guarded("registry", check_registry(settings))
    yield from (connection := list(_guarded("brokers", check_brokers(clients))))
    if any(verdict.level == "FAIL" for verdict in connection):
        return
    yield from _guarded("topics", check_topics(clients))
    yield from _guarded("group", check_group(clients))
    yield from _guarded("commits", check_transactions(clients))
    for role in settings.input_roles:
        yield from _guarded(role, check_records(clients, role))


def _guarded(subject: str, verdicts: Verdicts) -> Verdicts:
    """One check's failure does not hide what the others find."""
    try:
        yield from verdicts
    except ShoalError as error:
        yield failure(subject, str(error))
