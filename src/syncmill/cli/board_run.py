"""`board run`."""

from typing import Any

import click

from syncmill.api.board import PARALLEL_MAX, RunBoard
from syncmill.cli.launch import carry_out
from syncmill.cli.options import agents_option, detach_option, json_option, with_project
from syncmill.cli.remote import remote_option
from syncmill.cli.request import limit_options
from syncmill.model import RunRequest
from syncmill.state.project import Project


@click.command("run")
@click.option("--id", "name", metavar="ID", help="Run this item. Default: the oldest that is ready.")
@click.option("--loop", is_flag=True, help="Go on until nothing is ready.")
@click.option(
    "--parallel",
    type=click.IntRange(1, PARALLEL_MAX),
    metavar="N",
    help="With --loop: N items at once. Default: 1, or with --remote two for each slot that the workers have.",
)
@click.option("--goal", help="Only this goal's items.")
@click.option("-s", "--strategy", metavar="NAME", help="As for `run`.")
@agents_option("Likewise.")
@click.option("--team", metavar="NAME", help="Default: the team that owns the item's goal.")
@remote_option
@limit_options
@json_option
@detach_option
@with_project
def run_board(
    project: Project,
    name: str | None,
    loop: bool,
    parallel: int | None,
    goal: str | None,
    as_json: bool,
    detached: bool,
    **options: Any,
) -> None:
    """Claim items that are ready, and run them. Your files stay as they are until you apply."""
    if name is not None and (loop or goal is not None):
        raise click.UsageError("--id goes with neither --loop nor --goal.")
    if parallel and parallel > 1 and not loop:
        raise click.UsageError("--parallel needs --loop.")
    action = RunBoard(RunRequest(**options), name, goal, loop, parallel)
    carry_out(project, action, as_json, detached=detached, live=parallel in (None, 1))
