"""One server, and what it does with bad and slow callers."""

import http.client
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.rig.deployment import Deployment, eventually, shoal
from tests.rig.streams import labelled_events

TOKEN = "s3cret-s3cret-s3cret"
LOGIN = {"Authorization": f"Bearer {TOKEN}"}
EVENT = {"id": "a", "features": {"x": 1}}
LIMITS = (
    "max_body_bytes=400000",
    "max_events=50",
    "client_timeout=2s",
    "idle_timeout=2s",
    "max_connections=20",
)
HEAD = b"POST /predict HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\n" % TOKEN.encode()


@pytest.fixture(scope="module")
def server(kafka):
    with Deployment(kafka.address).create() as deployment:
        deployment.send(labelled_events(100))
        worker = deployment.start("serve.enabled=true")
        settings = ("topics.wait=4m", "log_level=debug", "explain=1", *(f"serve.{limit}" for limit in LIMITS))
        server = deployment.serve(*settings, env={"SHOAL_SERVE__TOKEN": TOKEN}).ready()
        server.wait_for("shoal_serve_model_lessons", 100)
        yield server
        # Whatever the server took, the worker can.
        taken = server.metric("shoal_serve_predictions_total") + server.metric("shoal_serve_labels_total")
        worker.wait_for("shoal_records_total", 100 + taken)
        assert worker.metric("shoal_dead_letters_total") == 0
        assert server.stop() == 0
        assert TOKEN not in server.text
        assert not server.logs("failed")


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", b'{"x":', 400, "not JSON"),
        ("/predict", b"", 400, "empty"),
        ("/predict", b'["\xff"]', 400, "not UTF-8"),
        ("/predict", {"id": 2**70, "features": {}}, 422, "id"),
        ("/predict", [EVENT, 7], 422, "Record 1: The record is not an object"),
        ("/predict", {"id": "a", "label": "x"}, 422, "nothing to predict"),
        ("/predict", b'{"features":' + b'{"a":' * 40 + b"1" + b"}" * 41, 422, "nested"),
        ("/predict", b"[" * 100_000, 422, "nested"),
        ("/predict", [EVENT] * 51, 413, "serve.max_events"),
        ("/predict", {"features": {"x": "a" * 300_000}}, 413, "max_record_bytes"),
        ("/predict", b" " * 400_001, 413, "serve.max_body_bytes"),
        ("/label", EVENT, 422, "needs its label"),
        ("/label", EVENT | {"label": "x", "learn_only": True}, 422, "events topic"),
        ("/label", {"label": "x"}, 422, "`id`"),
        ("/metrics", EVENT, 405, "GET"),
        ("/predicts", EVENT, 404, "/predict"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_told_its_cause_and_changes_nothing(server, path, body, status, cause):
    before = server.metric("shoal_serve_predictions_total")
    given, problem = server.post(path, body, **LOGIN)
    assert (given, cause in problem["detail"]) == (status, True), problem
    assert server.metric("shoal_serve_predictions_total") == before


def test_it_takes_what_python_and_windows_write(server):
    body = b'\xef\xbb\xbf[{"id": 1, "features": {"x": NaN, "y": {"z": [1]}}}, {"features": {"x": 1e999}}]'
    assert [answer["id"] for answer in server.predict(body, **LOGIN)] == [1, None]
    assert server.predict([], **LOGIN) == []


def test_only_the_token_opens_it(server):
    for path in ("/predict", "/label"):
        for headers in ({}, {"Authorization": f"Bearer {TOKEN[:-1]}"}, {"Authorization": "Bearer \xff"}):
            assert server.post(path, EVENT, **headers)[0] == 401


@pytest.mark.parametrize(("token", "advice"), [("", "SHOAL_SERVE__TOKEN"), ("s3cret", "16 characters")])
def test_beyond_loopback_it_refuses_to_start_without_a_good_token(server, token, advice):
    # The port is taken, so that nothing would listen even if the guard failed.
    done = shoal(
        "serve", "--host=0.0.0.0", f"--port={server.port}", check=False, env={"SHOAL_SERVE__TOKEN": token}
    )
    assert (done.returncode, advice in done.stderr, "s3cret" in done.stderr) == (1, True, False)


def sent(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), 30)
    connection.sendall(data)
    return connection


def test_slow_and_broken_callers_are_dropped_while_others_are_answered(server):
    cases = {
        b"": b"",
        HEAD: b"",
        HEAD + b"Content-Length: 50\r\n\r\n{": b"408",
        HEAD[:-2] + b"\0\r\n\r\n": b"400",
        HEAD + b"X: " + b"a" * 20_000 + b"\r\n\r\n": b"400",
        HEAD + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n": b"100",
    }
    with ExitStack() as stack:
        connections = [stack.enter_context(sent(server, data)) for data in cases]
        server.predict(EVENT, **LOGIN)
        assert [each.recv(12)[9:] for each in connections] == list(cases.values())


def test_a_caller_that_does_not_read_is_dropped(server):
    before = server.metric("shoal_serve_refused_total", reason="too_slow")
    with sent(server, b"") as connection:
        with suppress(OSError):
            connection.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n" * 3000)
        server.wait_for("shoal_serve_refused_total", before + 1, reason="too_slow")


def test_connections_are_limited(server):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(sent(server, b""))
        with pytest.raises((OSError, http.client.HTTPException)):
            server.predict(EVENT, **LOGIN)
    eventually(lambda: server.metric("shoal_serve_refused_total", reason="connections"))


def test_it_keeps_to_its_description(server, tmp_path):
    refusals = "checks.negative_data_rejection.expected-statuses = [400, 401, 405, 413, 422]"
    (tmp_path / "schemathesis.toml").write_text(refusals)
    # A record can fit the schema and still be unfit, as with a `time` that is no date.
    options = "--seed=1 --max-examples=20 --phases=examples,coverage,fuzzing --exclude-checks=positive_data_acceptance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        *options.split(),
    ]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {TOKEN}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert server.metric("shoal_serve_labels_total") > 0
