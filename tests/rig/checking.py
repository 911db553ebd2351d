"""`shoal check` without the cost of a process."""

from shoal.config.sources import load_settings
from shoal.kafka.clients import Clients
from shoal.kafka.commands.check import run_checks


def checked(deployment, *assignments):
    """The findings' messages, by level."""
    given = [f"brokers={deployment.brokers}", f"name={deployment.name}", "metrics_port=0", *assignments]
    found = {"ok": [], "note": [], "warn": [], "FAIL": []}
    for finding in run_checks(Clients(load_settings(None, given))):
        found[finding.level].append(finding.message)
    return found
