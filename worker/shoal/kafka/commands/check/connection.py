"""Whether the brokers and the schema registry are there."""

import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ClusterMetadata

from shoal.config import Settings
from shoal.kafka.advice import advice
from shoal.kafka.clients import Clients
from shoal.kafka.commands.check.verdicts import SECONDS, Verdicts, failure, passed, warning
from shoal.kafka.registry import RegistryError, SchemaRegistry

# Waiting cannot mend these.
_FINAL = (KafkaError._AUTHENTICATION, KafkaError._SSL)
_REGISTRY_ADVICE = {
    401: "Correct registry.basic.auth.user.info, or the registry.bearer.auth properties.",
    403: "Give this user the right to read schemas.",
    404: "registry.url must be the root of Confluent's API, which Apicurio has at /apis/ccompat/v7.",
}


def check_brokers(clients: Clients) -> Verdicts:
    cluster, settings = _metadata(clients), clients.settings
    advertised = [f"{broker.host}:{broker.port}" for broker in cluster.brokers.values()]
    try:
        # The first answer came from the bootstrap address. This one needs an address that the brokers gave.
        clients.admin.describe_cluster(request_timeout=SECONDS).result()
    except KafkaException as error:
        clients.admin.poll(0)
        cause = clients.last_error or error.args[0]
        where = f"{settings.brokers} answers, but sends clients on to {', '.join(advertised)}"
        yield failure("brokers", f"{where}: {cause.str()}. {advice(cause)}")
        return
    yield passed("brokers", f"Connected to {', '.join(advertised)}.")
    properties = {name: value.get_secret_value().upper() for name, value in settings.kafka.items()}
    mechanism = properties.get("sasl.mechanism") or properties.get("sasl.mechanisms")
    if properties.get("security.protocol") == "SASL_PLAINTEXT" and mechanism == "PLAIN":
        yield warning("brokers", "The password travels unencrypted. Prefer kafka.security.protocol=SASL_SSL.")


def _metadata(clients: Clients) -> ClusterMetadata:
    deadline = time.monotonic() + SECONDS
    while True:
        try:
            return clients.admin.list_topics(timeout=1)
        except KafkaException as error:
            unreachable = clients.unreachable(error)
            if time.monotonic() > deadline or (clients.last_error and clients.last_error.code() in _FINAL):
                raise unreachable from None


def check_registry(settings: Settings) -> Verdicts:
    registry = SchemaRegistry(settings)
    if registry.address:
        try:
            registry.ping()
        except RegistryError as error:
            fix = _REGISTRY_ADVICE.get(error.status or 0, "See to registry.url and registry.ssl.ca.location.")
            yield failure("registry", f"{error}. {fix}")
        else:
            yield passed("registry", f"Connected to {registry.address}.")
