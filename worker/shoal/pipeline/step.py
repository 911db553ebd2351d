"""The one pipeline behind the worker and the backtest. A step is `plan`, `run`, `finish`."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shoal.config import Settings
from shoal.formats.lessons import NO_ID, Examples, Lesson
from shoal.learners.batch import NO_LABEL, PREDICT, Answers, Estimates, Steps
from shoal.learners.classifier.classifier import Classifier
from shoal.monitor.served import score, summarise
from shoal.monitor.served_numbers import score_numbers, summarise_numbers
from shoal.pipeline import notices, sampling
from shoal.pipeline.arrivals import arrivals_of, id_keys
from shoal.pipeline.batch import Batch, Outcome
from shoal.pipeline.blocking import Blocking
from shoal.pipeline.clock import ALONE, END_OF_TIME, Conditions, least_leap
from shoal.pipeline.homes import Homes
from shoal.pipeline.join import Join, Joined
from shoal.pipeline.join_arrays import HAS_ID, Rules
from shoal.pipeline.labels import BatchLabels
from shoal.pipeline.limits import WaitingLimit, room_here
from shoal.pipeline.timestamps import misdated
from shoal.pipeline.weights import weighed_places, with_weights, without_weightless
from shoal.records.types import Event
from shoal.replica.model import Model
from shoal.state.gauges import CLOCK, DOUBTED, SAMPLED_OUT
from shoal.state.partition import PartitionState
from shoal.state.shared import SharedState
from shoal.state.verbs import PRIORITIES

if TYPE_CHECKING:
    from shoal.pipeline.served import ServedEvents

_DEFAULT_BURST = 20_000


class Plan(NamedTuple):
    model: Model
    joined: Joined
    steps: Steps
    """The join's steps, less tombstones and the lessons that a pause or overload leaves out."""
    prepared: Any
    """What `predictor.prepare` returned."""
    teaches_forecaster: bool
    rules: Rules
    conditions: Conditions
    blocking: Blocking | None
    outside: "ServedEvents | None"


