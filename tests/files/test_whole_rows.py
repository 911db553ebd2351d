"""No quoting, folder or encoding loses, merges or splits a row unnoticed."""

import csv
import io
import json
import random
import tarfile

import duckdb
import pytest
import zstandard

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.records.files import EventFile, ReadOptions, RoleColumns
from tests.files.conftest import events_in, examples

PIECES = [
    *"ab ,;|\t\"\\'\x1e\x1f",
    '""',
    '\\"',
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    "é",
    "返品",
    "مرحبا",
    "🙂",
    "label",
]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([("text", "label"), *rows])
    return text.getvalue()


def texts_of(events):
    return [(event.features["text"], event.label) for event in events]


@pytest.mark.parametrize(
    "dialect",
    [
        {},
        {"delimiter": "\t"},
        {"delimiter": ";", "quoting": csv.QUOTE_ALL, "lineterminator": "\n"},
        {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL},
    ],
    ids=str,
)
def test_any_text_is_read_whole(read, dialect):
    draw = random.Random(1)
    texts = ["<" + "".join(draw.choices(PIECES, k=draw.randrange(12))) + ">" for _ in range(2000)]
    rows = [(text, draw.choice(["yes", "no"])) for text in ['"a\r\nb"', *texts, "long, 长\n" * 50_000]]
    assert texts_of(read(as_csv(rows, **dialect))) == rows


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('text,label\n"27\\"",a\nC:\\temp,b\n"27\\"",a\n', ['27"', "C:\\temp", '27"']),
        ('text,label\n"C:\\temp\\",a\n"\\\\host",b\n', ["C:\\temp\\", "\\\\host"]),
        ('text,label\n27" wide,a\nplain,b\n24",a\n', ['27" wide', "plain", '24"']),
        ('text\tlabel\n"Hi" she said\ta\n"Open\tb\n', ['"Hi" she said', '"Open']),
        ('text , label\n  "a, b"  , a\n', ["a, b"]),
        ('"Sales" in May\ntext,label\nweb,a\n', ["web"]),
        ("text\tlabel\nthe, label, fell off\ta\n", ["the, label, fell off"]),
    ],
)
def test_other_quotings(read, content, texts):
    assert [event.features["text"] for event in read(content)] == texts


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('"big" box,a\n', "line 4 has a quote"),
        ('"open,a\nx,b\n', "line 4 has a quote"),
        ('"27"",a\nx,b\n"24"",a\n', "line 4 has a quote"),
        ('"open,a\nx,b\n27",a\n', "line 4 seems to hold further rows"),
        ('",a\n",b\n', "line 4 seems to hold further rows"),
        ("x,a,,b\n", "line 4 has more cells"),
        ("x\\,y,a\n", "line 4 has more cells"),
        ("x\\\ny,a\n", "line 4 has fewer cells"),
    ],
)
def test_broken_quoting_is_refused(read, rows, cause):
    with pytest.raises(ShoalError, match=cause):
        read("text,label\nx,a\nx,b\n" + rows)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_and_lines_are_counted_through_plain_and_quoted_stretches(read, tmp_path, end):
    rows = [(f"a{end}" * 300 + "z" if n % 700 == 250 else f"t{n}", "yes") for n in range(2000)]
    content = as_csv(rows, lineterminator=end)
    assert texts_of(read(content)) == rows
    with pytest.raises(ShoalError, match="line 2,902 has fewer"):
        read(content + "short")
    with EventFile(tmp_path / "in.csv", RoleColumns("label"), Settings(), limit=2000) as file:
        assert file.size == 2000


@pytest.mark.parametrize("declared", [[], ["text"]], ids=str)
def test_many_long_texts(read, declared):
    """The short ones are handed on before memory runs short."""
    rows = [(f"{n}{' word' * (10_000 if n > 9000 else 1)}", "a") for n in range(12_300)]
    content = "text,label\n" + "".join(f"{text},a\n" for text, _ in rows)
    assert texts_of(read(content, settings={"features": {"text": declared}})) == rows


def test_the_user_decides_whether_a_quote_spans_rows(read):
    content = 'text,label\nx,a\n"open,a\n27",a\n'
    for quotes, texts in ("none", ["x", '"open', '27"']), ("doubled", ["x", "open,a\n27"]):
        assert texts_of(read(content, options=ReadOptions(quotes=quotes))) == [(text, "a") for text in texts]


def test_lines_that_are_left_out_or_joined_are_noted(read):
    read('Title\ntext,label\n"Hi, Ann\nbye",a\n', notes=(notes := []))
    assert "header is on line 2" in notes[0]
    assert "Line 3 and the next are read as one row" in notes[1]


