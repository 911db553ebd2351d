"""The pipeline's stage between the join and the model. An event is stored and learned as it leaves here."""

import numpy as np

from shoal.config.aggregates import AggregateSettings
from shoal.formats.aggregates import COUNTS_EVENT, COUNTS_LABEL, ERASES, READS, Updates
from shoal.learners.batch import LEARN, LEARN_LATE, NO_TEXT, PREDICT, Steps, Table
from shoal.learners.settings import FeatureTypes
from shoal.pipeline.aggregates.history import KeyHistory, News
from shoal.pipeline.aggregates.keys import cells_of
from shoal.pipeline.join import Joined
from shoal.pipeline.join_arrays import TELLS
from shoal.pipeline.timestamps import own_times
from shoal.records.tables import widened
from shoal.state.aggregates.table import KeyTable


class AggregateStage:
    def __init__(self, settings: AggregateSettings, types: FeatureTypes) -> None:
        self.table = KeyTable(settings)
        self.history = KeyHistory(self.table, types)
        self.updates: list[Updates] = []
        """Since the last commit."""
        self._keyless = self.history.keyless.copy()

    def step(self, joined: Joined) -> Joined:
        """Add the features, and take out the steps that only tell of a label."""
        steps = joined.steps
        if not len(steps.rows):
            return joined
        table = joined.rows.table
        for rows, names, values, updates in self.history.take(table, _news(joined)):
            table = widened(table, rows, names, values)
            if len(updates.kinds):
                self.updates.append(updates)
        kept = steps.actions != TELLS
        return joined._replace(
            rows=joined.rows._replace(table=_without(table, self.table.settings.hidden)),
            stored=table,
            steps=Steps(steps.classes, *(column[kept] for column in steps[1:])),
            origins=joined.origins[:, kept],
            repeats=joined.repeats[kept],
        )

    def commit(self) -> None:
        self.table.commit()
        self.updates, self._keyless = [], self.history.keyless.copy()

    def rollback(self) -> None:
        self.table.rollback()
        self.updates, self.history.keyless = [], self._keyless.copy()


def _without(table: Table, names: tuple[str, ...]) -> Table:
    if names:
        table = table._replace(numbers=table.numbers.copy(), words=table.words.copy())
    for name in names:
        cells, _ = cells_of(table, name)
        table.numbers[cells], table.words[cells] = np.nan, NO_TEXT
    return table


def _news(joined: Joined) -> News:
    batch, steps, is_first = joined.batch, joined.steps, ~joined.repeats
    is_event, erases = steps.actions & (PREDICT | LEARN) != 0, steps.actions == 0
    is_label = (steps.actions & (LEARN | TELLS) != 0) | (steps.actions == LEARN_LATE) & is_first
    kinds = (
        READS * is_event + COUNTS_EVENT * (is_event & is_first) + COUNTS_LABEL * is_label + ERASES * erases
    )
    times = np.zeros(len(kinds), np.int64)
    times[is_event] = own_times(batch.events, batch.timestamps)[steps.rows[is_event]]
    erased = [batch.keys[row] or b"" for row in steps.rows[erases].tolist()]
    return News(kinds.astype(np.uint8), steps.rows, times, steps.labels, steps.classes, erased)
