"""`board run`. The engine is slow to import, so the other board commands do without it."""

import json
import sys
from collections.abc import Sequence

import click

from syncmill.board.claims import reclaim_abandoned
from syncmill.board.item import checked_goal
from syncmill.board.items import Items
from syncmill.cli.detach import detachable
from syncmill.cli.options import agents_option, json_option, with_project
from syncmill.cli.output import note, print_json, say, table
from syncmill.cli.progress import progress_display
from syncmill.cli.remote import open_cluster, remote_option
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count, name_some
from syncmill.views.board import ROW_HEADER, BoardRunView, board_run_view, item_row
from syncmill.views.figures import cost

_PARALLEL_MAX = 64


@click.command("run")
@click.option("--id", "name", metavar="ID", help="Run this item. Default: the oldest that is ready.")
@click.option("--loop", is_flag=True, help="Go on until nothing is ready.")
@click.option(
    "--parallel",
    type=click.IntRange(1, _PARALLEL_MAX),
    metavar="N",
    help="With --loop: N items at once. Default: 1, or with --remote two for each slot that the workers have.",
)
@click.option("--goal", help="Only this goal's items.")
@click.option("-s", "--strategy", metavar="NAME", help="As for `run`.")
@agents_option("Likewise.")
@click.option("--team", metavar="NAME", help="Default: the team that owns the item's goal.")
@remote_option
@json_option
@detachable
@with_project
def run_board(
    project: Project,
    name: str | None,
    loop: bool,
    parallel: int | None,
    goal: str | None,
    strategy: str | None,
    agents: Sequence[str],
    team: str | None,
    remote: bool,
    as_json: bool,
) -> None:
    """Claim items that are ready, and run them. Your files stay as they are until you apply."""
    from syncmill.board.assignment import check_request
    from syncmill.board.crew import run_crew
    from syncmill.board.worker import Worker
    from syncmill.model import RunRequest

    if name is not None and (loop or goal is not None):
        raise click.UsageError("--id goes with neither --loop nor --goal.")
    if parallel and parallel > 1 and not loop:
        raise click.UsageError("--parallel needs --loop.")
    cluster = open_cluster(project, remote)
    goal, wishes, exit_code = checked_goal(goal), RunRequest("", strategy, tuple(agents), team=team), 0
    check_request(project, wishes, cluster)
    # Twice the slots, so that no agent stands idle while its last item is at the gate.
    parallel = parallel or (min(2 * cluster.slots or 1, _PARALLEL_MAX) if cluster and loop else 1)
    try:
        with progress_display(live=parallel == 1) as progress:
            worker = Worker(project, wishes, cluster, progress)
            with worker.alive() as job:
                if name is not None:
                    worker.run_item(name)
                elif parallel == 1:
                    worker.run_ready(goal, loop=loop)
                else:
                    worker.announce()
                    options = [("repo", project.checkout.root), ("goal", goal), ("strategy", strategy), ("team", team)]
                    options += [("agent", agent) for agent in agents]
                    flags = [f"--{option}={value}" for option, value in options if value]
                    flags += ["--remote", "--parallel=1"] if remote else []
                    for ended in run_crew(["board", "run", "--loop", "--json", *flags], parallel, job, progress):
                        worker.runs |= _runs_in(ended.stdout)
                        exit_code = exit_code or int(ended.exit_code != 0)
    except KeyboardInterrupt:
        exit_code = 130
    except Problem:
        if worker.runs:
            _print(board_run_view(project, worker.id, worker.runs), as_json)
        raise
    reclaim_abandoned(project)
    document = board_run_view(project, worker.id, worker.runs)
    if as_json or worker.runs or not exit_code:
        _print(document, as_json)
    if not as_json:
        _mention_obstacles(Items(project), goal)
    sys.exit(exit_code or int(any(item.state == "blocked" for item in document.items)))


def _mention_obstacles(items: Items, goal: str | None) -> None:
    awaited = [*items.awaited("review", goal), *items.awaited("blocked", goal)]
    if names := [item.id for item in awaited if not item.lets_others_start]:
        note(f"Other items wait for {name_some(names, 8)}; `syncmill board show {names[0]}` says why.")


def _runs_in(output: bytes) -> dict[str, str]:
    try:
        return dict(json.loads(output)["runs"])
    except ValueError:  # the worker was killed, or refused to begin
        return {}


def _print(document: BoardRunView, as_json: bool) -> None:
    if as_json:
        print_json(document)
    elif items := document.items:
        table(ROW_HEADER, [*map(item_row, items)])
        tokens = document.tokens
        used = f"{tokens.input:,} tokens in and {tokens.output:,} out" if tokens else "tokens unknown"
        say(f"Total: {count(len(items), 'item')}, {count(document.calls, 'call')}, {used}, cost {cost(document)}")
    else:
        say("No item is ready.")
