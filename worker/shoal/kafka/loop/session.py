"""Wires the worker's parts together, for one session: from a restore until a stop or until it must restore again."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from shoal.formats.snapshots import SnapshotStatus
from shoal.kafka.background import Background
from shoal.kafka.clients import Clients, Source, closed_in_time
from shoal.kafka.loop.alerts import AlertTurns
from shoal.kafka.loop.assignment import Assignment
from shoal.kafka.loop.budget import Budget
from shoal.kafka.loop.ends import Ends
from shoal.kafka.loop.intake import Intake
from shoal.kafka.loop.main_loop import MainLoop
from shoal.kafka.loop.membership import membership
from shoal.kafka.loop.merge import MergedInputs
from shoal.kafka.loop.orphans import OrphanWatch
from shoal.kafka.loop.outbox import Outbox
from shoal.kafka.loop.pace import Pace
from shoal.kafka.loop.processor import Correction, Processor
from shoal.kafka.loop.progress import ProgressWatch
from shoal.kafka.loop.readiness import Readiness
from shoal.kafka.loop.snapshot_schedule import SnapshotSchedule
from shoal.kafka.loop.throttle import Throttle
from shoal.kafka.loop.topic_watch import TopicWatch
from shoal.kafka.loop.transaction import SessionParts, Transaction
from shoal.kafka.reader import Heartbeat, LogReader, with_retries
from shoal.kafka.registry import SchemaRegistry
from shoal.kafka.sample import group_commits
from shoal.kafka.storage.aggregates import AggregateLog
from shoal.kafka.storage.lessons import LessonLog, LogStart
from shoal.kafka.storage.marks import status_in
from shoal.kafka.storage.served import ServedWatch
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.writer import Writer
from shoal.pipeline.alerts import Alerts
from shoal.pipeline.step import Pipeline
from shoal.state.folder import StateFolder
from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.status import StatusMeter

_JOBS = 6
"""A thread each for the survey, the orphans, the ends, the snapshots, the served topic and the alerts."""
_RESTORES = 8


@dataclass
class WorkerContext:
    """What outlives a session."""

    clients: Clients
    watch: TopicWatch
    metrics: Metrics
    health: Health
    instance: str
    folder: StateFolder | None
    corrected: Correction | None = None
    lessons: LessonLog | None = None
    """The latest session's, in case its topics are deleted."""

    def __post_init__(self) -> None:
        settings, seconds = self.clients.settings, self.clients.transaction_seconds
        self.start, self.alerts = LogStart(settings, self.instance), Alerts(settings, self.instance)
        self.budget, self.readiness = Budget(seconds, self.metrics), Readiness(seconds, self.health)


def run_session(
    context: WorkerContext, sources: list[Source], beat: Heartbeat, stop: threading.Event
) -> None:
    clients, alerts, metrics, watch = context.clients, context.alerts, context.metrics, context.watch
    settings, instance, closing = clients.settings, context.instance, threading.Event()
    registry, events_topic = SchemaRegistry(settings), settings.topic("events")
    partition_count = sum(topic == events_topic for topic, _ in sources)
    with ExitStack() as resources:
        hold = resources.enter_context
        # The writer comes first: it ends any transaction that a predecessor left open in the logs.
        writer = Writer(clients, instance, beat, context.budget.throttled)
        pipeline, outbox = Pipeline(settings, partition_count), Outbox(settings, writer, registry, beat)
        pipeline.limit.disk_bytes = context.folder.room if context.folder else None
        # Whatever may refuse the settings comes before this, as an upgrade stops the earlier release's workers.
        lessons = context.lessons = LessonLog(clients, hold(LogReader(clients, "lessons")), beat)
        lessons.adopt(context.start, writer)
        strays = StrayLog(clients, hold(LogReader(clients, "strays")), pipeline.shared, beat)
        aggregates = None
        if stage := pipeline.aggregates:
            aggregates = AggregateLog(clients, hold(LogReader(clients, "aggregates")), stage, beat)

        # Background work. Its threads end before the clients that they use are closed.
        observer = hold(closed_in_time(clients.observer()))
        jobs, restores = (hold(Background(count, context.health)) for count in (_JOBS, _RESTORES))
        beside, until_closing = hold(ThreadPoolExecutor(1)), jobs.heartbeat_until(closing)

        # An event's way.
        inputs = MergedInputs(clients, instance, watch.compacted, registry)
        intake = Intake(clients, inputs, writer, registry, metrics)
        commits = with_retries(lambda: group_commits(observer, sources, 1), beat)
        meter = StatusMeter(metrics.registry, settings, instance, filter(None, map(status_in, commits)))

        def status() -> SnapshotStatus:
            return SnapshotStatus(meter.update().scores, parts.pace.served_until)

        parts = SessionParts(
            inputs=inputs,
            pace=Pace(settings, sources, inputs, pipeline),
            pipeline=pipeline,
            replica=lessons.replica,
            processor=Processor(intake, pipeline, lessons.replica, outbox, beside, context.corrected),
            assignment=Assignment(
                clients, watch.ids, inputs, pipeline, metrics, restores, beat, context.folder
            ),
            strays=strays,
            aggregates=aggregates,
            watch=watch,
            budget=context.budget,
            readiness=context.readiness,
            metrics=metrics,
        )
        turns = AlertTurns(clients, alerts, outbox, partition_count, jobs, until_closing)
        transaction = Transaction(
            **vars(parts), events_topic=events_topic, writer=writer, alert_turns=turns, meter=meter
        )
        loop = MainLoop(
            **vars(parts),
            clients=clients,
            transaction=transaction,
            throttle=Throttle(settings, inputs),
            lessons=lessons,
            progress=ProgressWatch(clients, observer, sources, jobs, until_closing),
            orphans=OrphanWatch(clients, instance, jobs, until_closing),
            snapshots=SnapshotSchedule(clients, lessons, metrics, status, jobs, until_closing),
            ends=Ends(clients, inputs, jobs),
            served=ServedWatch(clients, observer, strays, jobs),
            heartbeat=beat,
        )
        with membership(transaction, sources, closing):
            loop.run(stop)
