"""Keeps this replica's partitions in step with each other and with the other replicas', by stream time."""

import time

from shoal.config import Settings
from shoal.kafka.clients import Source
from shoal.kafka.loop.merge import MergedInputs, is_replayed
from shoal.kafka.loop.progress import Survey
from shoal.kafka.storage.marks import Mark
from shoal.pipeline.clock import END_OF_TIME, Conditions, Load
from shoal.pipeline.step import Pipeline
from shoal.state.gauges import SAMPLED_OUT
from shoal.state.verbs import PRIORITIES

_SILENT_SECONDS = 10.0
_SETTLED_SECONDS = 1.0
"""A producer's records reach the partitions a little apart, so one that has only just ended may yet go on."""
_GIVE_UP_SECONDS = 10.0
"""Events wait this long for partitions elsewhere that do not move, as those of a replica that has died."""
_STRAYS_PARTS = 8
"""With this part of `labels.max_early` taken, one partition's labels may be far ahead of another's events."""
_LEAD_PARTS = 8
"""Near `labels.max_waiting`, a replica may lead the slowest by this part of the wait."""


class _ExpiringLimit:
    """Gives a limit back, unless it has stood still for too long."""

    def __init__(self) -> None:
        self._limit, self._moved_at = END_OF_TIME, 0.0

    def __call__(self, limit: int, renewed: bool = False) -> int:
        if limit != self._limit or renewed:
            self._limit, self._moved_at = limit, time.monotonic()
        return END_OF_TIME if time.monotonic() - self._moved_at > _GIVE_UP_SECONDS else limit


