"""River in Quix Streams, exactly-once. The model stays in memory, and goes into the state at each checkpoint."""

import pickle
import sys
import tempfile

from quixstreams import Application
from quixstreams.checkpointing import Checkpoint
from quixstreams.models import Deserializer

from benchmarks.worker.peers import windows
from benchmarks.worker.peers.learners import learner_named, serve

CHUNK_BYTES = 900_000
# The client settings that Shoal uses. With its defaults Quix Streams is slower.
CONSUMER = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
PRODUCER = {"linger.ms": 10, "compression.type": "lz4"}


def save_at_each_checkpoint(model, stream_id):
    """Quix Streams has no hook for this. Its usual way, a write for each event, is far slower."""
    commit = Checkpoint.commit

    def save_and_commit(checkpoint, **options):
        state, data = checkpoint.get_store_transaction(stream_id, 0).as_state(b"model"), pickle.dumps(model)
        for start in range(0, len(data), CHUNK_BYTES):
            state.set_bytes(start, data[start : start + CHUNK_BYTES])
        commit(checkpoint, **options)

    Checkpoint.commit = save_and_commit


def deserializer(registry):
    if not registry:
        return "json"
    from quixstreams.models import SchemaRegistryClientConfig
    from quixstreams.models.serializers.avro import AvroDeserializer

    return AvroDeserializer(schema_registry_client_config=SchemaRegistryClientConfig(url=registry))


class OneKey(Deserializer):
    """Quix Streams keeps state by the record's key. With one for all, it is spared two repartition topics."""

    def __call__(self, value, ctx):
        return b"all"


def main(brokers, source, target, learner, registry=None):
    model, keyed = learner_named(learner.removesuffix("+windows")), learner.endswith("+windows")
    with tempfile.TemporaryDirectory() as state:
        app = Application(
            brokers,
            consumer_group=target,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            commit_interval=1.0,
            consumer_extra_config=CONSUMER,
            producer_extra_config=PRODUCER,
            state_dir=state,
            loglevel="ERROR",
        )
        keys = OneKey() if keyed else "bytes"
        events = app.dataframe(app.topic(source, deserializer(registry), key_deserializer=keys))
        events.register_store()
        save_at_each_checkpoint(model, events.stream_id)
        if keyed:
            answers = events.apply(lambda record, state: windows.serve(model, record, state), stateful=True)
            answers = answers.filter(bool)
        else:
            answers = events.apply(lambda event: serve(model, event))
        answers.to_topic(app.topic(target))
        app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
