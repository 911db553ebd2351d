"""`shoal check`: one file for each thing that is checked. Nothing here writes to Kafka or joins the group."""

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.check import outputs, rights, start
from shoal.kafka.commands.check.connection import check_brokers, check_registry
from shoal.kafka.commands.check.learning import check_learning
from shoal.kafka.commands.check.records import check_records
from shoal.kafka.commands.check.topics import check_topics
from shoal.kafka.commands.check.verdicts import Finding, Found, Verdicts, failure
from shoal.records.types import Event
from shoal.replica.model import Model


def run_checks(clients: Clients) -> Verdicts:
    settings = clients.settings
    yield from _guarded("plugins", start.check_plugins(settings))
    yield from _guarded("metrics", start.check_metrics_address(settings))
    if (yield from _passes("registry", check_registry(settings))):
        yield from _guarded("registry", outputs.check_output_schemas(settings))
    if not (yield from _passes("brokers", check_brokers(clients))):
        return
    reachable = [
        (yield from _passes("topics", check_topics(clients))),
        (yield from _passes("group", rights.check_group(clients))),
    ]
    yield from _guarded("commits", rights.check_transactions(clients))
    model = None
    if all(reachable):  # Otherwise a restore would wait for ever.
        model = yield from _guarded("model", start.check_model(clients))
        yield from _guarded("state", start.check_state(clients))
    yield from _guarded("outputs", outputs.check_other_writers(clients))
    read: list[Event] = []
    for role in settings.input_roles:
        read += (yield from _guarded(role, check_records(clients, role))) or []
    yield from _guarded("learning", check_learning(settings, model or Model.of(settings), read))


def _guarded(subject: str, check: Finding[Found]) -> Finding[Found | None]:
    """One check's failure does not hide what the others find."""
    try:
        return (yield from check)
    except ShoalError as error:
        yield failure(subject, str(error))
        return None


def _passes(subject: str, check: Verdicts) -> Finding[bool]:
    yield from (verdicts := list(_guarded(subject, check)))
    return all(verdict.level != "FAIL" for verdict in verdicts)
