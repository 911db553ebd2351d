"""Many rows at once: arrays, data frames and lists of mappings, and answers in the same form."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from shoal.api.values import cells_from, features_from
from shoal.learners.batch import Table
from shoal.learners.labels import Label, class_name
from shoal.records.features import Column, Features, table_of, table_of_columns


class Rows:
    """An array's features are named by their places: `0`, `1` and so on."""

    def __init__(self, given: Any) -> None:
        frame = nw.from_native(given, eager_only=True, pass_through=True)
        self._frame = frame if isinstance(frame, nw.DataFrame) else None
        self._mappings: list[Features] | None = None
        self._columns: dict[str, Column] = {}
        if self._frame is not None:
            self._columns = {str(series.name): _from_series(series) for series in self._frame.iter_columns()}
        elif isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
            self._mappings = list(map(features_from, given))
        else:
            self._columns = _from_array(given if isinstance(given, np.ndarray) else np.array(given, object))
        self.size = len(given)

    def table(self) -> Table:
        return (
            table_of_columns(self._columns, self.size) if self._mappings is None else table_of(self._mappings)
        )

    def features(self) -> list[Features]:
        if self._mappings is not None:
            return self._mappings
        columns = [cells if isinstance(cells, list) else cells.tolist() for cells in self._columns.values()]
        rows = zip(range(self.size), *columns, strict=True)
        return [dict(zip(self._columns, cells, strict=True)) for _, *cells in rows]

    def labels(self, classes: list[Label], chosen: NDArray[np.int64]) -> Any:
        """A series if the rows were a data frame, and else an array. -1 is no answer."""
        alike = len(set(map(type, classes))) == 1 and not (chosen < 0).any()
        labels = (np.array(classes) if alike else np.array([*classes, None], object))[chosen]
        if self._frame is None:
            return labels
        return self._like_frame({"predicted": labels if alike else labels.tolist()})["predicted"]

    def probabilities(self, classes: list[Label], probabilities: NDArray[np.float64]) -> Any:
        """A column for each class. Only pandas can name a column by anything but text."""
        if self._frame is None:
            return probabilities
        names = classes if self._frame.implementation.is_pandas_like() else list(map(class_name, classes))
        return self._like_frame(dict(zip(names, probabilities.T, strict=True)))

    def _like_frame(self, columns: dict[Any, Any]) -> Any:
        assert self._frame is not None
        library = nw.get_native_namespace(self._frame)
        if self._frame.implementation.is_pandas_like():
            return library.DataFrame(columns, index=nw.maybe_get_index(self._frame))
        return nw.from_dict(columns, backend=library).to_native()


def _from_series(series: nw.Series[Any]) -> Column:
    if series.dtype.is_numeric():
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    return cells_from(series.to_list(), str(series.name))


def _from_array(array: NDArray[Any]) -> dict[str, Column]:
    if array.ndim != 2:
        raise ValueError("rows must be a data frame, an array with two dimensions, or a list of mappings")
    numeric = array.dtype.kind in "biuf"
    return {
        str(place): column if numeric else cells_from(column.tolist(), str(place))
        for place, column in enumerate(array.T)
    }
