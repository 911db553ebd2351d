"""What a check reports."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import Literal, NamedTuple

SECONDS = 5.0
"""How long a check waits for an answer."""


class Verdict(NamedTuple):
    level: Literal["ok", "note", "warn", "FAIL"]
    subject: str
    message: str


Verdicts = Iterator[Verdict]

passed = partial(Verdict, "ok")
note = partial(Verdict, "note")
warning = partial(Verdict, "warn")
failure = partial(Verdict, "FAIL")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    by_lower_case = {each.lower(): each for each in known}
    nested = [each for each in by_lower_case if each.endswith(f".{name.lower()}")]
    similar = nested[:1] or get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    return "".join(f" Did you mean {by_lower_case[each]}?" for each in similar)
