"""The settings that say how users' records are read and written."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shoal.config.section import Section
from shoal.learners.settings import FeatureTypes

KEY_PATH = "$key"
ROLES = ("id", "label", "entity", "period", "time")
REGISTRY_FORMATS = ("avro", "protobuf", "json-schema")

RecordFormat = Literal["json", "msgpack", "avro", "protobuf", "json-schema"]
FieldPath = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


def split_patterns(*texts: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in ",".join(texts).split(",") if name.strip())


def _listed(value: object) -> object:
    if isinstance(value, list):  # YAML reads a column named 2024 as a number.
        return [str(name) if isinstance(name, int) else name for name in value]
    return split_patterns(value) if isinstance(value, str) else value


Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]


class FeatureLists(Section):
    """A pattern is a feature's name, and covers all that is nested under it. `*` stands for any text."""

    include: Patterns = ()
    """Only these are features. By default all are."""
    exclude: Patterns = ()
    """These are not features, even if they are included."""
    categories: Patterns = ()
    """These are categories, even where they hold numbers: postcodes, merchant codes, card numbers."""
    numbers: Patterns = ()
    """These are quantities and never codes. Text in them that spells no number is missing."""
    text: Patterns = ()
    """These are free text, and are read word by word."""

    @property
    def types(self) -> FeatureTypes:
        return FeatureTypes(self.categories, self.numbers, self.text)

    @model_validator(mode="after")
    def _check_types(self) -> Self:
        _ = self.types
        return self


class TopicMapping(Section):
    """A path is a field's dotted name, `$key`, or `$key.NAME`. Without any, the records have Shoal's own shape."""

    format: RecordFormat | None = None
    """By default JSON for the events, and the events' format for the labels. The last three need `registry.url`."""
    key_format: RecordFormat | Literal["text", "integer"] | None = None
    """By default text for `$key`, and the value's format for `$key.NAME`. An integer is big-endian, as Java's."""
    id: FieldPath | None = None
    """The path of what joins a label to its event."""
    label: FieldPath | None = None
    """The path of the class to learn."""
    constant_label: bool | int | Annotated[str, Field(min_length=1)] | None = None
    """The label of every record, as on a topic of chargebacks."""
    entity: FieldPath | None = None
    """The path of whom or what the event is about."""
    period: FieldPath | None = None
    """The path of the period's number."""
    time: FieldPath | None = None
    """The path of the event's time. By default it is the record's timestamp."""
    time_unit: Literal["s", "ms", "us", "ns"] = "ms"
    """The unit of a time that is a bare number. Leave it for a schema's own timestamps and dates."""
    features: FieldPath | None = None
    """The path of the object that holds the features. By default they are all the fields that are not mapped."""

    @property
    def paths(self) -> dict[str, str]:
        """By role, for the roles that are mapped."""
        return {role: path for role in ROLES if (path := getattr(self, role))}

    @property
    def is_mapped(self) -> bool:
        return bool(self.paths or self.features or self.constant_label is not None)

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if self.label and self.constant_label is not None:
            raise ValueError("give label or constant_label, not both")
        return self


class Input(Section):
    events: TopicMapping = TopicMapping()
    labels: TopicMapping = TopicMapping()
    stop_when_refused: bool = True
    """Stop taking input while nearly every record is refused, rather than dead-letter the whole topic."""

    def format_of(self, role: str) -> RecordFormat:
        return (self.labels.format if role == "labels" else None) or self.events.format or "json"

    @model_validator(mode="after")
    def _check_join(self) -> Self:
        labels = self.labels
        if labels.is_mapped and not (labels.id and (labels.label or labels.constant_label is not None)):
            raise ValueError("input.labels needs an id, and a label or a constant_label")
        return self


class Output(Section):
    format: Literal["json", "msgpack", "avro"] = "json"
    """Of predictions, forecasts and alerts. Avro's schemas are registered as `TOPIC-value`."""
