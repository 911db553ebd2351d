"""The chart's life on a real control plane. The test plays the kubelet, and runs the containers as processes."""

import base64
import json
import subprocess
import sys
import tempfile
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.rig.deployment import Worker, eventually
from tests.rig.kubernetes import CHART, ControlPlane
from tests.rig.pods import mounts_of, variables_of
from tests.rig.releases import FIRST_RELEASE, extract
from tests.rig.streams import labelled_events
from tests.rig.tools import free_port

NAME = "fraud-shoal"
OPTIONS = ("serviceMonitor", "prometheusRule", "dashboards", "networkPolicy", "keda")
# As for a Service named shoal-metrics, in a cluster that ignores enableServiceLinks.
INJECTED = {
    "SHOAL_METRICS_PORT": "tcp://127.0.0.1:9464",
    "SHOAL_METRICS_PORT_9464_TCP_ADDR": "127.0.0.1",
    "SHOAL_METRICS_SERVICE_HOST": "127.0.0.1",
    "SHOAL_METRICS_SERVICE_PORT": "9464",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.define("monitoring.coreos.com", "v1", "ServiceMonitor")
        cluster.define("monitoring.coreos.com", "v1", "PrometheusRule")
        cluster.define("keda.sh", "v1alpha1", "ScaledObject")
        yield cluster


class Kubelet:
    def __init__(self, cluster, deployment, folder):
        self.cluster, self.deployment, self.folder = cluster, deployment, folder
        self.pod = self.worker = None

    def launch(self, pod, container):
        """The command and variables, with this machine's places for the mounts and for the Service."""
        mounts = mounts_of(pod, container, self.cluster.get, tempfile.mkdtemp(dir=self.folder))

        def local(text):
            for path, source in mounts.items():
                if Path(text).is_relative_to(path):
                    return str(source / Path(text).relative_to(path))
            return text.replace(f"//{NAME}:", "//127.0.0.1:")

        program, *words = container.get("command", ["shoal"]) + container["args"]
        variables = {
            name: local(text) for name, text in variables_of(pod, container, self.cluster.get).items()
        }
        return [Path(sys.executable).with_name(program), *map(local, words)], variables | INJECTED

    def run_next_worker(self):
        """Waits until the controller has made or replaced the pod."""
        old = self.pod and self.pod["metadata"]["uid"]
        self.pod = eventually(
            lambda: (pod := self.cluster.get("pods", f"{NAME}-0")) and pod["metadata"]["uid"] != old and pod
        )
        assert self.worker is None or self.worker.stop() == 0
        (container,) = self.pod["spec"]["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        self.worker = Worker.exactly(*self.launch(self.pod, container), ports["metrics"])
        self.deployment.workers.append(self.worker)
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            probe = container[kind]["httpGet"]
            assert ports[probe["port"]] == self.worker.port
            eventually(lambda path=probe["path"]: self.worker.get(path)[0] == 200, 240)
        self.report(self.pod, phase="Running", conditions=[{"type": "Ready", "status": "True"}])

    def run_to_completion(self, name):
        pod = eventually(lambda: self.cluster.get("pods", name))
        for container in pod["spec"]["initContainers"] + pod["spec"]["containers"]:
            command, variables = self.launch(pod, container)
            if subprocess.run(command, env=variables).returncode:
                return self.report(pod, phase="Failed")
        return self.report(pod, phase="Succeeded")

    def report(self, pod, **status):
        path = f"{self.cluster.path('pods')}/{pod['metadata']['name']}/status"
        self.cluster.request("PATCH", path, {"status": status})


def member_of(deployment):
    (member,) = deployment.admin.describe_consumer_groups([deployment.name])[deployment.name].result().members
    return member.group_instance_id, member.client_id


def test_install_test_upgrade_and_roll_back(cluster, deployment, tmp_path):
    kubelet, events = Kubelet(cluster, deployment, tmp_path), list(labelled_events(300))
    settings = {"name": deployment.name, "metrics_host": "127.0.0.1", "metrics_port": free_port()}
    flags = [f"--set=kafka.brokers={deployment.brokers}", f"--set-json=settings={json.dumps(settings)}"]
    assert deployment.topic("predictions") in cluster.helm("install", "fraud", CHART, *flags).stdout
    kubelet.run_next_worker()
    deployment.send(events[:100])
    kubelet.worker.wait_for("shoal_model_lessons", 100)
    eventually(lambda: cluster.get("poddisruptionbudgets", NAME)["status"]["currentHealthy"] == 1)
    assert (
        cluster.get("services", NAME)["spec"]["selector"].items() <= kubelet.pod["metadata"]["labels"].items()
    )

    with ThreadPoolExecutor() as pool:
        testing = pool.submit(cluster.helm, "test", "fraud")
        kubelet.run_to_completion(f"{NAME}-test")
        assert "Succeeded" in testing.result().stdout

    secret = {"metadata": {"name": "kafka-user"}, "data": {"id": base64.b64encode(b"from-a-secret").decode()}}
    cluster.request("POST", cluster.path("secrets"), secret)
    values = {
        "settings": {"kafka": {"fetch.max.bytes": 21971520}, "drift": {"detectors": []}},
        "credentials": [{"setting": "kafka.client.id", "secret": "kafka-user", "key": "id"}],
        **{option: {"enabled": True} for option in OPTIONS},
    }
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    cluster.helm("upgrade", "fraud", CHART, *flags, "--values", tmp_path / "values.yaml")
    kubelet.run_next_worker()
    assert member_of(deployment) == (f"{NAME}-0", "from-a-secret")
    assert "from-a-secret" not in cluster.helm("get", "all", "fraud").stdout
    deployment.send(events[100:200])

    cluster.helm("rollback", "fraud")
    kubelet.run_next_worker()
    assert member_of(deployment) == (f"{NAME}-0", deployment.name)
    assert cluster.get("configmaps", f"{NAME}-dashboards") is None
    deployment.send(events[200:])
    kubelet.worker.wait_for("shoal_model_lessons", 300)
    assert sorted(record["id"] for record in deployment.records("predictions", 300)) == list(range(300))


def install_first_release(cluster, name, folder):
    extract(FIRST_RELEASE, ["helm"], folder)
    cluster.helm("install", name, folder / "helm/shoal", "--set=kafka.brokers=kafka:9092")
    eventually(lambda: cluster.get("pods", f"{name}-shoal-0"))


def wait_for_state_volume(cluster, name, kind):
    """Meanwhile it reports the pod ready, so that the controller goes on to replace it."""

    def has_volume():
        with suppress(urllib.error.HTTPError):  # The pod is gone for a moment.
            ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            pod = cluster.request("PATCH", f"{cluster.path('pods')}/{name}-shoal-0/status", {"status": ready})
            return any(each["name"] == "state" and kind in each for each in pod["spec"]["volumes"])

    eventually(has_volume)


@pytest.mark.parametrize("flag", ["--reuse-values", "--set=kafka.brokers=kafka:9092"])
def test_the_first_releases_chart_is_upgraded_without_a_step(cluster, tmp_path, flag):
    install_first_release(cluster, name := f"old-{flag[2:5]}", tmp_path)
    cluster.helm("upgrade", name, CHART, flag)
    wait_for_state_volume(cluster, name, "emptyDir")


def test_the_changelogs_steps_add_serve_and_the_claim_to_the_first_release(cluster, tmp_path):
    def upgrade(flag, *options):
        switches = ",".join(f"{option}.enabled=true" for option in options)
        return cluster.helm("upgrade", "old", CHART, flag, f"--set={switches}", check=False)

    install_first_release(cluster, "old", tmp_path)
    for option in ("serve", "persistence"):
        assert "Use --reset-then-reuse-values" in upgrade("--reuse-values", option).stderr
    assert not upgrade("--reset-then-reuse-values", "serve", "serve.autoscaling", "networkPolicy").returncode
    (container,) = cluster.get("deployments", "old-shoal-serve")["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"]["cpu"] == "1"

    cluster.request("DELETE", f"{cluster.path('statefulsets')}/old-shoal")
    assert not upgrade("--reset-then-reuse-values", "persistence").returncode
    wait_for_state_volume(cluster, "old", "persistentVolumeClaim")
    assert cluster.get("persistentvolumeclaims", "state-old-shoal-0")


def test_serve_is_accepted_and_keeps_its_token_across_upgrades(cluster):
    def token_after(*flags):
        switches = ",".join(f"{it}.enabled=true" for it in ("serve", "serve.autoscaling", *OPTIONS[:-1]))
        done = cluster.helm(
            "upgrade", "--install", "web", CHART, f"--set=kafka.brokers=kafka:9092,{switches}", *flags
        )
        assert "PodSecurity" not in done.stderr
        return cluster.get("secrets", "web-shoal-serve")["data"]["token"]

    assert token_after() == token_after("--set=settings.explain=1")


def test_a_changed_setting_alone_replaces_the_pod(cluster):
    def revision_after(*flags):
        done = cluster.helm("upgrade", "--install", "shoal", CHART, "--set=kafka.brokers=kafka:9092", *flags)
        assert "PodSecurity" not in done.stderr

        def settled():
            found = cluster.get("statefulsets", "shoal")
            return found["status"].get("observedGeneration") == found["metadata"]["generation"] and found

        return eventually(settled)["status"]["updateRevision"]

    first = revision_after()
    eventually(lambda: cluster.get("pods", "shoal-0"))
    assert revision_after("--set=replicaCount=2") == first
    assert revision_after("--set=settings.labels.wait=1d") != first


def test_the_namespace_really_refuses_a_careless_pod(cluster):
    eventually(lambda: cluster.get("serviceaccounts", "default"))
    pod = {"metadata": {"name": "careless"}, "spec": {"containers": [{"name": "a", "image": "shoal-worker"}]}}
    with pytest.raises(urllib.error.HTTPError) as refusal:
        cluster.request("POST", cluster.path("pods"), pod)
    assert b"violates PodSecurity" in refusal.value.read()
