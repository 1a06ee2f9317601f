"""`runs list`, `runs show`, `runs resume` and `runs prune`."""

import time

import click

from syncmill.cli.options import detach_option, json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, table
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.own_edits import collect_edits
from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.views.runs import run_summary, run_view, shown_state


@click.group("runs")
def runs_command() -> None:
    """List, show, resume and prune this project's runs."""


@runs_command.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), help="Only the newest N.")
@json_option
@with_project
def list_runs(project: Project, limit: int | None, as_json: bool) -> None:
    """List runs, newest first."""
    recover_dead_runs(project)
    collect_edits(project, warn=note)
    runs = project.run_store.runs(limit=limit or -1)
    if as_json:
        print_json([run_summary(run) for run in runs])
    elif runs:
        rows = [
            (
                run.id,
                _state_in_words(shown_state(project, run)),
                run.strategy,
                ",".join(run.agents),
                _local_time(run.created),
                run.titled_prompt,
            )
            for run in runs
        ]
        table(("RUN", "STATE", "STRATEGY", "AGENTS", "STARTED", "TASK"), rows)
    else:
        say('No runs yet. Start one with `syncmill run "your task"`.')


def _state_in_words(state: str) -> str:
    return "pending review" if state == "pending" else state


def _local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


@runs_command.command("show")
@run_argument
@json_option
@with_project
def show_run(project: Project, run_name: str | None, as_json: bool) -> None:
    """Show a run and its candidates."""
    from syncmill.cli.run_text import print_run
    from syncmill.runs.find import find_run

    document = run_view(project, find_run(project, run_name, or_ask=True))
    if as_json:
        print_json(document)
    else:
        print_run(document, whole=True)


@runs_command.command("resume")
@run_argument
@json_option
@detach_option
@with_project
def resume_interrupted(project: Project, run_name: str | None, as_json: bool, detached: bool) -> None:
    """Go on with an interrupted run. Finished calls are not made again, and those with workers are rejoined."""
    from syncmill.api.runs import ResumeRun
    from syncmill.cli.launch import carry_out

    carry_out(project, ResumeRun(run_name), as_json, detached=detached)


@runs_command.command("prune")
@click.option("--keep", type=click.IntRange(0, 10**9), help="Finished runs to keep. Default: runs.keep_last.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
@with_project
def prune_runs(project: Project, keep: int | None, dry_run: bool, as_json: bool) -> None:
    """Delete old finished runs and expired workspaces. Pending results always stay."""
    from syncmill.runs.prune import prunable, prune, reclaim_space
    from syncmill.snapshots.store import Store

    runs = prunable(project, project.settings.runs.keep_last if keep is None else keep)
    if not dry_run:
        store = Store(project)
        prune(project, store, runs)
        reclaim_space(project, store)
    if as_json:
        print_json([run_summary(run) for run in runs])
    else:
        names = f": {', '.join(run.id for run in runs)}" if runs else ""
        say(f"{'Would prune' if dry_run else 'Pruned'} {count(len(runs), 'run')}{names}.")
