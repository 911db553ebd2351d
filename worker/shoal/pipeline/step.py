"""The one pipeline behind the worker and the backtest."""

from collections.abc import Callable

import numpy as np

from shoal.config import Settings
from shoal.formats.lessons import Examples, Lesson
from shoal.learners.batch import LEARN, LEARN_LATE, PREDICT, Steps
from shoal.learners.decision import decide
from shoal.monitor.served import score, summarise
from shoal.pipeline import sampling
from shoal.pipeline.batch import Batch, Outcome
from shoal.pipeline.classes import Classes
from shoal.pipeline.clock import FOREVER, Progress
from shoal.pipeline.join import Join
from shoal.pipeline.join_arrays import Rules
from shoal.replica.model import Model
from shoal.state.partition import PartitionState
from shoal.state.store import Store

_DEFAULT_BURST = 20_000


class Pipeline:
    """The same events in the same order give the same outputs, however they are cut into batches."""

    def __init__(self, settings: Settings, partition_count: int = 1) -> None:
        self.partitions: dict[int, PartitionState] = {}
        """The partitions that this replica serves."""
        self.strays = Store()
        """Labels that have found no event yet, on any replica."""
        self.strays_offset = 0
        """How far the strays topic has been read. It becomes the owner of each new stray."""
        self.progress = Progress()
        self.lesson_share = 1.0
        """Below 1 under overload."""
        self._settings, self._partition_count = settings, partition_count
        self._random = np.random.default_rng()
        self._forecasts = None
        if settings.forecast.horizon:  # Imported only then, so that other deployments start sooner.
            from shoal.pipeline.forecast.stage import ForecastStage

            self._forecasts = ForecastStage(settings.forecast, self.partitions, partition_count)

    def add_partition(self, number: int, state: PartitionState) -> None:
        self.partitions[number] = state
        self.strays.bookmarks.pop(f"offered to {number}", None)
        self.strays.commit()

    @property
    def has_idle_work(self) -> bool:
        """Whether a step on an empty batch could do anything: join strays, or expire what was held back."""
        held_back = self.progress.read_until != FOREVER and any(
            len(p.waiting) for p in self.partitions.values()
        )
        return bool(self.partitions) and (held_back or bool(len(self.strays)))

    def step(self, model: Model, batch: Batch, meanwhile: Callable[[], object] | None = None) -> Outcome:
        """Join labels to events, then predict and learn in the order of arrival."""
        classes = Classes()
        join = Join(batch, self.partitions, self.strays, classes, self._rules(classes))
        _, table, served, views = join.rows

        steps = self._affordable(join.steps, model)
        answers = model.classifier.run(table, steps, views, self._settings.explain, meanwhile)
        chosen = decide(answers, self._settings.decision)
        answered = steps.rows[steps.actions & PREDICT != 0]
        served[answered] = summarise(answers, chosen)
        forecasted = None
        if self._forecasts and model.forecaster:
            # Under overload whole batches go unlearned, which favours no class.
            learning = not model.paused and self._random.random() < self.lesson_share
            forecasted = self._forecasts.step(model.forecaster, batch, join, table, answers, chosen, learning)
        join.keep()

        learned = sampling.count_lessons(steps)
        lessons: list[Lesson] = [Examples.of(table, steps, views)] if learned else []
        lessons += forecasted.lessons if forecasted else []
        skipped = sampling.count_lessons(join.steps) - learned
        join.counts.update({"learned": learned, "paused" if model.paused else "overloaded": skipped})
        judged = (join.steps.actions == PREDICT | LEARN) | (join.steps.actions == LEARN_LATE)
        rows, labels = join.steps.rows[judged], join.steps.labels[judged]
        scored = score(served[rows], labels, classes.labels, answers.classes) if len(rows) else None
        return Outcome(
            batch=batch,
            table=table,
            answered=answered,
            answers=answers,
            chosen=chosen,
            epoch=model.epoch,
            lessons=lessons,
            scored=scored,
            label_delays=join.delays,
            counts=join.counts,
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

    def _affordable(self, steps: Steps, model: Model) -> Steps:
        if model.paused:
            return sampling.without_lessons(steps)
        return sampling.sample(steps, self.lesson_share, self._random) if self.lesson_share < 1 else steps

    def _rules(self, classes: Classes) -> Rules:
        labels, shares = self._settings.labels, self._partition_count
        return Rules(
            wait=round(labels.wait * 1000),
            early_wait=round(labels.early_wait * 1000),
            default_label=int(classes.places([labels.default])[0]),
            default_burst=max(100, _DEFAULT_BURST // shares),
            max_waiting=max(1, labels.max_waiting // shares),
            max_labelled=max(1, labels.remembered_ids // shares),
            max_strays=labels.max_early,
            read_until=self.progress.read_until,
            newest=self.progress.newest,
            expires_strays=0 in self.partitions,  # One replica does it for all, so each is counted once.
            strays_offset=self.strays_offset,
        )
