"""msgspec decodes mapped records whole, and the table is made from their dictionaries."""

from benchmarks.handwritten.plain import json_features
from shoal.records.formats.schemaless import parse_json
from shoal.records.mapping import Mapper


def swap_in():
    assert Mapper.events_of_json
    Mapper.events_of_json = lambda mapper, values, keys: mapper.events(parse_json(values), keys)
    json_features.swap_in()
