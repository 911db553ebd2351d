"""Puts a backlog's records in order of time across partitions, which Kafka delivers in large pieces of one."""

import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from shoal.kafka.clients import Clients, Source
from shoal.kafka.decoding import decoders_by_topic
from shoal.kafka.lanes import Lane, take_merged
from shoal.kafka.loop.inputs import Inputs, source_of
from shoal.kafka.registry import SchemaRegistry
from shoal.kernels.arrays import Integers
from shoal.pipeline.clock import END_OF_TIME, least_leap

_FRESH_MS = 2000
"""An event that was sent this lately waits for nothing: someone may be waiting for its answer."""
_REPLAY_MS = 300_000
_REACH_BATCHES = 10
"""About half a second of work, which is how long the other replicas take to hear of a commit."""
_GIVE_UP_SECONDS = 5.0
_LONGEST_UNPOLLED = 0.2
"""However full the lanes are, since only a poll hears of a rebalance, and keeps this replica in its group."""
_ALL_LANES_BYTES, _LEAST_LANE_BYTES = 64 << 20, 2 << 20


def is_replayed(stream_time: int) -> bool:
    """Whether it is so long ago that the right order matters more than a quick answer."""
    return stream_time < time.time() * 1000 - _REPLAY_MS


class MergedInputs(Inputs):
    """Once it is on, a record is due only when no partition can still bring an earlier one."""

    def __init__(
        self, clients: Clients, instance: str, compacted: Collection[str], registry: SchemaRegistry
    ) -> None:
        super().__init__(clients, instance, compacted)
        self.on = self.orders_replays = False
        self.replay_gate = END_OF_TIME
        """Later events of a replay wait for the other replicas' events."""
        self._reach, self._poll_by = 0, 0.0
        self.events_gate = END_OF_TIME
        """Later events wait, for the sake of partitions that are not read here."""
        self.labels_wait = True
        """Otherwise they run ahead, because other replicas wait for them."""
        self._lanes: dict[Source, Lane] = {}
        settings, self._labels = clients.settings, clients.settings.topics.labels
        self._leap = least_leap(round(1000 * settings.labels.wait))
        self._decoders = decoders_by_topic(settings, registry)

    @property
    def lanes(self) -> dict[Source, Lane]:
        """Those of the partitions that are being read. What was fetched before a seek is void."""
        return {source: lane for source, lane in self._lanes.items() if self._reading(source)}

    def unread_from(self, source: Source) -> int:
        """The time of the lane's first record that has not been given out, as far as is known."""
        lane = self._lanes[source]
        if lane.messages:
            return int(lane.turns[0])
        return lane.fetched_until if self._is_behind(source) else END_OF_TIME

    def is_at_end(self, source: Source) -> bool:
        return 0 <= self._high(source) <= self.positions[source].offset

    def reach(self, source: Source) -> int:
        """The time of a record that is a few commits ahead in the lane, or 0."""
        turns = self._lanes[source].turns
        return int(turns[: 1 + self._reach // len(self._lanes)].max(initial=0))

    def stop_if_caught_up(self) -> None:
        lanes = self.lanes.items()
        if not any(lane.messages or lane.paused or self._is_behind(source) for source, lane in lanes):
            self.on, self._lanes = False, {}

    def _seek(self) -> None:
        self._lanes = self.lanes
        super()._seek()

    def _consume(self, limit: int, timeout: float) -> list[Message]:
        self._reach = _REACH_BATCHES * limit
        if not self.on:
            fetched = super()._consume(limit, timeout)
            ends = (message.timestamp()[1] for message in fetched[:1] + fetched[-1:])
            self.on = self.orders_replays and any(it > 0 and is_replayed(it) for it in ends)
            if not self.on:
                return fetched
            self._update_lanes()
            return self._receive(fetched)
        deadline, notices, polled = time.monotonic() + timeout, list[Message](), False
        while True:
            self._update_lanes()
            due, left = self._due(limit), deadline - time.monotonic()
            is_enough = sum(map(len, due.values())) >= limit
            may_return = polled or time.monotonic() < self._poll_by
            if (is_enough and may_return) or notices or (polled and left <= 0):
                return self._take(due, limit) + notices
            notices = self._receive(super()._consume(limit, 0 if is_enough else max(0, left)))
            polled, self._poll_by = True, time.monotonic() + _LONGEST_UNPOLLED

    def _update_lanes(self) -> None:
        """Have a lane for each partition that is being read, and fetch no more for one that is full."""
        reading = {source: each for source, each in self.positions.items() if not each.needs_seek}
        self._lanes = {
            source: self._lanes.get(source) or Lane(each.offset, source[0] == self._labels)
            for source, each in reading.items()
        }
        room = max(_LEAST_LANE_BYTES, _ALL_LANES_BYTES // max(1, len(self._lanes)))
        for source, lane in self._lanes.items():
            if not lane.paused and lane.holds(room):
                self.consumer.pause([TopicPartition(*source)])
                lane.paused = True
            elif lane.paused and not lane.holds(room // 2):
                with suppress(KafkaException):  # It is tried again.
                    self.consumer.resume([TopicPartition(*source)])
                    self.consumer.seek(TopicPartition(*source, lane.next_offset))
                    lane.paused = False

    def _receive(self, fetched: list[Message]) -> list[Message]:
        """Returns the notices that cannot wait."""
        by_source, notices = defaultdict[Source, list[Message]](list), []
        for message in fetched:
            if message.error() is None:
                by_source[source_of(message)].append(message)
            else:
                notices.append(message)
        for source, messages in by_source.items():
            if (lane := self._fetching(source)) and (
                new := [each for each in messages if (each.offset() or 0) >= lane.next_offset]
            ):
                lane.add(new, self._decoders[source[0]].stream_times(new), self._leap)
                lane.heard_at = time.monotonic()
        return [notice for notice in notices if not self._keep_if_end(notice)]

    def _keep_if_end(self, notice: Message) -> bool:
        source, error = source_of(notice), notice.error()
        if error is None or error.code() != KafkaError._PARTITION_EOF:
            return False
        if (lane := self._fetching(source)) and (offset := notice.offset() or 0) >= lane.next_offset:
            lane.next_offset, lane.end_notice, lane.empty_until = offset, notice, self._high(source)
        return True

    def _fetching(self, source: Source) -> Lane | None:
        lane = self._lanes.get(source)
        return lane if lane and not lane.paused and self._reading(source) else None

    def _due(self, limit: int) -> dict[Source, Integers]:
        """For each lane, the ranks of its first records that may go."""
        awaited = (lane for source, lane in self._lanes.items() if self._is_awaited(source))
        until = labels_until = min((lane.unfetched_rank for lane in awaited), default=2 * END_OF_TIME)
        due, now, labels = {}, time.time() * 1000, {}
        for source, lane in self._lanes.items():
            if not lane.messages:
                continue
            ranks = lane.ranks(limit)
            if lane.of_labels:
                labels[source] = ranks
            elif abs(now - lane.messages[0].timestamp()[1]) < _FRESH_MS:
                due[source] = np.full(len(ranks), -1)
            else:
                gate = min(self.events_gate, self.replay_gate if is_replayed(lane.turns[0]) else END_OF_TIME)
                due[source] = ranks[ranks <= min(until, 2 * gate)]
                labels_until = int(ranks[len(due[source]) :].min(initial=labels_until))
        return due | {
            it: ranks[ranks <= labels_until] if self.labels_wait else ranks for it, ranks in labels.items()
        }

    def _take(self, due: dict[Source, Integers], limit: int) -> list[Message]:
        """The lowest ranks, in order of time, and the end of each lane that is then empty."""
        messages = list[Message]()
        if due:
            holders = np.repeat(np.arange(len(due)), list(map(len, due.values())))
            chosen = np.argsort(np.concatenate(list(due.values())), kind="stable")[:limit]
            counts = np.bincount(holders[chosen], minlength=len(due)).tolist()
            messages, _ = take_merged(
                [(self._lanes[it], count) for it, count in zip(due, counts, strict=True)]
            )
        for lane in self._lanes.values():
            if lane.end_notice is not None and not lane.messages:
                messages.append(lane.end_notice)
                lane.end_notice = None
        return messages

    def _is_awaited(self, source: Source) -> bool:
        """A partition that brings nothing, as without a leader, holds up the others only for a while."""
        lane, is_behind = self._lanes[source], self._is_behind(source)
        starved = is_behind and lane.is_short
        lane.starved_since = (lane.starved_since or time.monotonic()) if starved else None
        return is_behind and not (
            lane.starved_since and time.monotonic() - lane.starved_since > _GIVE_UP_SECONDS
        )

    def _is_behind(self, source: Source) -> bool:
        lane, high = self._lanes[source], self._high(source)
        return high < 0 or high > max(lane.next_offset, lane.empty_until)

    def _high(self, source: Source) -> int:
        """Negative until the first fetch is answered."""
        return self.consumer.get_watermark_offsets(TopicPartition(*source), cached=True)[1]
