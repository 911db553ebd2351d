"""Reads the settings from a file, the environment and flags, and explains what is wrong with them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from shoal.config import Settings
from shoal.config.records import split_patterns
from shoal.errors import ShoalError

_VARIABLE_PREFIX = "SHOAL_"
_OF_THE_TOPICS = ("name", "topics", "registry")
_OF_THE_DATA = (*_OF_THE_TOPICS, "target", "input", "labels", "forecast")
_OF_THE_FORECAST_LABELS = ("horizon", "period", "timezone", "aggregate", "empty")
_PROPERTY_MAPS = ("kafka", "registry")
# Kubernetes injects these for each Service whose name begins with "shoal".
_INJECTED_NAME = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)")
_INJECTED_VALUE = re.compile(r"(tcp|udp|sctp)://.*")

SettingPath = Sequence[str]


def load_settings(file: Path | None = None, assignments: Sequence[str] = (), **flags: object) -> Settings:
    """`assignments` are `dotted.name=value`; flags that are None were not given."""
    file = file or (Path(name) if (name := os.environ.get("SHOAL_CONFIG")) else None)
    tree = _read(file) if file else {}
    given = [(name.split("__"), value) for name, value in flags.items() if value is not None]
    for path, value in [*_variables(os.environ), *map(_assignment, assignments), *given]:
        _assign(tree, path, value)
    return checked_settings(tree)


def rival_settings(file: Path, own: Settings) -> Settings:
    """The settings of `backtest --against`. Those that locate and describe the data default to `own`'s."""
    rival = checked_settings({name: getattr(own, name) for name in _OF_THE_DATA} | _read(file))
    if (rival.target, rival.labels.default) != (own.target, own.labels.default):
        raise ShoalError(f"{file} has another target or labels.default, so the two cannot be scored alike.")
    for name in _OF_THE_FORECAST_LABELS:
        if getattr(rival.forecast, name) != (value := getattr(own.forecast, name)):
            raise ShoalError(
                f"{file} must have the same forecast.{name}, {'unset' if value is None else value}."
            )
    return rival.model_copy(update={name: getattr(own, name) for name in _OF_THE_TOPICS})


def checked_settings(tree: Mapping[str, object]) -> Settings:
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        # Not chained: the original quotes the values, and one may be a password.
        raise ShoalError("; ".join(dict.fromkeys(map(_explain, error.errors())))) from None


class _FileLoader(yaml.SafeLoader):
    """Of a name that is given twice, YAML keeps the last and says nothing."""

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines and name != "<<":
                raise ShoalError(
                    f"Lines {lines[name]} and {line} of the settings file have the same name. Merge them."
                )
            lines[name] = line
        return node


def _read(file: Path) -> dict[str, Any]:
    try:
        tree = yaml.load(file.read_bytes(), _FileLoader)
    except OSError as error:
        raise ShoalError(f"Cannot read the settings file {file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise ShoalError(f"The settings file {file} is not valid YAML{place}") from None
    if not isinstance(tree, dict | None):
        raise ShoalError(f"The settings file {file} must be YAML or JSON, with lines such as `name: value`")
    return tree or {}


def _variables(environment: Mapping[str, str]) -> Iterator[tuple[SettingPath, object]]:
    for name, text in sorted(environment.items()):
        injected = _INJECTED_NAME.fullmatch(name) or (
            name.endswith("_PORT") and _INJECTED_VALUE.fullmatch(text)
        )
        if name.startswith(_VARIABLE_PREFIX) and name != "SHOAL_CONFIG" and text and not injected:
            yield _parsed(name.removeprefix(_VARIABLE_PREFIX).lower().split("__"), text)


def _assignment(assignment: str) -> tuple[SettingPath, object]:
    name, equals, text = assignment.partition("=")
    if not equals:
        raise ShoalError("--set takes NAME=VALUE, such as --set labels.wait=60d")
    return _parsed(name.split(".", 1 if name.partition(".")[0] in _PROPERTY_MAPS else -1), text)


def _parsed(path: SettingPath, text: str) -> tuple[SettingPath, object]:
    """Lists and maps are written as in the file. All else is text, which each setting reads in its own way."""
    is_property = path[0] in _PROPERTY_MAPS and len(path) > 1
    if is_property or not text.startswith(("[", "{")):
        return path, text
    try:
        return path, yaml.safe_load(text)
    except yaml.YAMLError:  # To YAML, a pattern that begins with * is an alias.
        names = re.fullmatch(r"\[([^][\"']*)\]", text)
        return path, split_patterns(names[1]) if names else text


def _assign(tree: dict[str, Any], path: SettingPath, value: object) -> None:
    for name in path[:-1]:
        if not isinstance(tree.get(name), dict):
            tree[name] = {}
        tree = tree[name]
    tree.pop(path[-1], None)  # The latest goes last, which decides between two spellings of a Kafka property.
    tree[path[-1]] = value


def _explain(error: ErrorDetails) -> str:
    # `{sasl.password:secret}` is one name to YAML.
    name = re.sub(r"([:=\s]).+", r"\1…", ".".join(map(str, error["loc"])), flags=re.DOTALL)
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"Invalid setting{' ' * bool(name)}{name}: {error['msg'].removeprefix('Value error, ')}"
    similar = get_close_matches(name, list(_names(Settings().model_dump())), n=1)
    return f"Unknown setting {name}" + "".join(f" (did you mean {other}?)" for other in similar)


def _names(tree: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from _names(value, f"{prefix}{name}.")
