"""`diff` and `logs`."""

import sys

import click
from msgspec.structs import replace

from syncmill.api.diff import Diff
from syncmill.cli.jobs import follow, print_ending
from syncmill.cli.launch import misuse_as_usage_error
from syncmill.cli.options import candidate_option, json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, use_color
from syncmill.cli.paths import CommandWithPaths
from syncmill.jobs import job_log
from syncmill.pulls.watch_records import watch_named
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.live import LiveJob, find_live_job
from syncmill.snapshots.decrypted import Decryption
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, printable
from syncmill.views.logs import LogSection, log_sections, watch_log

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("diff", cls=CommandWithPaths)
@run_argument
@click.argument("other", metavar="[OTHER]", required=False)
@candidate_option
@click.option("--last", is_flag=True, help="Only what the last follow-up changed.")
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
@click.option("--text", is_flag=True, help="For reading, as on a terminal: encrypted files appear as plain text.")
@json_option
@with_project
def diff_command(
    project: Project,
    run_name: str | None,
    other: str | None,
    candidate: str | None,
    last: bool,
    stat: bool,
    text: bool,
    as_json: bool,
    paths: tuple[str, ...],
) -> None:
    """Show a result's patch, or how two candidates differ. In a pipe it is exact, for `git apply`."""
    for_reading = not as_json and (sys.stdout.isatty() or use_color())
    with misuse_as_usage_error():
        action = Diff(run_name, candidate, other, last, paths, "stat" if stat else "exact")
    if not stat and (for_reading or text):
        action = replace(action, form="text")
    store = Store(project)
    with store.in_use():
        comparison = action.comparison(project, store)
        patch = action.patch(store, comparison)
        view = action.view(store, comparison) if as_json else None
        if action.form == "exact":
            _mention_encrypted(store, comparison.old, comparison.new, patch)
    for notice in comparison.notices:
        note(notice)
    chosen = comparison.candidate
    if not other and (chosen.id != comparison.run.winner or not chosen.files):
        note(f"{chosen.label}: {chosen.outcome}")
    if view:
        print_json(view)
    elif for_reading:
        print_patch(patch)
    else:
        click.echo(patch, nl=False)


def _mention_encrypted(store: Store, base: str, commit: str, patch: bytes) -> None:
    encrypted = Decryption(store, base, commit).paths if b"\nGIT binary patch\n" in patch else []
    if encrypted:
        note(f"This patch has {name_some(encrypted, 4)} as git stores it. `syncmill diff --text` shows the plain text.")


def print_patch(patch: bytes) -> None:
    """Print a patch in colour, with whatever could act on the terminal made harmless."""
    lines = printable(patch.decode(errors="backslashreplace")).split("\n")[:-1]
    styled = (click.style(line, _DIFF_COLORS.get(line[:1]), bold=line.startswith("diff ")) for line in lines)
    click.echo("".join(f"{line}\n" for line in styled), nl=False, color=use_color())


@click.command("logs")
@run_argument
@candidate_option
@click.option("-f", "--follow", "following", is_flag=True, help="Keep printing until the job ends.")
@click.option("--raw", is_flag=True, help="Everything that the agents printed, uncut.")
@json_option
@with_project
def logs_command(
    project: Project, run_name: str | None, candidate: str | None, following: bool, raw: bool, as_json: bool
) -> None:
    """Show what the agents did, and the gate's output."""
    if following:
        if as_json or raw or candidate:
            raise click.UsageError("--follow goes with no other option.")
        _follow(project, run_name)
        return
    if watch := watch_named(project, run_name):
        print_sections([watch_log(watch)], as_json)
        return
    run_name, candidate = named_candidate(run_name, candidate)
    run = find_run(project, run_name, or_ask=True)
    only = find_candidate(project, run, candidate).id if candidate else None
    print_sections(log_sections(project, run, only, raw=raw), as_json)


def print_sections(sections: list[LogSection], as_json: bool) -> None:
    if as_json:
        print_json(sections)
        return
    for section in sections:
        say(f"== {section.title}", bold=True)
        say(section.text.rstrip() + "\n")


def _ended_job_id(project: Project, name: str | None) -> str:
    """Find the job that a name stands for: an owner's latest run, a job that left a log, or a run."""
    if watch := watch_named(project, name):
        return watch.id
    owned_run = project.run_store.latest_of(name) if name else None
    if owned_run:
        name = owned_run.id
    if name and name.isalnum() and job_log(name).exists():
        return name
    return find_run(project, name, or_ask=True).id


def _follow(project: Project, name: str | None) -> None:
    """Print a job's log as it grows, and exit as the job did. One that has ended already is shown all the same."""
    try:
        job = find_live_job(project, name)
    except Problem:
        ended = _ended_job_id(project, name)
        job = LiveJob("run", ended, run_subject(ended), 0)
    follow(project, job)
    has_failed = print_ending(job.id)
    recover_dead_runs(project)
    if run := project.run_store.get(job.id):
        say(f"Run {run.id} is {run.state}.", bold=True)
    sys.exit(int(has_failed or (run is not None and run.state in ("failed", "interrupted"))))
