"""Numbers that go from the file to the model as a table."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from shoal.config import Settings
from shoal.learners.batch import NO_TEXT
from shoal.records.features import table_of
from shoal.records.files import EventFile, RoleColumns
from shoal.records.files.plain import PlainNumbers
from tests.files.conftest import events_in
from tests.fuzz.memory import peak_bytes


def tables_in(path):
    with EventFile(path, RoleColumns(label="label"), Settings()) as file:
        return [rows.table for rows in file.batches(700, as_table=True)]


def test_every_number_keeps_its_value(saved):
    numbers = np.random.default_rng(1).integers(0, 1 << 64, (2000, 3), np.uint64).view(np.float64)
    numbers[:3] = [
        [0, -0.0, 5e-324],
        [-5e-324, np.finfo(float).max, np.finfo(float).min],
        [np.inf, -np.inf, 1],
    ]
    path = saved([{"a": a, "b": b, "c": c, "label": "x"} for a, b, c in numbers.tolist()])
    read = np.concatenate([table.numbers for table in tables_in(path)])
    np.testing.assert_array_equal(read, np.where(np.isfinite(numbers), numbers, np.nan).ravel())


@pytest.mark.parametrize("names", [("size", "shop", "paid"), ("shop", "paid", "size"), ("shop",)])
def test_numbers_words_and_gaps_stay_in_their_columns(saved, names):
    cells = {"size": [-1.5, None, 2], "shop": ["web", "till", None], "paid": [None, True, False]}
    (table,) = tables_in(
        saved([{name: cells[name][row] for name in names} | {"label": 1} for row in range(3)])
    )
    read = [
        table.texts[word] if word != NO_TEXT else None if np.isnan(number) else number
        for number, word in zip(table.numbers, table.words, strict=True)
    ]
    assert (table.names, read) == (list(names), [cells[name][row] for row in range(3) for name in names])


def test_floats_that_were_printed_in_full_keep_every_bit(saved):
    numbers = np.random.default_rng(2).uniform(1, 2, (2000, 3)) * [-1e-4, 1, 1e14]
    path = saved([{"a": a, "label": "x", "b": b, "c": c} for a, b, c in numbers.tolist()])
    read = np.concatenate([table.numbers for table in tables_in(path)])
    np.testing.assert_array_equal(read, numbers.ravel())


ODD_CELLS = ["", "-0", "1e+3", "1E-2", "12E3", "007", "1.", "-", "1e", "NA", " 2", "1" * 16, '"3"', '"a\n,b"']


@pytest.mark.parametrize("odd", ODD_CELLS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_a_table_has_what_the_rows_have(tmp_path, odd, end):
    """The rows are read by DuckDB alone, and the table's plain numbers are not."""
    lines = [f"{n / 8},{odd if n % 500 == 400 else n},x,{-n}" for n in range(1500)]
    (path := tmp_path / "in.csv").write_bytes(end.join(["a,b,label,c", *lines]).encode())
    rows = [event.features for event in events_in(path)]
    for table, start in zip(tables_in(path), (0, 700, 1400), strict=True):
        expected = table_of(rows[start : start + 700])
        np.testing.assert_array_equal(table.numbers, expected.numbers)
        assert (table.texts, table.words.tolist()) == (expected.texts, expected.words.tolist())


def test_columns_that_are_left_out_take_no_memory(tmp_path):
    header = "".join(f"x{place}," for place in range(500))
    (path := tmp_path / "in.csv").write_text(f"{header}label\n" + f"{'1,' * 499}2,a\n" * 10)
    with EventFile(path, RoleColumns(label="label"), Settings(features={"include": ["x499"]})) as file:
        tracemalloc.start()
        (rows,) = file.batches(4000, as_table=True)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert rows.table.numbers.tolist() == [2] * 10
    assert peak < 4000 * 500 * 8 / 2


def test_long_rows_do_not_stay_in_memory(tmp_path):
    with (copy := tmp_path / "copy").open("w") as file:
        file.writelines(f"{row}\x1f{'word ' * 20_000}\n" for row in range(1000))
    plain = PlainNumbers(copy, ["number", "text"])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_bytes()
    blocks = [block[:, 0].tolist() for block in plain.blocks(700, [0])]
    assert blocks == [list(range(700)), list(range(700, 1000))]
    assert peak_bytes() - before < copy.stat().st_size / 3
