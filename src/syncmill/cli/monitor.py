"""`run --monitor` and `monitor`: a run in tmux, with a pane for each agent. The run is an ordinary job."""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from syncmill.api.action import Outcome
from syncmill.api.runs import StartRun
from syncmill.cli.jobs import new_lines
from syncmill.cli.launch import finish_early
from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say
from syncmill.cli.panes import Feed, keep_showing, open_viewer
from syncmill.cli.results import finish
from syncmill.jobs import Jobs, job_log
from syncmill.model import Call, Run
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system import tmux
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.views.runs import run_view

_POLL_SECONDS = 0.3
_LOG_LINES = 200


def _terminal() -> int | None:
    """Find a descriptor of the terminal. Stdin may hold the prompt, and stdout may lead to a program."""
    usable = os.environ.get("TERM", "dumb") not in ("", "dumb")
    return next((descriptor for descriptor in (1, 2) if usable and os.isatty(descriptor)), None)


def _obstacle() -> str | None:
    """Say why there can be no monitor, if there cannot."""
    if not tmux.is_installed():
        return "tmux is not installed"
    return None if _terminal() else "this is no terminal"


def can_monitor() -> bool:
    """True if a new run can be watched in tmux. If it cannot, the user is told why."""
    if obstacle := _obstacle():
        note(f"No monitor, since {obstacle}; the run goes on as usual.")
    return obstacle is None


def run_monitored(project: Project, action: StartRun, as_json: bool) -> None:
    """Start a run as a job, watch it, and end as the run would have in the foreground."""
    from syncmill.api.jobs import launch

    job = launch(project.checkout.root, action, prints_json=as_json)
    if job.begun is None:
        finish_early(job.wait(), job.early_log, as_json)
    run = project.run_store.find(job.begun.id)
    if not _watch(project, run, as_json):
        job.leave()
        return
    outcome = job.wait()
    if outcome.result is None:  # it was killed
        _print_result(project, run.id, as_json)
    finish(outcome, as_json)


def _print_result(project: Project, run_id: str, as_json: bool) -> NoReturn:
    run = run_view(project, find_run(project, run_id))
    finish(Outcome(StartRun.exit_code(run), run), as_json)


def _watch(project: Project, run: Run, as_json: bool) -> bool:
    """Show a run in tmux, and say whether it has ended. A person who leaves before is told how to come back."""
    is_alive = partial(Jobs(project.database).is_alive, run_subject(run.id))
    terminal = _terminal()
    assert terminal
    titles = [
        f"run {run.id}: Ctrl-b d leaves, Ctrl-C twice stops",
        *(f"{place}: {agent}" for place, agent in enumerate(run.agents, 1)),
    ]
    panes = {title: ["monitor", run.id, f"--pane={place}"] for place, title in enumerate(titles)}
    server = tmux.Tmux()
    name = None
    try:
        name = open_viewer(project, f"run-{run.id}", panes)
        if server.attach(name, terminal):
            while is_alive() and any(pane.is_attached for pane in server.panes(name)):
                time.sleep(_POLL_SECONDS)
    except Problem as problem:
        note(f"No monitor, since {problem.cause}; the run goes on, and `syncmill stop {run.id}` ends it.")
        offsets = dict[Path, int]()
        while is_alive():
            _print_log(run.id, offsets, err=True)
            time.sleep(_POLL_SECONDS)
    if not is_alive():
        if name:
            server.close(name)
        return True
    note(f"Run {run.id} goes on in the background.")
    note(f"Next: syncmill monitor {run.id} to come back and get its result, or syncmill stop {run.id}")
    if as_json:
        print_json(run_view(project, project.run_store.find(run.id)))
    return False


@click.command("monitor")
@run_argument
@click.option("--pane", "place", type=click.IntRange(0), hidden=True)
@json_option
@with_project
def monitor_command(project: Project, run_name: str | None, place: int | None, as_json: bool) -> None:
    """Watch a run in tmux, with a pane for each agent, and then print its result."""
    if place is not None:
        _fill_pane(project, project.run_store.find(run_name), place)
        return
    run = find_run(project, run_name, or_ask=True)
    if run.state == "running":
        if obstacle := _obstacle():
            raise Problem(f"there is no monitor, since {obstacle}", f"Use `syncmill logs {run.id} --follow`.")
        if not _watch(project, run, as_json):
            return
    _print_result(project, run.id, as_json)


def _fill_pane(project: Project, run: Run, place: int) -> None:
    """Keep one pane current. The first has the run's progress, and the calls of a judge who is not in the lineup."""
    feed = Feed(project, run.id, partial(_calls_at, run.agents, place))
    offsets: dict[Path, int] = {}

    def update() -> None:
        if not place:
            _print_log(run.id, offsets)
        feed.update()

    if not place:
        say(f"Task: {one_line(run.prompt, 300)}", bold=True)
    keep_showing(project, run.id, update, partial(Jobs(project.database).is_alive, run_subject(run.id)))


def _print_log(run_id: str, offsets: dict[Path, int], *, err: bool = False) -> None:
    for line in new_lines(job_log(run_id), offsets)[-_LOG_LINES:]:
        say(line, err=err)


def _calls_at(agents: Sequence[str], place: int, calls: list[Call]) -> list[Call]:
    """Pick the calls for a pane. An agent that is named twice has two panes, which take its attempts in turn."""
    if not 0 < place <= len(agents):
        return [call for call in calls if call.agent not in agents]
    agent = agents[place - 1]
    its_own = [call for call in calls if call.agent == agent]
    attempts = list(dict.fromkeys(call.candidate or call.number for call in its_own))
    shown = attempts[agents[: place - 1].count(agent) :: agents.count(agent)]
    return [call for call in its_own if (call.candidate or call.number) in shown]
