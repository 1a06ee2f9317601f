"""Carrying an action out for a command: here with its progress shown, or with `--detach` in a job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from syncmill.api.action import Action, Misuse, Outcome, Result, perform
from syncmill.api.progress import LineProgress
from syncmill.cli.consent import is_settled_by_asking
from syncmill.cli.output import print_json, say
from syncmill.cli.progress import progress_display
from syncmill.cli.resting import action_that_waits
from syncmill.cli.results import finish
from syncmill.runs.notify.announce import announce_endings
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.terminal import this_terminal


@contextmanager
def misuse_as_usage_error() -> Iterator[None]:
    """Report options that an action refuses to be made from, as Click reports any other wrong option."""
    try:
        yield
    except Misuse as misuse:
        raise click.UsageError(misuse.cause) from None


def perform_here(project: Project, action: Action[Result], *, live: bool = True) -> Outcome[Result]:
    """Carry an action out in this process. `live` allows a display that redraws itself."""
    context = click.get_current_context(silent=True)
    prints_json = context is not None and context.params.get("as_json")
    project.terminal = None if prints_json else this_terminal()
    while True:
        with progress_display(live=live) as progress:
            outcome = perform(project, action, progress)
        # The work is done, so Ctrl-C now only cuts the notifier short.
        with suppress(KeyboardInterrupt):
            announce_endings(project)
        if waiting := action_that_waits(action, outcome):
            action = waiting
        elif outcome.result is not None or not is_settled_by_asking(outcome.problem):
            return outcome


def result_of(project: Project, action: Action[Result]) -> Result:
    """Carry out an action that is soon done, and return its result."""
    try:
        return asking_as_needed(lambda progress: action.perform(project, progress), live=False)
    finally:
        announce_endings(project)


def asking_as_needed(work: Callable[[LineProgress], Result], *, live: bool = True) -> Result:
    """Do some work with its progress shown. If it needs the user's consent and gets it, it is done again."""
    while True:
        try:
            with progress_display(live=live) as progress:
                return work(progress)
        except Problem as problem:
            if not is_settled_by_asking(problem):
                raise


def carry_out(
    project: Project, action: Action[Any], as_json: bool, *, detached: bool = False, live: bool = True
) -> None:
    """Carry an action out, and print its result. A detached one only has its id printed."""
    if not detached:
        finish(perform_here(project, action, live=live), as_json)
    from syncmill.api.jobs import launch

    while True:
        job = launch(project.checkout.root / project.subfolder, action, prints_json=as_json)
        if job.begun:
            break
        outcome = job.wait()
        if not is_settled_by_asking(outcome.problem):
            finish_early(outcome, job.early_log, as_json)
    job.leave()
    name = job.begun.id
    if as_json:
        print_json({"id": name, "state": "running", "pid": job.pid, "winner": None, "candidates": []})
    else:
        say(f"{job.begun.subject.capitalize()} goes on in the background.")
        say(f"Next: syncmill wait {name}, syncmill logs {name} --follow, or syncmill stop {name}", bold=True)


def finish_early(outcome: Outcome[Any], log: str, as_json: bool) -> NoReturn:
    """Report a job that ended before it began any work, as if it had run in the foreground."""
    click.echo(log, nl=False, err=True)
    finish(outcome, as_json)
