"""The compiled scan and writer against Python's own JSON and floats."""

import json
import math
import random
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shoal.records.decoding import own_json
from shoal.records.events import Refusal
from shoal.records.outputs.probabilities import probability_maps
from shoal.records.scanning.features import table_of_events

NAMES = st.text('ab"\\:{}[é😀\n', max_size=3)
VALUES = st.none() | st.booleans() | st.floats() | st.integers() | NAMES | st.sampled_from(["3.5", "inf"])


def cells_of(*records):
    """For each record, each feature's number and text."""
    table = table_of_events(own_json([record.encode() for record in records]))
    numbers = [None if math.isnan(number) else number for number in table.numbers.tolist()]
    texts = [table.texts[word] if word >= 0 else None for word in table.words]
    cells = [
        (table.names[column], *rest) for column, *rest in zip(table.columns, numbers, texts, strict=True)
    ]
    return [cells[start:end] for start, end in zip(table.starts, table.starts[1:], strict=False)]


def expected(name, value):
    value = str(value) if type(value) is int and abs(value) > 2**53 else value  # A float would round it.
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    return name, number if math.isfinite(number) else None, value or None if isinstance(value, str) else None


@given(
    st.lists(st.dictionaries(NAMES, VALUES, max_size=4), max_size=4),
    st.booleans(),
    st.sampled_from([None, 1]),
)
def test_any_flat_features_are_read_as_python_reads_them(rows, only_ascii, indent):
    records = [json.dumps({"features": row}, ensure_ascii=only_ascii, indent=indent) for row in rows]
    assert cells_of(*records) == [[expected(*item) for item in row.items()] for row in rows]


def test_numbers_are_rounded_exactly_as_python_rounds_them():
    chance = random.Random(0)
    numbers = [repr(chance.gauss(0, 1) * 10 ** chance.randint(-25, 25)) for _ in range(50_000)]
    numbers += [f"{chance.randrange(10**19)}e{chance.randint(-30, 5)}" for _ in range(50_000)]
    # Beside the middle between two floats, where rounding twice would go wrong.
    middles = [Decimal(x) + Decimal(math.ulp(x)) / 2 for x in (chance.uniform(1, 1e6) for _ in range(20_000))]
    numbers += [f"{middle:.18g}" for middle in middles]
    numbers += ["9007199254740993", "4503599627370497.5", "0.1E+2", "-0.0", "1e-400", "0." + "0" * 30 + "1"]
    rows = cells_of(*(f'{{"features": {{"x": {number}}}}}' for number in numbers))
    assert [number for ((_, number, _),) in rows] == list(map(float, numbers))


@pytest.mark.parametrize(
    ("features", "cells"),
    [
        ('{"x": 1, "y": 2, "x": 3}', [("x", 3, None), ("y", 2, None)]),
        ('{"x": 1, "\\u0078": 3}', [("x", 3, None)]),
        ('{"x": 1e999, "y": 1' + "0" * 5000 + "}", [("x", None, None), ("y", None, None)]),
        ('{"a": {"b": 1}, "v": [2]}', [("a.b", 1, None), ("v.0", 2, None)]),
    ],
)
def test_unusual_features(features, cells):
    assert cells_of('{"features": {"z": NaN}}', f'{{"features": {features}}}')[1] == cells
    assert cells_of('{"features": {"z": 0}}', f'{{"features": {features}}}') == [[("z", 0, None)], cells]


@pytest.mark.parametrize("features", [b'"{"', b"5", b"[]", b'{"x": "\xff"}', b'{"x": "\\ud800"}', b"null"])
def test_features_that_are_no_object_of_unicode_are_refused(features):
    sound, refused = own_json([b'{"features": {}}', b'{"features": %b}' % features])
    assert (isinstance(sound, Refusal), isinstance(refused, Refusal)) == (False, True)


def test_an_empty_id_is_no_id():
    event, label = own_json([b'{"id": "", "features": {}, "label": 1}', b'{"id": "", "label": 1}'])
    assert (event.id, label.reason) == (None, "invalid")


@given(st.lists(st.lists(st.floats(0, 1, width=32), min_size=3, max_size=3), max_size=3))
def test_probabilities_have_nine_decimals_and_never_become_zero(rows):
    names, probabilities = ['a"', "é\n", "c"], np.array(rows, np.float32).reshape(-1, 3)
    wanted = [
        {
            name: pytest.approx(max(value, 1e-9), abs=5.01e-10)
            for name, value in zip(names, row, strict=True)
            if value
        }
        for row in rows
    ]
    assert probability_maps(names, probabilities) == wanted
    assert [
        json.loads(bytes(text)) for text in probability_maps(names, probabilities, as_json=True)
    ] == wanted
