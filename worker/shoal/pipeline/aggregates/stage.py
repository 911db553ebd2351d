"""The pipeline's stage between the join and the model. An event is stored and learned as it leaves here."""

from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from shoal.config.aggregates import AggregateSettings
from shoal.formats.aggregates import COUNTS_EVENT, COUNTS_LABEL, ERASES, READS, UpdateBlock, Updates
from shoal.kernels.arrays import Integers
from shoal.learners.batch import LEARN, LEARN_LATE, NO_TEXT, PREDICT, Table
from shoal.learners.settings import FeatureTypes
from shoal.pipeline.aggregates.history import KeyHistory, News
from shoal.pipeline.aggregates.keys import cells_of
from shoal.pipeline.aggregates.tickets import NO_TICKET, Tickets, discount
from shoal.pipeline.join import Joined
from shoal.pipeline.join_arrays import HAS_ID, TELLS
from shoal.pipeline.timestamps import plausible_times
from shoal.records.tables import widened
from shoal.state.aggregates.table import KeyTable

if TYPE_CHECKING:
    from shoal.pipeline.served import ServedEvents


class AggregateStage:
    def __init__(self, settings: AggregateSettings, types: FeatureTypes, ticketed: bool = False) -> None:
        self.table = KeyTable(settings)
        self.history = KeyHistory(self.table, types)
        self.updates: list[Updates] = []
        """Since the last commit."""
        self.tickets: list[Integers] = []
        """Of the events that they count, if there may be served ones."""
        self.counted: Tickets | None = None
        """Kept once an event's copies may come by ways that do not know of each other."""
        self._keyless, self._ticketed = self.history.keyless.copy(), ticketed

    def step(self, joined: Joined, served: "ServedEvents | None" = None) -> Joined:
        """Add the features, and take out the steps that only tell of a label."""
        steps = joined.steps
        if not len(steps.rows):
            return joined
        table, news = joined.rows.table, _news(joined)
        if self._ticketed:
            tickets = np.where(joined.records.traits & HAS_ID, joined.records.ids, NO_TICKET)
            if served:
                tickets[served.places] = [it.ticket or NO_TICKET for it in served.records.values()]
            if (counted := self.counted) is not None:
                firsts = tickets[news.rows[news.kinds & COUNTS_EVENT != 0]]
                discount(news.kinds, [it in counted for it in firsts.tolist()])
            self.tickets.append(tickets[news.rows[news.kinds & COUNTS_EVENT != 0]])
        for rows, names, values, updates in self.history.take(table, news):
            if served:  # They bring the values that they were answered with.
                own = ~np.isin(rows, served.places)
                rows, values = rows[own], values[own]
            table = widened(table, rows, names, values)
            if len((changing := updates.changing()).kinds):
                self.updates.append(changing)
        kept = steps.actions != TELLS
        return joined._replace(
            rows=joined.rows._replace(table=without_features(table, self.table.settings.hidden)),
            stored=table,
            steps=steps.take(kept),
            origins=joined.origins[:, kept],
            repeats=joined.repeats[kept],
        )

    def apply(self, updates: Updates) -> None:
        """Another writer's, between transactions."""
        self.table.apply(updates)
        self.table.commit()

    def has_counted(self, ticket: int) -> bool:
        """Afterwards it has."""
        return self.counted is not None and self.counted.add(ticket)

    def discount(self, block: UpdateBlock) -> None:
        """Leave out another writer's events that were counted here already."""
        tickets = iter(block.tickets.tolist() if self.counted else ())
        for kinds in (part.kinds for part in block.parts if isinstance(part, Updates)):
            discount(
                kinds, [*map(self.has_counted, islice(tickets, int(np.count_nonzero(kinds & COUNTS_EVENT))))]
            )

    def commit(self) -> None:
        for ticket in chain.from_iterable(map(np.ndarray.tolist, self.tickets)) if self.counted else ():
            self.has_counted(ticket)
        self.table.commit()
        self.updates, self.tickets, self._keyless = [], [], self.history.keyless.copy()

    def rollback(self) -> None:
        self.table.rollback()
        self.updates, self.tickets, self.history.keyless = [], [], self._keyless.copy()


def without_features(table: Table, names: tuple[str, ...]) -> Table:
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
    times[is_event] = plausible_times(batch.events, batch.timestamps)[steps.rows[is_event]]
    erased = [batch.keys[row] or b"" for row in steps.rows[erases].tolist()]
    return News(kinds.astype(np.uint8), steps.rows, times, steps.labels, steps.classes, erased)