class Pipeline:
    """The same events in the same order give the same outputs, however they are cut into batches."""

    def __init__(self, settings: Settings, partition_count: int = 1, simulates_blocks: bool = False) -> None:
        self._partitions: dict[int, PartitionState] = {}
        self.partitions: Mapping[int, PartitionState] = self._partitions
        """The state of each partition that this replica serves."""
        self.shared, self._homes = SharedState(), Homes(self.partitions)
        self._settings, self._partition_count = settings, partition_count
        self._simulates_blocks = simulates_blocks
        self.limit = WaitingLimit(settings, self.partitions, partition_count)
        self._random = np.random.default_rng()
        self.forecasts = self.aggregates = None
        self._has_served = False
        if settings.aggregates.by:
            from shoal.pipeline.aggregates.stage import AggregateStage

            self.aggregates = AggregateStage(
                settings.aggregates, settings.features.types, ticketed=settings.serve.enabled
            )
        if settings.forecast.horizon:  # Imported only then, so that other deployments start sooner.
            from shoal.pipeline.forecast.stage import ForecastStage

            self.forecasts = ForecastStage(settings, self.partitions, partition_count)

    def add_partition(self, number: int, state: PartitionState) -> None:
        self._partitions[number] = state
        self.shared.rewind(number)
        self._homes.reset()

    def drop_partition(self, number: int) -> None:
        del self._partitions[number]

    def stop_waiting(self, number: int, events: list[Event]) -> None:
        """For a partition's events whose label is known never to come."""
        self.partitions[number].waiting.delete(id_keys(events))

    def has_idle_work(self, conditions: Conditions) -> bool:
        """Whether a step on an empty batch could do anything: heed other replicas, or do what was held back."""
        news, held_back = (
            len(self.shared.strays) or len(self.shared.erasures),
            min(conditions.read_until, conditions.most_late) != END_OF_TIME,
        )
        if self.forecasts and self.forecasts.has_idle_work(conditions):
            return True
        return bool(self._silent(conditions)) or any(
            news or len(each.held) or (held_back and len(each.waiting)) for each in self.partitions.values()
        )

    def step(self, model: Model, batch: Batch, conditions: Conditions = ALONE) -> Outcome:
        plan = self.plan(model, batch, conditions)
        return self.finish(plan, self.run(plan))

    def plan(self, model: Model, batch: Batch, conditions: Conditions) -> Plan:
        """Join labels to events. Until the plan is finished or rolled back, the pipeline takes no other."""
        labels, share = BatchLabels(self._settings.target), conditions.lesson_share
        rules = self._rules(labels, model, conditions)
        partitions = self.partitions or self._stand_in(conditions)
        for state in () if batch.events else self._silent(conditions):
            state.gauges[CLOCK], state.gauges[DOUBTED] = min(conditions.newest, conditions.read_until), 0
        weighed = weighed_places(batch.events)
        homes = self._homes if self.partitions else Homes(partitions)
        records = arrivals_of(batch, labels, homes, self.shared, self._settings, weighed)
        if (outside := self._served_in(batch)) is not None:
            outside.displace(records, partitions, self.shared.ids)
        joined = Join(partitions, self.shared.strays).plan(batch, records, labels, rules)
        if outside is not None:
            outside.mark(joined)
        if self.aggregates:
            joined = self.aggregates.step(joined, outside)
        joined = with_weights(joined, weighed)
        steps = without_weightless(joined.steps)
        steps = sampling.sample(steps, share, self._random) if share < 1 else steps
        steps = sampling.without_lessons(joined.steps) if model.paused else sampling.without_idle(steps)
        blocks = Blocking.is_needed(joined, model.decision)
        blocking = Blocking(joined, model.decision, self._simulates_blocks) if blocks else None
        if blocking and outside:
            blocking.leave(outside.places)
        table, views = joined.rows.table, joined.rows.views
        prepared = model.predictor.prepare(table, steps, views, self._settings.explain)
        # Under overload the forecaster skips whole batches, which favours no class.
        teaches_forecaster = not model.paused and self._random.random() < share
        return Plan(model, joined, steps, prepared, teaches_forecaster, rules, conditions, blocking, outside)

    def run(self, plan: Plan) -> Answers | Estimates:
        """Predict and learn in the order of arrival. Nearly all of this is one kernel, which needs no GIL."""
        if plan.blocking and isinstance(classifier := plan.model.predictor, Classifier):
            return plan.blocking.run(classifier, plan.prepared)
        return plan.model.complete(plan.prepared, self._settings.quantiles)

    def finish(self, plan: Plan, answers: Answers | Estimates) -> Outcome:
        """Store the events that wait, score those that got their label, and forecast."""
        model, joined, steps, _, teaches, rules, conditions, blocking, outside = plan
        if blocking:
            joined, steps = blocking.settle(joined, steps)
        answered, served = steps.rows[steps.actions & PREDICT != 0], joined.rows.served
        chosen = model.choose(answers)
        served[answered] = (
            summarise(answers, chosen) if isinstance(answers, Answers) else summarise_numbers(answers)
        )
        if outside is not None:
            outside.summarise(joined)
        forecasted = None
        if self.forecasts and (forecaster := model.forecaster):  # First, as it gives events their time.
            most, elsewhere = self._settings.forecast.max_entities, conditions.elsewhere.entities
            room = room_here(most, elsewhere, len(self.partitions), self._partition_count)
            classes = np.array([*answers.classes, None] if isinstance(answers, Answers) else [None], object)
            guesses = classes[chosen].tolist()
            forecasted = self.forecasts.step(forecaster, joined, guesses, teaches, room, conditions)
        judged, truths, weights = Join(self.partitions, self.shared.strays).finish(joined)
        if self._partition_count > 1 or self._settings.serve.enabled:
            erased = self._exchange_notices(joined, rules, outside)
            joined.counts["erased"] += erased.pop("erased", 0)
            if forecasted:
                forecasted.counts.update(erased)
        scored = scored_numbers = None
        if len(judged) and isinstance(answers, Answers):
            scored = score(served, judged, truths, weights, steps.classes, answers.classes)
        elif len(judged):
            scored_numbers = score_numbers(served, judged, truths, weights, steps.classes)

        learned = sampling.count_lessons(steps)
        lessons: list[Lesson] = [self._examples(joined, steps, model)] if learned else []
        thinned = int(np.count_nonzero(joined.steps.weights == 0))
        skipped = sampling.count_lessons(joined.steps) - learned - thinned
        refused = answers.refused.get("classes", 0)
        joined.counts.update(learned=learned - refused, refused=refused, thinned=thinned)
        joined.counts.update({"paused" if model.paused else "overloaded": skipped})
        return Outcome(
            table=joined.rows.table,
            answered=answered,
            answers=answers,
            chosen=chosen,
            scored=scored,
            scored_numbers=scored_numbers,
            batch=joined.batch,
            epoch=model.epoch,
            lessons=lessons + (forecasted.lessons if forecasted else []),
            label_delays=joined.delays,
            counts=joined.counts,
            misdated=self._misdated(joined),
            positive=model.decision.positive,
            held_out=blocking.held_out() if blocking else None,
            resent=joined.repeats[joined.steps.actions & PREDICT != 0],
            forecasted=forecasted,
            given=outside.predictions() if outside else None,
        )

    def commit(self) -> None:
        for state in self.partitions.values():
            state.commit(among=len(self.partitions))
        self.shared.commit()
        if self.aggregates:
            self.aggregates.commit()

    def rollback(self) -> None:
        for state in self.partitions.values():
            state.rollback()
        self.shared.rollback()
        self._homes.reset()
        if self.aggregates:
            self.aggregates.rollback()

    def _served_in(self, batch: Batch) -> "ServedEvents | None":
        """None until the first served event, so that a worker without any pays nothing for them."""
        if not self._settings.serve.enabled:
            return None
        from shoal.formats.served import ServedEvent
        from shoal.pipeline.aggregates.tickets import Tickets
        from shoal.pipeline.served import ServedEvents

        if not self._has_served and ServedEvent in set(map(type, batch.events)):
            self._has_served = True
            if self.aggregates and self._partition_count > 1:
                self.aggregates.counted = Tickets(self._settings.labels.remembered_ids)
        return ServedEvents(batch.events) if self._has_served else None

    def _examples(self, joined: Joined, steps: Steps, model: Model) -> Examples:
        """The step's lessons for the log. Their ids are left out if one replica has always had every partition."""
        ids = None
        if len(self.partitions) < self._partition_count or model.learned_ids.runs:
            ids = joined.ids.copy()
            ids[np.flatnonzero(joined.records.traits & HAS_ID == 0)] = NO_ID
        return Examples.of(
            joined.rows.table, steps, joined.rows.views, ids, self._settings.labels.remembered_ids
        )

    def _silent(self, conditions: Conditions) -> list[PartitionState]:
        """The partitions without records whose clocks the group's time has passed."""
        now = min(conditions.newest, conditions.read_until)
        states = (state for number, state in self.partitions.items() if number not in conditions.active)
        return [state for state in states if state.gauges[CLOCK] < now]

    def _stand_in(self, conditions: Conditions) -> dict[int, PartitionState]:
        """A replica that reads only labels passes them through a partition that knows no id."""
        state = PartitionState()
        state.gauges[SAMPLED_OUT] = conditions.elsewhere.sampled_out % PRIORITIES
        return {self._partition_count: state}

    def _exchange_notices(self, joined: Joined, rules: Rules, outside: "ServedEvents | None") -> Counter[str]:
        """Tell other replicas of this batch's ids and tombstones, and apply theirs. Returns what was erased."""
        shared, records = self.shared, joined.records
        if len(self.partitions) < self._partition_count:
            # A served copy may have another key than its event, or another partitioner.
            keys: list[Any] = [None] * len(records.ids) if outside is not None else joined.batch.keys
            notices.note_ids(shared.ids, records, keys, rules)
            if outside:
                outside.note_homes(records, shared.ids, rules.strays_offset)
        if joined.counts["tombstones"]:
            notices.note_erasures(shared.erasures, records, rules)
        erased = notices.heed_erasures(
            shared.erasures, records, self.partitions, outside.records if outside else ()
        )
        if rules.expires_strays:
            notices.forget_old(shared, rules)
        return erased

    def _misdated(self, joined: Joined) -> Counter[str]:
        records, (causes, _, clocks) = joined.records, joined.origins
        bare = np.flatnonzero(joined.steps.actions == PREDICT)
        bare = bare[(records.traits[causes[bare]] & HAS_ID != 0) & (records.labels[causes[bare]] == NO_LABEL)]
        if not len(bare):
            return Counter()
        return misdated(joined.batch.events, causes[bare], records.times, clocks[bare], self._settings.labels)

    def _rules(self, labels: BatchLabels, model: Model, conditions: Conditions) -> Rules:
        settings, shares = self._settings.labels, self._partition_count
        wait, most_late = round(settings.wait * 1000), conditions.most_late
        return Rules(
            wait=wait,
            leap=least_leap(wait),
            early_wait=round(settings.early_wait * 1000),
            default_label=int(labels.places([settings.default])[0]),
            default_burst=min(most_late, max(100, _DEFAULT_BURST // shares)),
            most_late=most_late,
            max_waiting=self.limit.room(conditions.elsewhere.waiting),
            max_labelled=settings.remembered_ids,
            max_strays=settings.max_early,
            expires_strays=0 in self.partitions,  # One replica does it for all, so each is counted once.
            tells_labels=bool(self.aggregates) and settings.default is not None,
            # A later copy's aggregates count the event itself, and it lacks the holdout's weight.
            learns_first_copy=bool(self.aggregates or model.decision.blocks),
            read_until=conditions.read_until,
            newest=conditions.newest,
            strays_offset=conditions.strays_offset,
            offered_until=conditions.offered_until,
            served_until=conditions.events_until - 1,
            sampled_elsewhere=conditions.elsewhere.sampled_out,
        )
