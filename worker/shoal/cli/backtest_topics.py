"""A deployment's input topics as a backtest's source."""

from collections.abc import Iterator
from contextlib import suppress

from shoal.cli.backtest import TopicOptions
from shoal.cli.backtest_run import Setup, Source
from shoal.cli.terminal import with_progress
from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.formats.served import unanswered
from shoal.kafka.backlog import LONGEST_RUN, Backlog, Run, RunDecoder
from shoal.kafka.clients import Clients
from shoal.kafka.label_index import LabelIndex
from shoal.kafka.topics import partition_counts
from shoal.kernels.arrays import Integers
from shoal.learners.labels import Label
from shoal.pipeline.backtest import Backtest
from shoal.pipeline.batch import Outcome
from shoal.pipeline.clock import END_OF_TIME
from shoal.records.preview import preview
from shoal.records.replay import Start
from shoal.records.times import milliseconds
from shoal.records.types import Event
from shoal.report.text import moment

_FIRST_STANDS = "The first of each stands, as in the worker. See labels.latest_wins."


class TopicReplay:
    """Construction reads the input once, to find each event's label for the scores. The replay reads it again."""

    def __init__(self, setup: Setup, span: TopicOptions, score_from: str | None) -> None:
        clients = Clients(setup.sides[0])
        if clients.settings.topic("served") in partition_counts(clients):
            setup.sides = [it.with_served() for it in setup.sides]
        self._setup, settings = setup, setup.sides[0]
        clients.settings = settings
        self._since, self._until = _time("--since", span.since, 0), _time("--until", span.until, END_OF_TIME)
        self._scored = _time("--score-from", score_from and score_from.removeprefix("time:"), 0)
        self._first = (
            min(_first_needed(it, self._since) for it in setup.sides) if setup.start_from else self._since
        )
        self._backlog, self._records, rules = Backlog(clients), 0, settings.labels
        latest_wins = rules.latest_wins if "latest_wins" in rules.model_fields_set else bool(setup.start_from)
        end = END_OF_TIME if latest_wins else min(END_OF_TIME, self._until + round(1000 * rules.wait))
        ahead = map(self._counted, self._read(end, "Finding labels", LONGEST_RUN))
        self._label_index = LabelIndex(ahead, self._backlog.decoder, latest_wins)
        # A default stands in for a label that comes too late, so it may be as wrong as one that was changed.
        self._corrects = latest_wins and (self._label_index.changed or rules.default is not None)
        self._notes = list(_notes(settings, self._label_index.changed, latest_wins))
        if cut := self._backlog.cut_short(self._first):
            self._notes.append(f"The first records of {' and '.join(cut)} are gone, by retention or erasure.")

    def source(self) -> Source:
        name, setup = " and ".join(self._backlog.decoder.decoders), self._setup
        if not self._records:
            between = " between those times" * ((self._since, self._until) != (0, END_OF_TIME))
            raise ShoalError(f"There is no record in {name}{between}.")
        start = Start("time", self._scored) if self._scored else Start()
        backtests = [
            setup.backtest(it, self._records, True, start, simulates_blocks=False) for it in setup.sides
        ]
        if self._corrects and (own := setup.sides[0]).keeps_history:
            backtests[0].model.relearned_from = {role: own.topic(role) for role in own.source_roles}
        return Source(name, backtests, self._outcomes(backtests), self._notes, late=True)

    def _read(self, end: int, doing: str, longest: int) -> Iterator[Run]:
        runs = self._backlog.runs(self._first, end, longest, cuts=(self._since, self._scored, self._until))
        return with_progress(runs, self._backlog.size(self._first, end), doing, lambda run: len(run.times))

    def _counted(self, run: Run) -> Run:
        self._records += len(run.times) * bool(self._since <= run.times[0] < self._until)
        return run

    def _outcomes(self, backtests: list[Backtest]) -> Iterator[Outcome]:
        sides, reached = [(it, RunDecoder(it.settings)) for it in backtests], 0
        longest = backtests[0].settings.drift.window if self._setup.watches_drift else LONGEST_RUN
        for run in self._read(self._until, "Backtest", longest):
            reached = int(run.times[-1])
            outcome, *_ = [self._step(*side, run) for side in sides]
            if outcome:
                yield outcome
        for (backtest, decoder), whose in zip(sides, ("", " under --against"), strict=False):
            first = f"The first: {preview(decoder.first_refusal, 300)}"
            refused = [f"Records refused{whose}: {decoder.refusals:,}. {first}"] * bool(decoder.refusals)
            if not backtest.counts["answered"] + backtest.counts["learned"]:
                raise ShoalError(" ".join(["No event could be replayed.", *refused]))
            backtest.check_names()
            self._notes += refused
        self._notes.append(f"The last record replayed is of {moment(reached, 'milliseconds')}.")

    def _step(self, backtest: Backtest, decoder: RunDecoder, run: Run) -> Outcome | None:
        batch, times = decoder.batch(run)
        if backtest.settings.serve.enabled:
            batch = batch._replace(events=[unanswered(it, backtest.settings.features) for it in batch.events])
        batch = batch._replace(events=self._label_index.corrected(batch.events))
        if run.times[0] < self._since:
            backtest.prepare(batch)
            return None
        is_scored = run.times[0] >= self._scored
        return backtest.take(
            batch, _truths(batch.events, times, self._label_index, backtest) if is_scored else None
        )


def _truths(
    events: list[Event], times: Integers, label_index: LabelIndex, backtest: Backtest
) -> list[Label | None]:
    """With a default, an event counts only once its wait has ended, or else only the exceptions would."""
    rules, found = backtest.settings.labels, label_index.labels(events)
    wait, truths = 1000 * rules.wait, [event.label for event in events]
    for place, (event, then) in enumerate(zip(events, times.tolist(), strict=True)):
        if event.label is None and event.features is not None and event.id is not None:
            truths[place], came = found.get(place, (rules.default, then))
            backtest.counts["after_wait"] += came - then > wait
            if rules.default is not None and then + wait >= label_index.last_time:
                truths[place] = None
    return truths


def _first_needed(settings: Settings, since: int) -> int:
    """A saved model has no waiting events, aggregates or histories, so the input before `since` rebuilds them."""
    if settings.keeps_history:
        return 0
    return max(0, since - round(1000 * (settings.labels.wait + settings.labels.early_wait)))


def _notes(settings: Settings, changed: int, latest_wins: bool) -> Iterator[str]:
    if changed:
        rule = "The latest of each counts as if it had come first." if latest_wins else _FIRST_STANDS
        yield f"Ids whose label was changed: {changed:,}. {rule}"
    if settings.decision.blocks and settings.labels.default is not None:
        yield (
            "The input does not tell which events the deployment blocked. Unless they have `learn: false`, they are "
            "scored with the default label, and learned with it where this run lets them through."
        )


def _time(flag: str, text: str | None, default: int) -> int:
    if not text:
        return default
    # A row, a year or a snapshot's number would pass for a moment of 1970.
    if not (text.isdecimal() and len(text) < len("20270301")):
        with suppress(ValueError):
            return milliseconds(text, unit=None)
    raise ShoalError(f"{flag} takes a time such as 2027-03-01T08:00 (UTC), and not {text!r}.")
