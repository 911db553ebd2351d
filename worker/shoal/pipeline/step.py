"""The one pipeline behind the worker and the backtest. A step is `plan`, `run`, `finish`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shoal.config import Settings
from shoal.formats.lessons import Examples, Lesson
from shoal.learners.batch import PREDICT, Answers, Steps
from shoal.learners.classifier.classifier import Prepared
from shoal.learners.decision import decide
from shoal.monitor.served import score, summarise
from shoal.pipeline import sampling
from shoal.pipeline.batch import Batch, Outcome
from shoal.pipeline.clock import ALONE, END_OF_TIME, Conditions
from shoal.pipeline.join import Join, Joined, id_keys
from shoal.pipeline.join_arrays import Rules
from shoal.pipeline.labels import BatchLabels
from shoal.records.types import Event
from shoal.replica.model import Model
from shoal.state.partition import PartitionState
from shoal.state.store import Store

_DEFAULT_BURST = 20_000


class Plan(NamedTuple):
    model: Model
    joined: Joined
    steps: Steps
    """The join's, less tombstones and the lessons that a pause or overload leaves out."""
    prepared: Prepared
    teaches_forecaster: bool


class Pipeline:
    """The same events in the same order give the same outputs, however they are cut into batches."""

    def __init__(self, settings: Settings, partition_count: int = 1) -> None:
        self._partitions: dict[int, PartitionState] = {}
        self.partitions: Mapping[int, PartitionState] = self._partitions
        """Those that this replica serves."""
        self.strays = Store()
        """Labels that have found no event yet, on any replica."""
        self._settings, self._partition_count = settings, partition_count
        self._join, self._random = Join(self.partitions, self.strays), np.random.default_rng()
        self._forecasts = None
        if settings.forecast.horizon:  # Imported only then, so that other deployments start sooner.
            from shoal.pipeline.forecast.stage import ForecastStage

            self._forecasts = ForecastStage(
                settings.forecast, self.partitions, partition_count, settings.features.types
            )

    def add_partition(self, number: int, state: PartitionState) -> None:
        self._partitions[number] = state
        self.strays.rewind(number)

    def drop_partition(self, number: int) -> None:
        del self._partitions[number]

    def stop_waiting(self, number: int, events: list[Event]) -> None:
        """For a partition's events whose label is known never to come."""
        self.partitions[number].waiting.delete(id_keys(events))

    def has_idle_work(self, conditions: Conditions) -> bool:
        """Whether a step on an empty batch could do anything: join strays, or expire what was held back."""
        held_back = conditions.read_until != END_OF_TIME
        return any(len(self.strays) or (held_back and len(each.waiting)) for each in self.partitions.values())

    def step(self, model: Model, batch: Batch, conditions: Conditions = ALONE) -> Outcome:
        plan = self.plan(model, batch, conditions)
        return self.finish(plan, self.run(plan))

    def plan(self, model: Model, batch: Batch, conditions: Conditions) -> Plan:
        """Join labels to events. Until the plan is finished or rolled back, the pipeline takes no other."""
        labels, share = BatchLabels(), conditions.lesson_share
        joined = self._join.plan(batch, labels, self._rules(labels, conditions))
        steps = sampling.sample(joined.steps, share, self._random) if share < 1 else joined.steps
        steps = sampling.without_lessons(joined.steps) if model.paused else sampling.without_idle(steps)
        table, views = joined.rows.table, joined.rows.views
        prepared = model.classifier.prepare(table, steps, views, self._settings.explain)
        # Under overload the forecaster skips whole batches, which favours no class.
        return Plan(model, joined, steps, prepared, not model.paused and self._random.random() < share)

    def run(self, plan: Plan) -> Answers:
        """Predict and learn in the order of arrival. Nearly all of this is one kernel, which needs no GIL."""
        return plan.model.classifier.complete(plan.prepared)

    def finish(self, plan: Plan, answers: Answers) -> Outcome:
        """Store the events that wait, score those that got their label, and forecast."""
        model, joined, steps, _, teaches_forecaster = plan
        chosen, answered = decide(answers, model.decision), steps.rows[steps.actions & PREDICT != 0]
        joined.rows.served[answered] = summarise(answers, chosen)
        forecasted = None
        if self._forecasts and (forecaster := model.forecaster):  # First, as it gives events their time.
            forecasted = self._forecasts.step(forecaster, joined, answers, chosen, teaches_forecaster)
        judged, truths = self._join.finish(joined)
        scored = (
            score(joined.rows.served, judged, truths, steps.classes, answers.classes) if len(judged) else None
        )

        learned = sampling.count_lessons(steps)
        lessons: list[Lesson] = [Examples.of(joined.rows.table, steps, joined.rows.views)] if learned else []
        skipped = sampling.count_lessons(joined.steps) - learned
        refused = answers.refused.get("classes", 0)
        joined.counts.update(learned=learned - refused, refused=refused)
        joined.counts.update({"paused" if model.paused else "overloaded": skipped})
        return Outcome(
            table=joined.rows.table,
            answered=answered,
            answers=answers,
            chosen=chosen,
            scored=scored,
            batch=joined.batch,
            epoch=model.epoch,
            lessons=lessons + (forecasted.lessons if forecasted else []),
            label_delays=joined.delays,
            counts=joined.counts,
            forecasted=forecasted,
        )

    def commit(self) -> None:
        for state in self.partitions.values():
            state.commit()
        self.strays.commit()

    def rollback(self) -> None:
        for state in self.partitions.values():
            state.rollback()
        self.strays.rollback()

    def _rules(self, labels: BatchLabels, conditions: Conditions) -> Rules:
        settings, shares = self._settings.labels, self._partition_count
        return Rules(
            wait=round(settings.wait * 1000),
            early_wait=round(settings.early_wait * 1000),
            default_label=int(labels.places([settings.default])[0]),
            default_burst=max(100, _DEFAULT_BURST // shares),
            max_waiting=max(1, settings.max_waiting // shares),
            max_labelled=max(1, settings.remembered_ids // shares),
            max_strays=settings.max_early,
            expires_strays=0 in self.partitions,  # One replica does it for all, so each is counted once.
            conditions=conditions,
        )
