"""Reads all that the input topics hold, in order of stream time, without joining the group or committing."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka.clients import TIMEOUT, Clients, Source, closed_in_time
from shoal.kafka.decoding import decoders_by_topic, timestamps_of
from shoal.kafka.lanes import Lane, take_merged
from shoal.kafka.reader import Heartbeat
from shoal.kafka.registry import SchemaRegistry
from shoal.kafka.sample import OffsetRange, fetch, offset_ranges, without_errors
from shoal.kernels.arrays import Integers
from shoal.pipeline.batch import LABELS_TOPIC, Batch
from shoal.pipeline.clock import END_OF_TIME, least_leap
from shoal.pipeline.timestamps import FURTHEST_AHEAD_MS
from shoal.records.changes.events import ignored_among
from shoal.records.formats.framed import UNAVAILABLE

_ALL_LANES_BYTES, _LEAST_LANE_BYTES = 32 << 20, 1 << 20
_SILENCE_SECONDS = 60
LONGEST_RUN = 4000


class Run(NamedTuple):
    """Consecutive records of the merged input, and the stream time of each."""

    messages: list[Message]
    times: Integers


class RunDecoder:
    """Reads runs as the worker would, and as if all events were on one partition."""

    def __init__(self, settings: Settings) -> None:
        self._registry, self._labels = SchemaRegistry(settings, TIMEOUT), settings.topics.labels
        self.decoders = decoders_by_topic(settings, self._registry)
        self.refusals, self.first_refusal = 0, ""

    def batch(self, run: Run) -> tuple[Batch, Integers]:
        """The run's events, less refused and ignored records, and their stream times."""
        self._registry.begin_batch()
        topics, events = np.array(list(map(Message.topic, run.messages))), np.empty(len(run.times), object)
        kept = np.ones(len(events), np.bool_)
        for topic, decoder in self.decoders.items():
            places = np.flatnonzero(topics == topic)
            found, refusals = decoder.decode([run.messages[at] for at in places.tolist()])
            for refusal in refusals.values():
                if refusal.reason == UNAVAILABLE:
                    raise ShoalError(refusal.detail)
                self.refusals += 1
                self.first_refusal = self.first_refusal or refusal.detail
            events[places] = np.fromiter(found, object, len(found))
            kept[places[[*refusals, *(ignored_among(found) if decoder.reads_changes else ())]]] = False
        messages = [run.messages[at] for at in np.flatnonzero(kept).tolist()]
        partitions = np.where(topics[kept] == self._labels, LABELS_TOPIC, 0)
        keys = list(map(Message.key, messages))
        return Batch(events[kept].tolist(), keys, partitions, timestamps_of(messages)), run.times[kept]


class Backlog:
    """The input topics, up to where they ended when this was constructed."""

    def __init__(self, clients: Clients, heartbeat: Heartbeat = lambda: None) -> None:
        self._clients, self._rules, self._heartbeat = clients, clients.settings.labels, heartbeat
        self.decoder = RunDecoder(clients.settings)
        self._held = {
            (topic, number): held
            for topic in self.decoder.decoders
            for number, held in sorted(offset_ranges(clients, topic, TIMEOUT).items())
        }

    def size(self, since: int, until: int) -> int:
        """An upper bound on the number of records between these times."""
        with closed_in_time(self._clients.reader()) as consumer:
            starts = self._offsets(consumer, since)
            ends = self._offsets(consumer, until) if self._rules.clock == "kafka" else self._ends()
        return sum(max(0, end - start) for start, end in zip(starts, ends, strict=True))

    def cut_short(self, since: int) -> list[str]:
        """The topics that may have lost records of that time or later."""
        with closed_in_time(self._clients.reader()) as consumer:
            starts = zip(self._held.items(), self._offsets(consumer, since), strict=True)
        return sorted({topic for ((topic, _), held), start in starts if start == held.start > 0})

    def runs(
        self, since: int, until: int, longest: int = LONGEST_RUN, cuts: tuple[int, ...] = ()
    ) -> Iterator[Run]:
        """The records between two times, in runs of at most `longest`. A run also ends at each time in `cuts`."""
        for messages, times in self._merged(since):
            first, last = np.searchsorted(times, [since, until]).tolist()
            edges = sorted(
                {*range(first, last, longest), *np.searchsorted(times, cuts).clip(first, last), last}
            )
            for start, stop in pairwise(edges):
                yield Run(messages[start:stop], times[start:stop])
            if last < len(times):
                return

    def _merged(self, since: int) -> Iterator[Run]:
        room = max(_LEAST_LANE_BYTES, _ALL_LANES_BYTES // len(self._held))
        of_labels = [topic == self._clients.settings.topics.labels for topic, _ in self._held]
        # A fetch is given up for another partition's, so little is fetched ahead.
        properties = {
            "fetch.wait.max.ms": 10,
            "queued.max.messages.kbytes": 1024,
            "queued.min.messages": 5000,
        }
        with closed_in_time(self._clients.reader(**properties)) as consumer:
            lanes, ends = list(map(Lane, self._offsets(consumer, since), of_labels)), self._ends()
            while any(lane.messages or lane.next_offset < end for lane, end in zip(lanes, ends, strict=True)):
                due = 2 * END_OF_TIME
                for source, lane, end in zip(self._held, lanes, ends, strict=True):
                    if lane.next_offset < end and not lane.holds(room // 2):
                        self._fill(consumer, source, lane, room)
                    due = min(due, lane.unfetched_rank) if lane.next_offset < end else due
                yield Run(*take_merged([(lane, int((lane.ranks() <= due).sum())) for lane in lanes]))

    def _fill(self, consumer: Consumer, source: Source, lane: Lane, room: int) -> None:
        """Fetch until the lane is full, or its partition ends."""
        (topic, number), end = source, self._held[source].end
        wanted, leap = (
            {number: OffsetRange(lane.next_offset, end)},
            least_leap(round(1000 * self._rules.wait)),
        )
        for messages in fetch(consumer, topic, wanted, _SILENCE_SECONDS):
            self._heartbeat()
            if messages:
                lane.add(messages, self.decoder.decoders[topic].stream_times(messages), leap)
            if lane.holds(room):
                return
        lane.next_offset = end

    def _offsets(self, consumer: Consumer, moment: int) -> list[int]:
        """For each partition, the offset from which to read all records of that time or later."""
        if moment >= END_OF_TIME:
            return self._ends()
        moment -= FURTHEST_AHEAD_MS * (self._rules.clock == "time")
        if moment <= 0:
            return [held.start for held in self._held.values()]
        try:
            found = without_errors(
                consumer.offsets_for_times([TopicPartition(*it, moment) for it in self._held], TIMEOUT)
            )
        except KafkaException as error:
            raise self._clients.unreachable(error) from None
        return [
            end if it.offset < 0 else min(it.offset, end) for it, end in zip(found, self._ends(), strict=True)
        ]

    def _ends(self) -> list[int]:
        return [held.end for held in self._held.values()]
