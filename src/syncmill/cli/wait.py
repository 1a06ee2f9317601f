"""`wait`."""

from typing import Any

import click

from syncmill.api.action import Outcome, perform
from syncmill.api.jobs import outcome_of
from syncmill.api.progress import LineProgress
from syncmill.api.waiting import Awaited, WaitForRun, as_its_job_ended, find_awaited, wait_for
from syncmill.cli.options import json_option, run_argument, with_project_in_any_state
from syncmill.cli.results import finish
from syncmill.jobs import read_ending
from syncmill.state.project import Project
from syncmill.system.problem import Problem


@click.command("wait")
@run_argument
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up with exit code 1; it goes on.")
@json_option
@with_project_in_any_state
def wait_command(project: Project, run_name: str | None, timeout: float | None, as_json: bool) -> None:
    """Wait until a run ends or needs an answer, and print it as `run` would.

    RUN may also be a room, a workflow, a board item, a board job or a watch. Ctrl-C ends only the waiting.
    """
    awaited = find_awaited(project, run_name)
    if awaited.kind in ("board job", "watch"):
        wait_for(project, awaited, timeout)
        finish(_jobs_outcome(awaited), as_json)
    outcome: Outcome[Any] = perform(project, WaitForRun(awaited.id, timeout), LineProgress())
    if outcome.result and not outcome.problem:
        outcome = as_its_job_ended(project, outcome, outcome.result)
    finish(outcome, as_json)


def _jobs_outcome(job: Awaited) -> Outcome[Any]:
    ending = read_ending(job.id)
    if ending is None:
        raise Problem(
            f"{job.kind} {job.id} has ended and left no summary, since it was killed or not detached",
            f"`syncmill logs {job.id}` shows how far it got."
            if job.kind == "watch"
            else "`syncmill board list` shows its items.",
        )
    return outcome_of(ending)