def test_a_class_given_as_the_label_does_not_make_its_row_the_header(read):
    with pytest.raises(ShoalError, match=r"no column 'fraud'\. It has 'amount', 'outcome'"):
        read("amount,outcome\n1,ok\n2.5,fraud\n3,ok\n", label="fraud")
    for groups in "Kind,Sales,", "Kind,Sales,Sales":
        assert examples(read(f"{groups}\nlabel,2023,2024\na,1,2\n")) == [({"2023": 1, "2024": 2}, "a")]


def test_joined_files_whose_columns_differ_in_order_are_refused(read):
    with pytest.raises(ShoalError, match="line 3 has the header's names in another order"):
        read("x,y,label\n1,2,a\ny,x,label\n2,1,a\n")
    assert examples(read("0,1\n1,0\n", label="1")) == [({"0": 1}, 0)]


def test_joined_files_whose_headers_differ_in_case_give_their_rows(read):
    assert examples(read("amount,label\n1,a\nAmount,LABEL\n2,b\n")) == [
        ({"amount": 1}, "a"),
        ({"amount": 2}, "b"),
    ]


def test_a_tar_archive_and_unmarked_utf_16_are_named(read, saved, tmp_path):
    with tarfile.open(archive := tmp_path / "in.tgz", "w:gz") as tar:
        tar.add(saved([{"x": 1, "label": "a"}]), "in.csv")
    for content in archive.read_bytes(), "x,label\n1,a\n".encode("utf-16-le"):
        with pytest.raises(ShoalError, match="Unpack a tar archive, or give --encoding"):
            read(content)


def test_zstd_is_read_to_its_last_frame_and_refused_when_cut(read):
    packed = zstandard.compress(b"x,label\n1,a\n") + zstandard.compress(b"2,b\n")
    assert examples(read(packed)) == [({"x": 1}, "a"), ({"x": 2}, "b")]
    with pytest.raises(ShoalError, match="cut short"):
        read(packed[:-3])


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"]
)
def test_a_table_with_a_log_is_refused_from_above_and_below(tmp_path, log):
    for path in tmp_path / "table" / log, tmp_path / "table/data/0.parquet":
        path.parent.mkdir(parents=True)
        duckdb.sql(f"COPY (SELECT 1 AS x, 'a' AS label) TO '{path}'")
    for folder in "", "table", "table/data":
        with pytest.raises(ShoalError, match="Export its live rows"):
            events_in(tmp_path / folder)


def test_numbered_parts_are_read_in_numeric_order(tmp_path):
    for month in 2, 10:
        (tmp_path / f"month={month}").mkdir()
        for part, suffix in (9, ".parquet"), (10, ""), (100, ".PARQUET"):
            path = tmp_path / f"month={month}/part-{part}{suffix}"
            duckdb.sql(f"COPY (SELECT {part} AS part, 'a' AS label) TO '{path}' (FORMAT parquet)")
    (tmp_path / "README").touch()
    events = events_in(tmp_path, notes=(notes := []))
    assert [event.features for event in events] == [
        {"month": month, "part": part} for month in (2, 10) for part in (9, 10, 100)
    ]
    assert "left out: 'README'" in notes[0]


@pytest.mark.parametrize(
    ("saved_in", "named", "text"),
    [
        ("cp1252", "windows-1252", "Café €"),
        ("cp1252", "latin-1", "Café €"),
        ("shift_jis", "SJIS", "返品の表"),
        ("koi8-r", "koi8_r", "возврат"),
        ("utf-32", "utf-32", "🙂"),
    ],
)
def test_any_encoding_can_be_named(read, saved_in, named, text):
    for content in as_csv([(text, "a")]), json.dumps({"text": text, "label": "a"}, ensure_ascii=False):
        assert texts_of(read(content.encode(saved_in), options=ReadOptions(encoding=named))) == [(text, "a")]


def test_a_wrong_or_unknown_encoding_is_named(command, tmp_path):
    (tmp_path / "in.csv").write_text("text,label\nCafé,a\n")
    for encoding, cause in (
        ("ascii", "not text in ascii"),
        ("ansi-9", "not an encoding"),
        ("hex", "not an enc"),
    ):
        with pytest.raises(ShoalError, match=cause):
            command("backtest", "in.csv", "--encoding", encoding)


def test_a_row_that_equals_a_header_of_numbers_is_kept(read):
    assert [event.label for event in read("0,1\n5,0\n0,1\n", label="1")] == [0, 1]
