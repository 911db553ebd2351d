"""The tables that end the manual's pages on metrics and settings."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import ByteSize

from shoal.config import Settings
from shoal.config.described import settings_schema
from shoal.config.section import duration_text
from shoal.telemetry.declare import Declaration
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.serve import ServeMetrics


def metrics_page(page: str) -> str:
    rows = sorted(map(_metric_row, Metrics().registry.declarations + ServeMetrics().registry.declarations))
    return _with_table(page, ["Metric and labels", "Type", "Meaning"], rows)


def settings_page(page: str) -> str:
    schema, defaults = settings_schema(), Settings()
    return _with_table(
        page, ["Setting", "Default", "Meaning"], _setting_rows(schema, defaults, schema["$defs"])
    )


def _with_table(page: str, columns: list[str], rows: Iterable[list[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |\n" for cells in (columns, *rows))
    return "".join([page.partition(head)[0], head, "|---" * len(columns), "|\n", *body])


def _metric_row(metric: Declaration) -> list[str]:
    labels = "{" + ",".join(metric.labels) + "}" if metric.labels else ""
    kind = metric.kind if metric.across == "sum" else f"{metric.kind}, {metric.across}"
    values = [f"`{label}`: {', '.join(values)}." for label, values in metric.labels.items() if values]
    return [f"`{metric.name}{labels}`", kind, " ".join([metric.text, *values])]


def _setting_rows(
    section: dict[str, Any], defaults: object, sections: dict[str, Any], prefix: str = ""
) -> Iterator[list[str]]:
    for name, field in section["properties"].items():
        if prefix + name == "input.labels":
            yield ["`input.labels.*`", "", "As `input.events.*`, for the labels topic."]
        elif "$ref" in field:
            inner = sections[field["$ref"].rpartition("/")[2]]
            yield from _setting_rows(inner, getattr(defaults, name), sections, f"{prefix}{name}.")
        else:
            choices = [choice for form in field.get("anyOf", [field]) for choice in form.get("enum", ())]
            listed = f"One of {', '.join(f'`{choice}`' for choice in choices)}. " if choices else ""
            meaning = " ".join(field.get("description", "").split())
            yield [f"`{prefix}{name}`", _default(getattr(defaults, name), field), listed + meaning]


def _default(value: Any, field: dict[str, Any]) -> str:
    is_duration = "ms|s|m|h" in json.dumps(field)
    return "" if value in (None, (), {}) else f"`{_as_written(value, is_duration)}`"


def _as_written(value: Any, is_duration: bool) -> str:
    if isinstance(value, ByteSize):
        return value.human_readable(decimal=True).replace(".0", "")
    if is_duration and isinstance(value, tuple):
        return f"[{', '.join(_as_written(each, is_duration) for each in value)}]"
    if is_duration and isinstance(value, int | float):
        return duration_text(round(1000 * value)) if value else "0"
    return value if isinstance(value, str) else json.dumps(value)
