"""shoal check"""

import json

import typer

from shoal.cli.options import Json, WorkerOptions


def check(options: WorkerOptions, as_json: Json = False) -> None:
    """Check that `run` would start and learn, and show how the newest records are read.

    It takes the flags of `run`, writes nothing, and is safe beside running workers.
    It exits with 1 if anything must be fixed.

    Example: shoal check --config shoal.yaml
    """
    from shoal.cli.terminal import mention_compiling
    from shoal.kafka.commands.check import run_checks
    from shoal.records.preview import preview

    mention_compiling()
    findings = []
    for finding in run_checks(options.clients()):
        findings.append(finding)
        if not as_json:
            print(f"{finding.level:<5} {finding.subject:<9} {preview(finding.message, 2000)}", flush=True)
    failures = sum(finding.level == "FAIL" for finding in findings)
    if as_json:
        print(json.dumps({"ok": not failures, "findings": [finding._asdict() for finding in findings]}))
    else:
        print(f"{failures} to fix." if failures else "Ready to run.")
    raise typer.Exit(1 if failures else 0)
