"""A real broker with the limits of hosted services: a topic policy, tokens, and gateways that lack features."""

import contextlib
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from tests.rig.kafka import SHORT_LIVED, Cluster, jars, java_home
from tests.rig.tools import free_port

_PRODUCE, _API_VERSIONS, _DELETE_RECORDS, _INIT_PRODUCER_ID = 0, 18, 21, 22
_GATEWAYS = {"LIMITED": _DELETE_RECORDS, "UNTRANSACTED": _INIT_PRODUCER_ID}
_UNSUPPORTED_FOR_MESSAGE_FORMAT = 43
_TOKENS = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"


@contextlib.contextmanager
def hosted_cluster():
    """Gives addresses: PLAINTEXT, TOKENS for unsigned tokens, and the gateways', which refuse compression too."""
    with contextlib.ExitStack() as resources:
        classes = resources.enter_context(tempfile.TemporaryDirectory())
        compiler = [java_home() / "bin" / "javac", *(f"-J{each}" for each in SHORT_LIVED), "-proc:none"]
        source = Path(__file__).with_name("HostedPolicy.java")
        subprocess.run([*compiler, "-cp", jars() / "*", "-d", classes, source], check=True)
        ports = {name: free_port() for name in ("TOKENS", *_GATEWAYS)}
        advertised = ports | {"PLAINTEXT": free_port()}
        for name, lacking in _GATEWAYS.items():
            advertised[name] = resources.enter_context(_gateway(ports[name], lacking))
        protocols = dict.fromkeys([*advertised, "CONTROLLER"], "PLAINTEXT") | {"TOKENS": "SASL_PLAINTEXT"}
        settings = {
            "listeners": _listed(ports),
            "advertised.listeners": _listed(advertised),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "create.topic.policy.class.name": "HostedPolicy",
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.tokens.oauthbearer.sasl.jaas.config": (
                f'{_TOKENS} required unsecuredLoginStringClaim_sub="root";'
            ),
        }
        resources.enter_context(Cluster(port=advertised["PLAINTEXT"], settings=settings, classes=[classes]))
        yield {name: f"127.0.0.1:{port}" for name, port in advertised.items()}


def _listed(ports):
    return ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())


@contextlib.contextmanager
def _gateway(port, lacking):
    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as broker:
                answers = broker.makefile("rb")
                while request := _frame(self.rfile):
                    api, version = struct.unpack_from(">hh", request)
                    if not (answer := api == _PRODUCE and _refusal_if_compressed(request)):
                        broker.sendall(len(request).to_bytes(4) + request)
                        answer = _frame(answers)
                    if api == _API_VERSIONS and version >= 3 and answer:
                        answer = _without(answer, lacking)
                    self.wfile.write(len(answer).to_bytes(4) + answer)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def _frame(stream):
    return stream.read(int.from_bytes(stream.read(4)))


def _without(answer, lacking):
    """An answer to ApiVersions. Produce is held to version 7, whose layout the gateway knows."""
    end = 7 * answer[6]
    apis = [struct.unpack_from(">hhh", answer, at) for at in range(7, end, 7)]
    kept = [(api, low, 7 if api == _PRODUCE else high) for api, low, high in apis if api != lacking]
    listed = b"".join(struct.pack(">hhhx", *each) for each in kept)
    return answer[:6] + bytes([len(kept) + 1]) + listed + answer[end:]


def _refusal_if_compressed(request):
    """librdkafka sends one partition's batch in a request."""

    def after_text(at):
        return at + 2 + max(0, struct.unpack_from(">h", request, at)[0])

    topics = after_text(after_text(8)) + 6  # After the client's id, the transaction's, acks and the time-out.
    records = after_text(topics + 4) + 8
    if request[records + 4 + 22] & 7:  # The codec, in the batch's attributes.
        result = struct.pack(">hqqqi", _UNSUPPORTED_FOR_MESSAGE_FORMAT, -1, -1, -1, 0)
        return request[4:8] + request[topics:records] + result
    return None
