"""With `decision.blocks`, a flagged event's outcome is never known. A holdout is let through, weighted for all."""

import numpy as np
from numpy.typing import NDArray

from shoal.formats.waiting import STANDS_FOR
from shoal.kernels.arrays import Floats, Integers
from shoal.learners.batch import LEARN_LATE, NO_LABEL, PREDICT, Answers, Steps
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.classifier.event_learner import Prepared
from shoal.learners.decision import decide
from shoal.learners.labels import class_name
from shoal.learners.settings import MOST_WEIGHT, Decision
from shoal.pipeline.join import Joined
from shoal.pipeline.join_arrays import HAS_ID
from shoal.pipeline.weights import HOLDOUT, draws


def in_holdout(ids: Integers, decision: Decision) -> NDArray[np.bool_]:
    return draws(ids, HOLDOUT) < decision.holdout


def stopped(answers: Answers, decision: Decision) -> NDArray[np.bool_]:
    """Whether each answer is of the class that blocks."""
    stops = [bool(decision.blocks) and class_name(label) == decision.positive for label in answers.classes]
    return np.array([*stops, False])[decide(answers, decision)]


class Blocking:
    """Blocking within one step. A waiting event is stored with its weight, so later settings do not change it."""

    def __init__(self, joined: Joined, decision: Decision, simulated: bool) -> None:
        """If it is `simulated`, as in a backtest, a blocked event's own label is treated as if it never came."""
        records, self._decision = joined.records, decision
        self._stands_for = joined.rows.weights[:, STANDS_FOR]
        self._may_wait = (records.traits & HAS_ID != 0) & (records.labels == NO_LABEL)
        self._let_through = in_holdout(joined.ids, decision)
        self._needs_outcome = np.full(len(joined.ids), simulated)
        """The rows whose lesson is lost if they are blocked."""
        self._needs_outcome[joined.defaulted] = True
        self._answered = joined.steps.rows[joined.steps.actions & PREDICT != 0]
        self._flagged = np.zeros(0, np.bool_)

    def leave(self, rows: Integers) -> None:
        """Leave these rows' weights alone: `shoal serve` set them when it answered."""
        self._may_wait[rows] = False

    @staticmethod
    def is_needed(joined: Joined, decision: Decision) -> bool:
        return bool(decision.blocks or (joined.rows.weights[:, STANDS_FOR] != 1).any())

    def run(self, classifier: Classifier, prepared: Prepared) -> Answers:
        """A lesson may depend on a prediction of the same batch. The classifier then halts just before it."""
        steps = prepared[1]
        planned = steps._replace(labels=steps.labels.copy(), weights=steps.weights.copy())
        for until in self._halts(planned):
            factors = self._factors(planned)
            steps.weights[:] = _capped(planned.weights * factors)
            steps.labels[:] = np.where(factors > 0, planned.labels, NO_LABEL)
            prepared, answers = classifier.advance(prepared, self._decision, until)
            self._note(answers)
        steps.labels[:], steps.weights[:] = planned.labels, planned.weights
        return answers

    def held_out(self) -> NDArray[np.bool_]:
        """Whether each answer is flagged, but let through."""
        return np.asarray(self._flagged & self._let_through[self._answered])

    def settle(self, joined: Joined, steps: Steps) -> tuple[Joined, Steps]:
        """The join and the steps as they were run: without the blocked lessons, and with the holdout's weights."""
        kept = self._factors(joined.steps) > 0
        undone = np.count_nonzero(self._stands_for[joined.defaulted] == 0)
        joined.counts.update(
            blocked=int((~kept).sum()), defaulted=-int(undone), held_out=int(self.held_out().sum())
        )
        as_run, origins, repeats = self._as_run(joined.steps), joined.origins[:, kept], joined.repeats[kept]
        return joined._replace(steps=as_run, origins=origins, repeats=repeats), self._as_run(steps)

    def _as_run(self, steps: Steps) -> Steps:
        factors = self._factors(steps)
        return steps._replace(weights=_capped(steps.weights * factors)).take(factors > 0)

    def _factors(self, steps: Steps) -> Floats:
        """Each step's weight factor: 0 if blocked, 1/holdout if let through. A blocked event's real label gets 1."""
        stands_for = self._stands_for[steps.rows]
        by_row = np.where(self._needs_outcome[steps.rows], stands_for, np.maximum(stands_for, 1))
        return np.where(steps.actions == LEARN_LATE, by_row, np.float32(1))

    def _halts(self, steps: Steps) -> list[int]:
        predicts, predicted_at = np.flatnonzero(steps.actions & PREDICT), np.full(len(self._stands_for), -1)
        predicted_at[steps.rows[predicts]] = predicts
        at_stake = (self._needs_outcome | self._let_through) & (predicted_at >= 0)
        late, halts = np.flatnonzero((steps.actions == LEARN_LATE) & at_stake[steps.rows]), [0]
        for step, source in zip(late.tolist(), predicted_at[steps.rows[late]].tolist(), strict=True):
            if source >= halts[-1]:
                halts.append(step)
        return [*halts[1:], len(steps.rows)]

    def _note(self, answers: Answers) -> None:
        """Mark the events that these answers flag."""
        decision, rows = self._decision, self._answered[: len(answers.lessons)]
        self._flagged = stopped(answers, decision) & self._may_wait[rows]
        flagged = rows[self._flagged]
        self._stands_for[flagged] = self._let_through[flagged] / (decision.holdout or 1)


def _capped(weights: Floats) -> Floats:
    return np.minimum(weights, np.float32(MOST_WEIGHT))
