"""Whether the records' timestamps can run the waits for labels."""

from collections.abc import Sequence

from confluent_kafka import KafkaException, Message

from shoal.kafka.clients import Clients, closed_in_time
from shoal.kafka.commands.check.verdicts import SECONDS, Verdicts, failure
from shoal.kafka.decoding import TopicDecoder
from shoal.kafka.sample import OffsetRange, group_commits, offset_ranges, read
from shoal.pipeline.timestamps import clock_fault

_SAMPLE = 1000


def check_clock(clients: Clients, decoder: TopicDecoder, newest: Sequence[Message]) -> Verdicts:
    """Checks the oldest unread records too, since history that was sent today shows only there."""
    for which, messages in {"newest": newest, "oldest unread": _oldest_unread(clients)}.items():
        events, _ = decoder.decode(messages)
        if fault := clock_fault(events, [each.timestamp()[1] for each in messages], clients.settings.labels):
            yield failure("clock", f"Among the {which} records, {fault}")
            return


def _oldest_unread(clients: Clients) -> list[Message]:
    topic = clients.settings.topic("events")
    held = offset_ranges(clients, topic, SECONDS)
    with closed_in_time(clients.observer()) as consumer:
        try:
            committed = group_commits(consumer, ((topic, number) for number in held), SECONDS)
        except KafkaException:
            return []  # The check of the group has said why.
    wanted = {}
    for each in committed:
        first, end = held[each.partition]
        start = end if each.offset < 0 and clients.settings.start == "latest" else max(first, each.offset)
        wanted[each.partition] = OffsetRange(start, min(end, start + 1 + _SAMPLE // len(held)))
    return list(read(clients, topic, wanted, SECONDS))
