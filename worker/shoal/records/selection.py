"""Which of a record's fields, or of a file's columns, are features."""

from collections.abc import Iterable, Sequence

from shoal.config.records import FeatureLists
from shoal.learners.settings import covering


def select(names: Iterable[str], lists: FeatureLists) -> list[str]:
    """The flattened names that the include and exclude lists leave, in their order."""
    included, excluded = covering(lists.include or ["*"]), covering(lists.exclude)
    return [name for name in names if included.fullmatch(name) and not excluded.fullmatch(name)]


def unmatched(names: Sequence[str], lists: FeatureLists) -> list[str]:
    """The patterns that cover none of these names, and so may be misspelt."""
    patterns = (*lists.include, *lists.exclude, *lists.categories, *lists.numbers, *lists.text)
    return [pattern for pattern in patterns if not any(map(covering([pattern]).fullmatch, names))]
