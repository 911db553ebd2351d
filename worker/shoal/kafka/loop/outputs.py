"""How predictions, forecasts and alerts become bytes."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import msgspec
import structlog

from shoal.config import Settings
from shoal.kafka.reader import Heartbeat
from shoal.kafka.registry import RegistryError, SchemaRegistry
from shoal.records.outputs.alerts import Alert
from shoal.records.types import Forecast, Prediction

log = structlog.get_logger()

Encoder = Callable[[Iterable[msgspec.Struct]], Iterable[bytes]]

_SCHEMALESS = {"json": msgspec.json.Encoder().encode, "msgpack": msgspec.msgpack.Encoder().encode}
_RETRY_SECONDS = 2.0


class Encoders(NamedTuple):
    predictions: Encoder
    forecasts: Encoder
    alerts: Encoder
    are_json: bool = False


def output_encoders(settings: Settings, heartbeat: Heartbeat) -> Encoders:
    """For Avro, this waits until the registry has taken the schemas."""
    if encode := _SCHEMALESS.get(settings.output.format):
        each = partial(map, encode)
        return Encoders(each, each, each, settings.output.format == "json")
    registry = SchemaRegistry(settings)
    from shoal.records.formats.avro_output import AvroEncoder, avro_schema

    def encoder(role: str, kind: type[msgspec.Struct]) -> Encoder:
        while True:
            heartbeat()
            try:
                return AvroEncoder(
                    kind, registry.register(f"{settings.topic(role)}-value", avro_schema(kind))
                )
            except RegistryError as error:
                log.warning("waiting for the schema registry", error=str(error))
                time.sleep(_RETRY_SECONDS)

    return Encoders(
        encoder("predictions", Prediction), encoder("forecasts", Forecast), encoder("alerts", Alert)
    )
