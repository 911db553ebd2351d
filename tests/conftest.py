import json
import logging
import os
from pathlib import Path

import pytest
import structlog
from hypothesis import HealthCheck, settings
from jsonschema import Draft202012Validator

from shoal.cli import app
from tests.rig.deployment import Deployment
from tests.rig.kafka import Cluster
from tests.rig.tools import cache_home

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache():
    os.environ["XDG_CACHE_HOME"] = cache_home().name


@pytest.fixture(scope="session")
def kafka():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def deployment(kafka):
    with Deployment(kafka.address) as deployment:
        yield deployment
    deployment.print_logs()  # pytest shows them if the test has failed.


@pytest.fixture(scope="session")
def schema():
    """Gives the validator of a published schema, such as `prediction`."""
    folder = Path(__file__).parents[1] / "schemas"
    return lambda name: Draft202012Validator(json.loads((folder / f"{name}.schema.json").read_text()))


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `shoal` in this process and in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # The command points them at this test's output.
    earlier = structlog.get_config()

    def run(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr()

    yield run
    structlog.configure(**earlier)
