"""`run --monitor` and `monitor`: a run in tmux, with a pane for each agent. The run is an ordinary job."""

import os
import sys
import time
from collections.abc import Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from syncmill.cli.detach import start_job
from syncmill.cli.jobs import new_lines
from syncmill.cli.options import Callback, json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, use_color
from syncmill.cli.panes import Feed, keep_showing, open_viewer
from syncmill.jobs import Jobs, job_log
from syncmill.model import Call, Run
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.find import find_run
from syncmill.state.project import Project, open_project
from syncmill.system import detach, tmux
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.views.runs import run_view

_POLL_SECONDS = 0.3
_LOG_LINES = 200


def _terminal() -> int | None:
    """Stdin may hold the prompt, and stdout may lead to a program that reads JSON."""
    usable = os.environ.get("TERM", "dumb") not in ("", "dumb")
    return next((descriptor for descriptor in (1, 2) if usable and os.isatty(descriptor)), None)


def _obstacle() -> str | None:
    return "tmux is not installed" if not tmux.is_installed() else None if _terminal() else "this is no terminal"


def monitorable(callback: Callback) -> Callback:
    """Put it above `detachable`."""

    @wraps(callback)
    def maybe_monitored(monitored: bool | None, **options: Any) -> None:
        if monitored and options["detached"]:
            raise click.UsageError("Give --monitor or --detach; `syncmill monitor` shows a detached run.")
        starts_here = not (options["dry_run"] or options["detached"] or detach.is_detached())
        # The setting is for a person at a terminal, and not for their scripts.
        if starts_here and (monitored or (monitored is None and sys.stdout.isatty())):
            project = open_project(options["repo"])
            if monitored or project.settings.monitor.enabled:
                if not (obstacle := _obstacle()):
                    _run_monitored(project, options["as_json"])
                    return
                note(f"No monitor, since {obstacle}; the run goes on as usual.")
        callback(**options)

    option = click.option("--monitor/--no-monitor", "monitored", default=None, help="Watch the agents in tmux.")
    return option(maybe_monitored)


def _run_monitored(project: Project, as_json: bool) -> None:
    """The job is this very command, so what it prints and its exit code are passed on as they are."""
    from tempfile import TemporaryFile

    from syncmill.views.jobs import job_error

    arguments = sys.argv[1:]
    if use_color():
        arguments.insert(arguments.index("run") + 1, "--color")
    for notice in project.loaded.notices:
        note(notice)
    with TemporaryFile() as result:
        process, announced = start_job(arguments, result)
        run = project.run_store.find(announced["id"])
        if not _watch(project, run, as_json):
            return
        code = process.wait()
        result.seek(0)
        sys.stdout.buffer.write(printed := result.read())
    if code == 1 and (error := job_error(run.id)):
        note(error.rstrip())
    elif not printed:  # it was killed
        _print_result(project, run.id, as_json)
    sys.exit(code)


def _print_result(project: Project, run_id: str, as_json: bool) -> None:
    from syncmill.cli.run import finish_run

    finish_run(project, find_run(project, run_id), None, as_json)


def _watch(project: Project, run: Run, as_json: bool) -> bool:
    """Say whether the run has ended. If the person left before that, tell them how to come back."""
    is_alive, terminal = partial(Jobs(project.database).is_alive, run_subject(run.id)), _terminal()
    assert terminal
    titles = [
        f"run {run.id}: Ctrl-b d leaves, Ctrl-C twice stops",
        *(f"{place}: {agent}" for place, agent in enumerate(run.agents, 1)),
    ]
    panes = {title: ["monitor", run.id, f"--pane={place}"] for place, title in enumerate(titles)}
    server, name = tmux.Tmux(), None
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
    run = find_run(project, run_name)
    if run.state == "running":
        if obstacle := _obstacle():
            raise Problem(f"there is no monitor, since {obstacle}", f"Use `syncmill logs {run.id} --follow`.")
        if not _watch(project, run, as_json):
            return
    _print_result(project, run.id, as_json)


def _fill_pane(project: Project, run: Run, place: int) -> None:
    """The first pane has the run's progress, and the calls of a judge who is not in the lineup."""
    feed, offsets = Feed(project, run.id, partial(_calls_at, run.agents, place)), dict[Path, int]()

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
    """An agent that is named twice has two panes, which take its attempts in turn."""
    if not 0 < place <= len(agents):
        return [call for call in calls if call.agent not in agents]
    agent = agents[place - 1]
    its_own = [call for call in calls if call.agent == agent]
    attempts = list(dict.fromkeys(call.candidate or call.number for call in its_own))
    shown = attempts[agents[: place - 1].count(agent) :: agents.count(agent)]
    return [call for call in its_own if (call.candidate or call.number) in shown]
