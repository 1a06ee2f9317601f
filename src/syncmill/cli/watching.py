"""`pr --watch`."""

from typing import Any

import click
from msgspec.structs import replace

from syncmill.api.pull_feedback import WatchPull, result_to_watch
from syncmill.api.pulls import PublishPull
from syncmill.cli.launch import perform_here
from syncmill.cli.options import Callback
from syncmill.cli.request import Amount
from syncmill.cli.results import finish
from syncmill.pulls.watch_records import WatchLimits, live_watch_of
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.pulls import PullView


def watch_options(callback: Callback) -> Callback:
    """Add `--watch`, and an option for each field of `WatchLimits`."""
    options = (
        click.option("--watch", is_flag=True, help="Then answer its comments and failed checks, in the background."),
        click.option("--rounds", type=click.IntRange(0), metavar="N", help="Watch for N rounds at most. Default: 3."),
        click.option("--max-calls", type=click.IntRange(1), metavar="N", help="Make no more calls in all the rounds."),
        click.option("--max-cost", type=Amount(), metavar="USD", help="Start no call once the rounds have cost this."),
        click.option("--interval", type=Amount(), metavar="SECONDS", help="Look at least this often. Default: 60."),
        click.option("--patience", type=Amount(), metavar="MINUTES", help="Wait this long for checks. Default: 120."),
    )
    for option in reversed(options):
        callback = option(callback)
    return callback


def take_watch_limits(options: dict[str, Any]) -> WatchLimits | None:
    """Take those options out of a command's. Return the limits if there is to be a watch."""
    chosen = {name: options.pop(name) for name in WatchLimits.__struct_fields__}
    given = {name: value for name, value in chosen.items() if value is not None}
    if not options.pop("watch"):
        if given:
            raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} goes only with --watch.")
        return None
    if options["dry_run"]:
        raise click.UsageError("--dry-run does not go with --watch.")
    return WatchLimits(**given)


def publish_and_watch(project: Project, action: PublishPull, limits: WatchLimits, as_json: bool) -> None:
    """Publish here, where the user can be asked, and then leave the watch to a job."""
    if action.candidate is None:
        action = replace(action, run=result_to_watch(project, action.run))
    outcome = perform_here(project, action)
    pull = outcome.result
    if pull and not outcome.problem:
        try:
            outcome = outcome._replace(result=_watched(project, pull, limits, as_json))
        except Problem as problem:
            outcome = outcome._replace(exit_code=1, problem=problem)
    finish(outcome, as_json)


def _watched(project: Project, pull: PullView, limits: WatchLimits, as_json: bool) -> PullView:
    from syncmill.api.jobs import launch

    if watch := live_watch_of(project, pull.url or ""):
        note = f"Watch {watch.id} is at work already, and keeps its own limits."
        return replace(pull, watch=watch.id, notes=(*pull.notes, note))
    job = launch(project.checkout.root, WatchPull(pull.id, limits), prints_json=as_json)
    if job.begun is None:
        return replace(pull, watch=job.wait().unwrap().id)
    job.leave()
    return replace(pull, watch=job.begun.id)
