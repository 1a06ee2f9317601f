"""`doctor`."""

import sys
from pathlib import Path

import click

from syncmill.cli.options import json_option, repo_option
from syncmill.cli.output import color_option, print_json, say
from syncmill.state.project import open_project
from syncmill.views.colors import COLORS
from syncmill.views.setup import DoctorView


@click.command("doctor")
@click.option("--strict", is_flag=True, help="Require every agent in the lineup, not just one.")
@click.option("--gate", is_flag=True, help="Run the gate in a fresh workspace and in your checkout, and compare them.")
@json_option
@repo_option
@color_option
def doctor_command(strict: bool, gate: bool, as_json: bool, repo: Path | None) -> None:
    """Check that a run could work here. No model is called.

    With --gate, it names the tests on which a workspace and your checkout disagree, and the likely cause. That runs the
    gate's commands in your checkout too, with no sandbox.
    """
    if gate and strict:
        raise click.UsageError("--gate does not go with --strict.")
    if gate:
        _compare_gates(repo, as_json)
    else:
        _examine(repo, strict, as_json)


def _compare_gates(repo: Path | None, as_json: bool) -> None:
    from syncmill.api.doctor import CompareGates
    from syncmill.cli.launch import perform_here
    from syncmill.cli.parity_text import print_parity

    outcome = perform_here(open_project(repo), CompareGates())
    if outcome.problem:
        raise outcome.problem
    if outcome.result and as_json:
        print_json(outcome.result)
    elif outcome.result:
        print_parity(outcome.result)
    sys.exit(outcome.exit_code)


def _examine(repo: Path | None, strict: bool, as_json: bool) -> None:
    from syncmill.views.doctor import examine

    findings = examine(repo, strict=strict)
    ready = all(finding.level != "fail" for finding in findings)
    if as_json:
        print_json(DoctorView(ready, tuple(findings)))
    else:
        for finding in findings:
            hint = f"\n{'':16}{finding.hint}" if finding.hint else ""
            color = None if finding.level == "ok" else COLORS[finding.level]
            say(f"{finding.level:5}{finding.name:10} {finding.detail}{hint}", fg=color)
        say("Ready." if ready else "Not ready.", bold=True)
    sys.exit(0 if ready else 1)
