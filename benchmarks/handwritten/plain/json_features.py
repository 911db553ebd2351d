"""msgspec decodes Shoal's own events whole, and the table is made from their dictionaries."""

from benchmarks.handwritten.plain import replace
from shoal.records import events
from shoal.records.features import table_of
from shoal.records.scanning import features


def swap_in():
    replace(events, "plain_events", lambda values: list(map(events.checked, map(events._decode, values))))
    replace(features, "table_of_events", lambda batch: table_of([event.features or {} for event in batch]))
