"""Encodes and produces what users read: predictions, forecasts and alerts."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import msgspec
import structlog

from shoal.config import Settings
from shoal.kafka.reader import Heartbeat
from shoal.kafka.registry import RegistryError, SchemaRegistry
from shoal.kafka.writer import Writer
from shoal.pipeline.batch import Outcome
from shoal.records.outputs.alerts import Alert
from shoal.records.types import Forecast, Prediction

log = structlog.get_logger()

Encoder = Callable[[Iterable[msgspec.Struct]], Iterable[bytes]]

_SCHEMALESS = {"json": msgspec.json.Encoder().encode, "msgpack": msgspec.msgpack.Encoder().encode}
_REGISTER_AGAIN_SECONDS = 2.0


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
        subject = f"{settings.topic(role)}-value"
        while True:
            heartbeat()
            try:
                return AvroEncoder(kind, registry.register(subject, avro_schema(kind)))
            except RegistryError as error:
                log.warning("waiting for the schema registry", error=str(error))
                time.sleep(_REGISTER_AGAIN_SECONDS)

    return Encoders(
        encoder("predictions", Prediction), encoder("forecasts", Forecast), encoder("alerts", Alert)
    )


class Outbox:
    def __init__(self, writer: Writer, encoders: Encoders) -> None:
        self._writer, self._encoders = writer, encoders

    def write_answers(self, outcome: Outcome) -> None:
        if len(outcome.answered):
            keys = map(outcome.batch.keys.__getitem__, outcome.answered.tolist())
            values = self._encoders.predictions(outcome.predictions(self._encoders.are_json))
            self._writer.write_all("predictions", values, keys)
        if outcome.forecasted and outcome.forecasted.keys:
            values = self._encoders.forecasts(outcome.forecasts(self._encoders.are_json))
            self._writer.write_all("forecasts", values, outcome.forecasted.keys)

    def write_alerts(self, alerts: list[Alert]) -> None:
        keys = (alert.id.encode() for alert in alerts)
        self._writer.write_all("alerts", self._encoders.alerts(alerts), keys)
