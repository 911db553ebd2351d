"""The scan only finds each number, and msgspec reads all of a batch's in one call."""

import msgspec
import numpy as np

from benchmarks.handwritten.plain import replace
from shoal.kernels.compiled import inlined
from shoal.kernels.spans import NEWLINE, Spans
from shoal.records.scanning import features
from shoal.records.scanning.tokens import CLOSE, COMMA, QUOTE, SPACE

decode_lines = msgspec.json.Decoder(float).decode_lines


@inlined
def skip_number(data, at):
    while data[np.uint64(at)] > SPACE and data[np.uint64(at)] != COMMA and data[np.uint64(at)] != CLOSE:
        at += 1
    return np.nan, at


def leave_the_rest_to_msgspec():
    with_texts = features._with_others

    def with_others(table, data, others):
        is_text = data[others[:, 1]] == QUOTE
        cells, starts, sizes = (others[~is_text] if is_text.any() else others).T.copy()
        lines = Spans(data, starts, sizes + 1).joined()
        lines[(sizes + 1).cumsum() - 1] = NEWLINE
        table.numbers[cells] = np.fromiter(decode_lines(lines.data), np.float64, len(cells))
        return with_texts(table, data, others[is_text]) if is_text.any() else table

    replace(features, "_with_others", with_others)


def swap_in():
    replace(features, "read_number", skip_number)
    leave_the_rest_to_msgspec()
