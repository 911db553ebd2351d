"""Many rows at once: arrays, data frames and lists of mappings, and answers in the same form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shoal.api.values import categories_from, cells_from, features_from, require_unicode
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import FeatureTypes
from shoal.records.features import EXACT, Column, table_of, table_of_columns
from shoal.replica.model import Model

_CATEGORIES = (nw.Categorical, nw.Enum)


class GivenRows:
    """A user's rows as a table. The features of an array are named by their places: `0`, `1` and so on."""

    def __init__(self, given: Any) -> None:
        frame = nw.from_native(given, eager_only=True, pass_through=True)
        self._frame = frame if isinstance(frame, nw.DataFrame) else None
        self._given = given
        self._categories: list[str] = []
        self.has_columns = False
        """Whether all rows have the same features, unlike bags of words."""
        if self._frame is not None:
            columns = {str(series.name): _from_series(series) for series in self._frame.iter_columns()}
            self.table = table_of_columns(columns, len(given))
            self.has_columns = not hasattr(given, "sparse")
            self._categories = [
                str(name) for name, dtype in self._frame.schema.items() if dtype in _CATEGORIES
            ]
        elif hasattr(given, "tocsr"):
            self.table = _from_sparse(given)
        elif isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
            self.table = table_of(list(map(features_from, given)))
        else:
            self.table = _from_array(given if isinstance(given, np.ndarray) else np.array(given, object))
            self.has_columns = True
        require_unicode(self.table.names)
        self.size = self.table.size

    def declare_categories(self, model: Model) -> None:
        """Declared, a column stays a category when its values later come as plain numbers, or in a saved model."""
        settings = model.predictor.settings
        types = settings.part(FeatureTypes)
        if new := [name for name in self._categories if not types.declared(name)]:
            settings = replace(settings, categories=(*types.categories, *new))
            model.predictor = model.predictor.reconfigured(settings)

    def labels(self, classes: list[Label], chosen: NDArray[np.int64]) -> Any:
        """A series if the rows were a data frame, and else an array. -1 is no answer."""
        alike = len(set(map(type, classes))) == 1 and not (chosen < 0).any()
        labels = (np.array(classes) if alike else np.array([*classes, None], object))[chosen]
        if self._frame is None:
            return labels
        return self._like_frame({"predicted": labels if alike else labels.tolist()})["predicted"]

    def columns(self, heads: list[Label], values: NDArray[np.float64]) -> Any:
        """Only pandas can name a column by anything but text."""
        if self._frame is None:
            return values
        names = heads if self._frame.implementation.is_pandas_like() else list(map(class_name, heads))
        return self._like_frame(dict(zip(names, values.T, strict=True)))

    def numbers(self, values: NDArray[np.float64]) -> Any:
        return values if self._frame is None else self._like_frame({"predicted": values})["predicted"]

    def widened(self, names: list[str], values: NDArray[np.float64]) -> Any:
        """The data frame or the mappings, with further features."""
        if self._frame is None:
            further = (dict(zip(names, row, strict=True)) for row in values.tolist())
            return [{**row, **more} for row, more in zip(self._given, further, strict=True)]
        columns = nw.from_native(self._like_frame(dict(zip(names, values.T, strict=True))), eager_only=True)
        return nw.concat([self._frame, columns], how="horizontal").to_native()

    def _like_frame(self, columns: dict[Any, Any]) -> Any:
        assert self._frame is not None
        library = nw.get_native_namespace(self._frame)
        if self._frame.implementation.is_pandas_like():
            return library.DataFrame(columns, index=nw.maybe_get_index(self._frame))
        return nw.from_dict(columns, backend=library).to_native()


def _from_series(series: nw.Series[Any]) -> Column:
    if series.dtype.is_numeric():
        numbers = np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
        if not (series.dtype.is_integer() and (abs(numbers) >= EXACT).any()):
            return numbers
    if series.dtype in _CATEGORIES:
        return categories_from(series.to_list(), str(series.name))
    return cells_from(series.to_list(), str(series.name))


def _from_array(array: NDArray[Any]) -> Table:
    _require_two_dimensions(array)
    numeric = array.dtype.kind in "bf" or (array.dtype.kind in "iu" and (abs(array) <= EXACT).all())
    columns = {
        str(place): column if numeric else cells_from(column.tolist(), str(place))
        for place, column in enumerate(np.asarray(array).T)
    }
    return table_of_columns(columns, len(array))


def _from_sparse(given: Any) -> Table:
    """A SciPy matrix or array. A zero is absent, whether it is stored or not."""
    _require_two_dimensions(given)
    matrix = given.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    used, columns = np.unique(matrix.indices, return_inverse=True)
    numbers = matrix.data.astype(np.float64, casting="same_kind")
    numbers[np.isinf(numbers)] = np.nan
    starts, words = matrix.indptr.astype(np.int64), np.full(len(numbers), NO_TEXT, np.int32)
    return Table(list(map(str, used.tolist())), [], starts, columns.astype(np.int32), numbers, words)


def _require_two_dimensions(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError("rows must be a data frame, an array with two dimensions, or a list of mappings")
