"""Offering to wait when every agent is resting."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from syncmill.api.action import Action, Outcome
from syncmill.cli.consent import can_ask
from syncmill.cli.output import note
from syncmill.model import RunRequest
from syncmill.system.resting import EveryAgentRests
from syncmill.views.runs import RunView

wait_option = click.option("--wait", is_flag=True, help="If every agent is resting, wait until one can work.")


def action_that_waits(action: Action[Any], outcome: Outcome[Any]) -> Action[Any] | None:
    """Ask on a terminal whether to wait for an agent, if that would help. Return the action that does so."""
    run = outcome.result
    request = getattr(action, "request", None)
    if isinstance(outcome.problem, EveryAgentRests) and isinstance(request, RunRequest) and run is None:
        return replace(action, request=replace(request, wait=True)) if _wants_to_wait(outcome.problem.cause) else None
    is_cut_short = isinstance(run, RunView) and run.state == "failed" and run.rests_until and not run.owner
    if is_cut_short and isinstance(run, RunView) and _wants_to_wait(run.reason):
        from syncmill.api.runs import ContinueRun

        return ContinueRun(RunRequest(wait=True), run.id, patch_file=getattr(action, "patch_file", None))
    return None


def _wants_to_wait(why: str) -> bool:
    if not can_ask():
        return False
    note(why)
    # Click's own prompt writes to stdout, which may be meant for JSON.
    click.echo("Wait, and go on then? [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
