"""Users' files, through `shoal backtest`."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial

import duckdb
import numpy as np
import zstandard

from shoal.cli import app
from shoal.config import Settings
from shoal.learners.batch import NO_TEXT
from shoal.records.features import table_of
from shoal.records.files import EventFile, ReadOptions, RoleColumns
from tests.fuzz.mutations import mutated, mutated_bytes

_ROWS = [
    {"shop": f"s{n % 2}", "at": f"2024-03-{1 + n // 2:02} 10:00", "known": f"2024-03-{3 + n // 2:02} 09:00"}
    | {"offer": n % 3, "price": f"${n},200.50", "note": f"a, b é{n}", "weight": 1, "label": n % 2}
    for n in range(12)
]
_LATE = "--time at --label-time known --weight weight"
_AHEAD = "--target number --entity shop --horizon 2 --ahead offer,note"
_AHEAD_FLAGS = [
    f"{_AHEAD} --period at",
    f"{_AHEAD} --time at --set forecast.period=1d --set forecast.aggregate=sum",
]


def _csv(rows):
    lines = [list(rows[0]), *(row.values() if isinstance(row, dict) else [row] for row in rows)]
    return "".join(
        ",".join(f'"{it}"' if "," in str(it) else str(it) for it in line) + "\n" for line in lines
    ).encode()


def _changed_cell(chance):
    place, rows = chance.randrange(1, len(_ROWS)), list(_ROWS)
    name = chance.choice(list(rows[place]))
    rows[place] = rows[place] | {
        name: mutated(str(rows[place][name]).encode(), chance).decode(errors="replace")
    }
    return rows


def delimited(chance, _folder):
    return "in.csv", _csv(_changed_cell(chance)) if chance.random() < 0.6 else mutated_bytes(
        _csv(_ROWS), chance
    )


def json_lines(chance, _folder):
    lines = [json.dumps(row | {"card": {"seen": [1, 2]}}).encode() for row in _ROWS]
    lines[place] = mutated(lines[place := chance.randrange(len(lines))], chance)
    return chance.choice([("in.jsonl", b"\n".join(lines)), ("in.json", b"[%s]" % b",".join(lines))])


def parquet(chance, folder):
    if not (sound := folder / "sound.parquet").exists():
        (folder / "sound.csv").write_bytes(_csv(_ROWS))
        table = duckdb.read_csv(str(folder / "sound.csv")).project("*, [offer] AS parts, 1.25 AS rate")
        table.write_parquet(str(sound), compression="uncompressed")
    return "in.parquet", mutated_bytes(sound.read_bytes(), chance)


def _zipped(data):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("in.csv"), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


_PACKERS = {
    "gz": partial(gzip.compress, mtime=0),
    "zst": zstandard.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": _zipped,
}


def compressed(chance, _folder):
    suffix, data = chance.choice(list(_PACKERS)), _csv(_ROWS)
    inside = chance.random() < 0.3
    packed = _PACKERS[suffix](mutated_bytes(data, chance) if inside else data)
    return f"in.csv.{suffix}", packed if inside else mutated_bytes(packed, chance)


def backtest(make, flags, folder):
    def run(chance):
        name, data = make(chance, folder)
        (folder / name).write_bytes(data)
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(io.StringIO()):
            words = ["backtest", str(folder / name), "--json", *chance.choice(flags).split()]
            app(words, standalone_mode=False)
        assert 0 < json.loads(printed.getvalue())["rows"] <= len(_ROWS) + 2, "rows were made up"

    return run


_ODD_BITS = [*'"\n\r\0\ufeff\x1e\x1f ,.eE+-0017', '""', "NA", "true"]


def _numbers(chance):
    """A file of numbers, with a few odd cells and lines."""
    separator, size = chance.choice(",;\t"), chance.choice([1, 5, 256, 300])
    spelling = chance.choice(["{}", "{:.0f}", "{:.3f}", "{:.4E}"])
    rows = [[spelling.format(chance.gauss(0, 9)) for _ in "abc"] + ["x"] for _ in range(size)]
    for _ in range(chance.randrange(3)):
        odd = "".join(chance.choices(_ODD_BITS, k=chance.randrange(4)))
        chance.choice(rows)[chance.randrange(4)] = chance.choice([odd, f'"{odd}"', f"1{odd}5"])
    header = ["a", "b", "c", "label"]
    rows.insert(chance.randint(0, size), chance.choice([header, [], [""] * 4]))
    return chance.choice(["\n", "\r\n", "\r"]).join(map(separator.join, [header, *rows])).encode()


def _texts(table):
    return [None if word == NO_TEXT else table.texts[word] for word in table.words]


def tables(folder):
    """DuckDB alone reads the rows, while a kernel reads the table's plain numbers. They must agree."""

    def run(chance):
        (path := folder / "in.csv").write_bytes(_numbers(chance))
        lists = chance.choice([{}, {"exclude": ["a"]}, {"categories": ["b"]}, {"numbers": ["c"]}])
        options = chance.choice([None, None, ReadOptions(decimal=","), ReadOptions(missing=("1", "NA"))])
        limit, size = chance.choice([None, None, 3, 256]), chance.choice([5, 128, 256])
        with EventFile(path, RoleColumns("label"), Settings(features=lists), options, limit) as file:
            expected = [table_of([event.features for event in rows.events]) for rows in file.batches(size)]
            for rows, table in zip(file.batches(size, as_table=True), expected, strict=True):
                np.testing.assert_array_equal(rows.table.numbers, table.numbers)
                assert _texts(rows.table) == _texts(table)

    return run


TARGETS = {
    "csv-tables": tables,
    "csv-files": partial(backtest, delimited, ["", _LATE]),
    "json-files": partial(backtest, json_lines, ["", _LATE]),
    "parquet-files": partial(backtest, parquet, ["", _LATE]),
    "compressed-files": partial(backtest, compressed, [""]),
    "ahead-files": partial(backtest, delimited, _AHEAD_FLAGS),
}