class Pace:
    def __init__(
        self, settings: Settings, sources: list[Source], inputs: MergedInputs, pipeline: Pipeline
    ) -> None:
        self._settings, self._inputs, self._pipeline = settings, inputs, pipeline
        self._sources = sources
        self._events = [source for source in sources if source[0] == settings.topic("events")]
        self._survey, self._conditions = Survey(), Conditions()
        self._moved: dict[Source, tuple[int, float]] = {}
        """Each partition's offset, and when it got there."""
        self._unread: dict[Source, int] = {}
        """For each partition that has had a lane, the time of its first unread record when it last had one."""
        self._gate, self._replay_gate, self._follow_limit = (
            _ExpiringLimit(),
            _ExpiringLimit(),
            _ExpiringLimit(),
        )
        self._starting, self._ordered, self._own_until = True, False, END_OF_TIME
        self._idle_at = 0.0
        self.replay_time = 0
        """In a replay among several replicas, the time up to which this one knows its input. Else 0."""
        inputs.orders_replays = len(sources) > 1

    @property
    def follow_until(self) -> int:
        """What other replicas have learned from later records is still the future here."""
        return self._follow_limit(self._own_until)

    @property
    def waits_for_others(self) -> bool:
        """They may be waiting too, until a commit tells them how far this one would go."""
        return bool(self.replay_time) and self._inputs.replay_gate < self._own_until < END_OF_TIME

    @property
    def hurried(self) -> bool:
        """Whether events may be waiting for the next survey."""
        is_gated = max(self._inputs.replay_gate, self._own_until) < END_OF_TIME
        return self._crowded or bool(self.replay_time and is_gated)

    @property
    def fullness(self) -> float:
        """Of the room for waiting events."""
        return self._pipeline.limit.fullness(self._conditions.elsewhere.waiting)

    @property
    def served_until(self) -> int:
        times = [state.believed_time for state in self._pipeline.partitions.values()]
        if self._settings.labels.clock == "kafka":
            times += [position.time for position in self._inputs.positions.values()]
        return max(times, default=0)

    @property
    def _crowded(self) -> bool:
        return self.fullness > 7 / 8

    def steer(
        self, survey: Survey, restored: bool, strays_offset: int, lesson_share: float, most_late: int
    ) -> None:
        """Call between transactions."""
        self._survey, labels = survey, self._settings.labels
        self._starting &= not restored
        marks = [survey.marks.get(it, Mark()) for it in self._events if it not in self._inputs.positions]
        thresholds = [mark.sampled_out for mark in marks if mark.waiting]
        waiting, entities = sum(mark.waiting for mark in marks), sum(mark.entities for mark in marks)
        event_time, active = max((mark.event_time for mark in marks), default=0), self._active()
        elsewhere = Load(waiting, entities, min(thresholds, default=PRIORITIES), event_time)
        self._conditions = Conditions(
            strays_offset=strays_offset,
            offered_until=min((mark.strays_offset for mark in marks), default=END_OF_TIME),
            lesson_share=lesson_share,
            most_late=most_late,
            active=active,
            elsewhere=elsewhere,
            idle=self._read_to_the_end() - active if self._settings.forecast.period else frozenset(),
            now=round(1000 * time.time()),
        )
        self._hold_early_labels()
        # Order across partitions costs time, and matters only once a label or an expiry depends on it.
        many_strays = _STRAYS_PARTS * len(self._pipeline.shared.strays) > labels.max_early
        self._ordered |= bool(self._settings.topics.labels) or labels.default is not None or many_strays
        if (self._ordered or labels.clock == "time") and len(self._sources) > 1:
            self._inputs.on = True
        elif self._inputs.on:
            self._inputs.stop_if_caught_up()
        self._inputs.labels_wait = all(source in self._inputs.positions for source in self._events)

    def conditions(self) -> Conditions:
        """For the records that have been fetched so far. It also sets how far the next may go."""
        if len(self._sources) == 1:
            return self._conditions
        lanes, survey, now = self._inputs.lanes, self._survey, time.monotonic()
        here = {source: self._inputs.unread_from(source) for source in lanes}
        away = {source: survey.unread_from(source) for source in self._sources if source not in here}
        # What has just ended, or had at the survey, may have brought more since.
        for source, lane in lanes.items():
            self._unread[source] = min(here[source], max(lane.fetched_until, survey.newest))
        recent = {
            it: self._unread[it] for it, lane in lanes.items() if now - lane.heard_at < _SETTLED_SECONDS
        }
        away_until = min([survey.newest, *away.values()]) if away else END_OF_TIME - 1
        self._set_gate(away, away_until)
        replayed = {source: until for source, until in recent.items() if away and is_replayed(until)}
        own = (until for source, until in (here | away | replayed).items() if self._brings_events(source))
        clock = max((state.believed_time for state in self._pipeline.partitions.values()), default=0)
        self._own_until = min(own, default=END_OF_TIME)
        return self._conditions._replace(
            read_until=min([away_until, *here.values(), *recent.values()]),
            newest=max(survey.newest, clock),
            events_until=self._keep_in_step(clock),
        )

    def mark(self, source: Source, topic_id: str) -> Mark:
        """What the other replicas are told of a partition."""
        position = self._inputs.positions[source]
        mark = Mark(position.time, topic_id)
        if self._is_own_events(source):
            state = self._pipeline.partitions[source[1]]
            clock, threshold = state.believed_time, int(state.gauges[SAMPLED_OUT])
            mark = Mark(
                clock,
                topic_id,
                waiting=len(state.waiting),
                entities=len(state.histories),
                sampled_out=threshold,
                strays_offset=self._conditions.strays_offset,
                event_time=state.event_time,
            )
        if source in self._inputs.lanes:
            unread = self._unread.get(source, 0)
            return mark._replace(unread_from=unread, reach=max(unread, self._inputs.reach(source)))
        # An abort resets the position's time, and a record that is put back lowers it.
        known = min(position.time, self._unread.get(source, 0)) if self._inputs.on else mark.time
        return mark._replace(unread_from=known, reach=known)

    def _is_own_events(self, source: Source) -> bool:
        return source[0] == self._events[0][0] and source in self._inputs.positions

    def _brings_events(self, source: Source) -> bool:
        """Of this replica's partitions, all but the labels topic's: served events are events too."""
        return source[0] != self._settings.topics.labels and source in self._inputs.positions

    def _read_to_the_end(self) -> frozenset[int]:
        own = list(filter(self._brings_events, self._inputs.positions))
        return frozenset({it[1] for it in own} - {it[1] for it in own if not self._inputs.is_at_end(it)})

    def _active(self) -> frozenset[int]:
        now, before = time.monotonic(), self._moved
        self._moved = {
            source: before[source] if before.get(source, (-1, 0))[0] == each.offset else (each.offset, now)
            for source, each in self._inputs.positions.items()
        }
        lately = (source for source, (_, then) in self._moved.items() if now - then < _SILENT_SECONDS)
        return frozenset(source[1] for source in lately if self._brings_events(source))

    def _keep_in_step(self, clock: int) -> int:
        """In a replay, no replica goes further than the others soon will. Returns up to when labels count here."""
        others = [self._survey.reach(it) for it in self._events if it not in self._inputs.positions]
        gate = self._replay_gate(min(others, default=END_OF_TIME), self._starting)
        self._inputs.replay_gate = gate = gate if is_replayed(gate) else END_OF_TIME
        until, self.replay_time = self._own_until, 0
        if until == END_OF_TIME or not self._inputs.on:
            self._idle_at = time.monotonic()
        # A backlog may have come to all replicas since the survey.
        if others and max(self._survey.asked_at, time.monotonic() - _GIVE_UP_SECONDS) < self._idle_at:
            self._inputs.replay_gate = 0
        if others and is_replayed(clock if until == END_OF_TIME else until):
            until = min(until, gate)
            self.replay_time = max(1, clock, until % END_OF_TIME)
        return until

    def _set_gate(self, away: dict[Source, int], away_until: int) -> None:
        """Events do not overtake labels that are read elsewhere. Near the limit, they do not outrun any partition."""
        labels = [until for source, until in away.items() if source[0] == self._settings.topics.labels]
        gate = min(labels, default=END_OF_TIME)
        if self._crowded:
            self._inputs.on = self._ordered = True
            lead = round(1000 * self._settings.labels.wait / _LEAD_PARTS)
            slowest = min(map(self._survey.unread_from, self._sources))
            gate = min(gate, max(away_until, slowest) + lead)
        self._inputs.events_gate = self._gate(gate, self._starting)

    def _hold_early_labels(self) -> None:
        """The labels topic could run so far ahead of the events that the strays overflow.

        At the start it waits for the events, and for a survey, since a stray's wait counts from the group's time.
        """
        survey, strays = self._survey, len(self._pipeline.shared.strays)
        events_until = min(
            survey.unread_from(it) for it in self._sources if it[0] != self._settings.topics.labels
        )
        for source in self._inputs.positions:
            if source[0] == self._settings.topics.labels:
                ahead = (
                    strays > self._settings.labels.max_early // 2
                    and self._unread.get(source, 0) > events_until
                )
                self._inputs.hold(source, ahead or self._starting or not survey.marks)
            elif self._settings.forecast.horizon:
                # An entity that has moved needs its former partition restored.
                self._inputs.hold(source, self._starting)
