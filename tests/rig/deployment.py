"""A Shoal deployment as its users see it: topics, worker processes and commands. It imports nothing of Shoal."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    NewTopic,
    OffsetSpec,
)
from prometheus_client.parser import text_string_to_metric_families

from tests.rig.tools import cache_home, free_port

SHOAL = [sys.executable, "-m", "shoal"]


def shoal(*arguments, check=True, env=None):
    done = subprocess.run(
        [*SHOAL, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=280,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def eventually(probe, seconds=60, pause=0.05):
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return result


class Worker:
    def __init__(self, arguments, env=None, program=SHOAL):
        port = free_port()
        command = [*program, "run", "--metrics-port", str(port), *map(str, arguments)]
        self._launch(command, os.environ | {"XDG_CACHE_HOME": cache_home().name} | (env or {}), port)

    @classmethod
    def exactly(cls, command, env, port):
        """With nothing added to its command or its environment."""
        worker = cls.__new__(cls)
        worker._launch(command, env, port)
        return worker

    def _launch(self, command, env, port):
        self.port = port
        self._log = tempfile.NamedTemporaryFile(prefix="shoal-worker-", suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(command, stderr=self._log, env=env)

    @property
    def text(self):
        return Path(self._log.name).read_text()

    def logs(self, event=""):
        """Every line must be JSON."""
        lines = self.text.splitlines(keepends=True)
        return [
            entry
            for entry in (json.loads(line) for line in lines if line.endswith("\n"))
            if event in entry["event"]
        ]

    def get(self, path):
        """The status and the body; the status is None while nothing listens."""
        assert self.process.poll() is None, f"the worker has exited:\n{self.text}"
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def samples(self):
        return [
            sample
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
        ]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def wait_for(self, name, value, seconds=60, **labels):
        eventually(lambda: self.metric(name, **labels) >= value, seconds)

    def ready(self):
        eventually(lambda: self.get("/readyz")[0] == 200, 240)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def failure(self):
        """The message with which the worker gives up."""
        assert self.process.wait(120) == 1
        (last,) = [entry for entry in self.logs() if entry["level"] == "error"]
        assert "exception" not in last, last["exception"]
        return last["event"]


class Server(Worker):
    """`shoal serve`."""

    def __init__(self, arguments, env=None, program=SHOAL, port=None):
        port = port or free_port()
        self._launch([*program, "serve", "--port", str(port), *arguments], os.environ | (env or {}), port)
        self.url = f"http://127.0.0.1:{port}"

    def post(self, path, body, **headers):
        """The status and the JSON that came back."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            with urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers), timeout=60
            ) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def predict(self, events, **headers):
        status, answer = self.post("/predict", events, **headers)
        assert status == 200, answer
        return answer


class Deployment:
    def __init__(self, brokers):
        self.brokers, self.name = brokers, f"t{uuid.uuid4().hex[:8]}"
        self.client = {"bootstrap.servers": brokers, "log_level": 0}
        self.flags = ["--brokers", brokers, "--name", self.name]
        self.admin = AdminClient(self.client)
        self._undelivered = []
        self.producer = Producer(
            self.client | {"enable.idempotence": True, "message.max.bytes": 5_000_000},
            on_delivery=lambda error, _: self._undelivered.append(error),
            **{"delivery.report.only.error": True},
        )
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self.workers:
            worker.kill()
        if failure:
            self.print_logs()

    def print_logs(self):
        for worker in self.workers:
            print(f"--- worker {worker.process.pid}\n{worker.text[-6000:]}")

    def topic(self, role):
        return f"{self.name}.{role}"

    def create(self, role="events", partitions=1, **configuration):
        configuration = {name.replace("_", "."): str(value) for name, value in configuration.items()}
        topic = self.topic(role)
        self.admin.create_topics([NewTopic(topic, partitions, config=configuration)])[topic].result()
        eventually(lambda: self.admin.list_topics(topic, timeout=10).topics[topic].partitions)
        return self

    def delete(self, role):
        topic = self.topic(role)
        self.admin.delete_topics([topic])[topic].result()
        return self

    def start(self, *settings, flags=(), kind=Worker, **options):
        """Each setting is `dotted.name=value`."""
        assignments = [word for setting in settings for word in ("--set", setting)]
        self.workers.append(kind([*self.flags, *flags, *assignments], **options))
        return self.workers[-1]

    def serve(self, *settings, **options):
        return self.start(*settings, kind=Server, **options)

    def command(self, *arguments, **options):
        return shoal(*arguments, *self.flags, **options)

    def model(self):
        return json.loads(self.command("model", "show", "--json").stdout)

    def produce(self, value, role="events", **record):
        """A dictionary is sent as JSON."""
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        while True:
            try:
                return self.producer.produce(self.topic(role), value, **record)
            except BufferError:
                self.producer.poll(0.05)

    def send(self, records, role="events", key="id", **record):
        for value in records:
            self.produce(value, role, key=str(value[key]) if key else None, **record)
        self.flush()

    def flush(self):
        assert self.producer.flush(280) == 0
        assert not self._undelivered, (
            f"{len(self._undelivered)} records were not sent: {self._undelivered[0]}"
        )

    def end(self, role, partition=0):
        """A partition's last offset, counting open transactions too."""
        request = {TopicPartition(self.topic(role), partition): OffsetSpec.latest()}
        (answer,) = self.admin.list_offsets(request, isolation_level=IsolationLevel.READ_UNCOMMITTED).values()
        return answer.result().offset

    def read(self, role):
        """All the committed records of a topic."""
        topic = self.topic(role)
        unread = set(self.admin.list_topics(topic, timeout=20).topics[topic].partitions)
        options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client | options | {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10})
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
        messages = []
        while unread:
            for message in consumer.consume(10_000, 0.02):
                if message.error() is None:
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
        consumer.close()
        return messages

    def records(self, role, count=0, seconds=90):
        """A topic's JSON values, once there are at least this many."""
        eventually(lambda: self.topic(role) in self.admin.list_topics(timeout=20).topics, seconds)
        (messages,) = eventually(
            lambda: len(found := self.read(role)) >= count and [found], seconds, pause=0.2
        )
        return [json.loads(message.value()) for message in messages]
