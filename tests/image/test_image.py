"""Builds and runs the Dockerfile. It needs root, buildah and mmdebstrap, so only `.ci/run` runs it."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.rig.deployment import Worker
from tests.rig.image import Images
from tests.rig.kubernetes import CHART, rendered
from tests.rig.pods import mounts_of, variables_of
from tests.rig.streams import labelled_events, with_late_labels
from tests.rig.tools import free_port

pytestmark = pytest.mark.timeout(1800)
ROOT = CHART.parents[1]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    images = Images(folder := tmp_path_factory.mktemp("images"))
    images.add_base("base")
    images.build("shoal-worker", ROOT, "--build-arg=BASE=base")
    yield images
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def with_plugin(images, tmp_path_factory):
    """By the manual's own three lines."""
    context = shutil.copytree(ROOT / "plugins" / "example", tmp_path_factory.mktemp("plugin") / "example")
    (recipe,) = re.findall(r"```dockerfile\n(.*?)```", (ROOT / "docs" / "deploying.md").read_text(), re.S)
    (context / "Dockerfile").write_text(recipe)
    images.build("with-plugin", context)
    return "with-plugin"


def test_it_runs_as_a_user_who_can_write_to_tmp_only(images):
    script = "id -u; find /etc /home /opt /root /srv /tmp /usr /var -type d -writable 2>/dev/null; true"
    assert subprocess.check_output([*images.runner("shoal-worker"), "sh", "-c", script]) == b"10001\n/tmp\n"


def test_without_a_place_to_write_it_says_what_to_mount(images):
    runner = images.runner("shoal-worker", variables={"NUMBA_CACHE_DIR": "/var/tmp/on-the-root"})
    command = [*runner, *images.entry_point("shoal-worker"), "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "mount a volume on /tmp" in done.stderr


@pytest.fixture
def worker(images, with_plugin, deployment, tmp_path):
    """The chart's pod, with the arguments, variables and files that it renders."""
    port = free_port()
    settings = f"name={deployment.name} metrics_host=127.0.0.1 metrics_port={port} forecast.horizon=2"
    flags = [f"--set=settings.{each}" for each in (*settings.split(), "forecast.metrics={head_start}")]
    objects = rendered(f"--set=kafka.brokers={deployment.brokers}", *flags)
    pod = objects["StatefulSet", "fraud-shoal"]["spec"]["template"] | {"metadata": {"name": "fraud-shoal-0"}}
    (container,) = pod["spec"]["containers"]
    mounts = mounts_of(pod, container, lambda _, name: objects["ConfigMap", name], tmp_path)
    runner = images.runner(with_plugin, mounts, variables_of(pod, container, None))
    worker = Worker.exactly([*runner, *images.entry_point(with_plugin), *container["args"]], None, port)
    yield worker
    worker.stop()
    print(worker.text)


def test_the_charts_pod_starts_quickly_serves_with_a_plugin_and_stops_cleanly(worker, deployment, images):
    started = time.monotonic()
    worker.ready()
    print(f"Ready after {time.monotonic() - started:.1f} s")
    assert worker.metric("process_cpu_seconds_total") < 10
    assert worker.logs("serving metrics")[0]["host"] == "127.0.0.1"

    events = [
        event | {"entity": event["id"] % 20, "period": event["id"] // 20} for event in labelled_events(2000)
    ]
    deployment.send(with_late_labels(events, 40), key=None, partition=0)
    worker.wait_for("shoal_predictions_total", 2000)
    worker.wait_for("shoal_forecast_score_count", 1, plugin="head_start")

    # As `kubectl exec` runs them: by name, and past the entry point.
    runner = images.runner("shoal-worker", variables={"NUMBA_DEBUG_CACHE": "1"})
    for command in (["model", "show"], ["check", "--horizon=2"]):
        said = subprocess.run(
            [*runner, "shoal", *command, *deployment.flags], capture_output=True, text=True
        ).stdout
        assert "[cache] data loaded" in said
        assert "[cache] data saved" not in said, "a kernel was compiled at run time"

    # buildah would answer a signal by killing the container. A shell in between would keep it from the worker.
    inside = psutil.Process(worker.process.pid).children(recursive=True)
    (first_process,) = [process for process in inside if "buildah" not in process.cmdline()[0]]
    root = Path(f"/proc/{first_process.pid}/root")
    baked, used = (
        {path.name for path in root.glob(f"{folder}/kernels/*/*.nbc")} for folder in ("opt/shoal", "tmp")
    )
    assert used == baked != set(), "a kernel was compiled at run time"
    first_process.terminate()
    assert worker.process.wait(30) == 0
