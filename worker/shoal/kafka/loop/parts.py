"""The parts of a session that both the loop and its transactions work with."""

from dataclasses import dataclass

from shoal.kafka.loop.assignment import Assignment
from shoal.kafka.loop.budget import Budget
from shoal.kafka.loop.inputs import Inputs
from shoal.kafka.loop.pace import Pace
from shoal.kafka.loop.processor import Processor
from shoal.kafka.loop.readiness import Readiness
from shoal.kafka.loop.topic_watch import TopicWatch
from shoal.kafka.storage.aggregates import AggregateLog
from shoal.kafka.storage.strays import StrayLog
from shoal.pipeline.step import Pipeline
from shoal.replica.replica import Replica
from shoal.telemetry.metrics import Metrics


@dataclass
class SessionParts:
    inputs: Inputs
    pace: Pace
    pipeline: Pipeline
    replica: Replica
    processor: Processor
    assignment: Assignment
    strays: StrayLog
    aggregates: AggregateLog | None
    watch: TopicWatch
    budget: Budget
    readiness: Readiness
    metrics: Metrics
