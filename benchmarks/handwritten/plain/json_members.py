"""msgspec decodes mapped records whole, and they go the way of the other formats."""

from shoal.records.formats.schemaless import parse_json
from shoal.records.mapping import Mapper


def swap_in():
    assert Mapper.events_of_json
    Mapper.events_of_json = lambda mapper, values, keys: mapper.events(parse_json(values), keys)
