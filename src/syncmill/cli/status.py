"""`status`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from syncmill.cli.options import json_option, open_if_in_checkout, repo_option
from syncmill.cli.output import color_option, note, print_json, say
from syncmill.runs.own_edits import collect_edits
from syncmill.state.every_project import projects_with_work
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.views.memory import MemoryFailure, memory_status, note_counts
from syncmill.views.overview import Overview, WorkView, age, overview
from syncmill.views.status import status_view

_SHOWN_IN_A_SECTION = 10
_QUESTION_LINES = 12


@click.command("status")
@click.option("--all", "every_project", is_flag=True, help="In every project. This works in any directory.")
@json_option
@repo_option
@color_option
def status_command(every_project: bool, as_json: bool, repo: Path | None) -> None:
    """Show what is running, needs an answer or waits for review, and check the memory."""
    project, settings = open_if_in_checkout(repo)
    # This comes first, since it is how a repository that has moved is known again.
    project_id = project.id if project else None
    projects = [project] if project else []
    if every_project:
        projects = projects_with_work(note)
    for each in projects:
        collect_edits(each, warn=note)
    work = overview(*projects)
    if not as_json:
        _print_overview(work, project.checkout.root if project else None, every_project)
    try:
        memory = memory_status(settings.memory, project_id)
    except Problem as problem:
        if as_json:
            print_json(status_view(work, MemoryFailure(settings.memory.backend, ok=False, error=problem.cause)))
        raise
    if as_json:
        print_json(status_view(work, memory))
        return
    if not (project or every_project):
        say("This is not a git checkout. `syncmill status --all` shows the work in every project.\n")
    elif work == Overview():
        say("Nothing is running, and nothing waits for you.\n")
    if memory.location:
        say(f"Memory: {memory.backend} in {memory.location}; a note was written and read back.")
        say(f"Notes: {note_counts(memory)}")
    else:
        say("Memory is switched off.")


def _print_overview(work: Overview, here: Path | None, names_projects: bool) -> None:
    sections = (
        ("Running", "cyan", work.running, len(work.running)),
        ("Needs an answer", "yellow", work.needs_input, _SHOWN_IN_A_SECTION),
        ("Waits for review", "green", work.review, _SHOWN_IN_A_SECTION),
        ("Stopped", "red", work.stopped, _SHOWN_IN_A_SECTION),
    )
    for title, color, works, most in sections:
        if not works:
            continue
        say(f"{title} ({len(works)})", fg=color, bold=True)
        shown = _latest_of_each_project(works, most)
        _print_works(shown, here, names_projects)
        if len(works) > len(shown):
            say(f"  and {len(works) - len(shown)} more, which `--json` lists")
        say()


def _latest_of_each_project(works: Sequence[WorkView], most: int) -> list[WorkView]:
    """Keep the first few of each project, so that a busy one hides no other."""
    by_project: dict[str, list[WorkView]] = {}
    for work in works:
        by_project.setdefault(work.project, []).append(work)
    return [work for own in by_project.values() for work in own[:most]]


def _print_works(works: Sequence[WorkView], here: Path | None, names_projects: bool) -> None:
    rows = [_cells(work, names_projects) for work in works]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for work, cells in zip(works, rows, strict=True):
        aligned = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width)
        say(f"  {aligned}  {one_line(work.task, 80)}")
        lines = (work.question or "").splitlines()
        for line in lines[:_QUESTION_LINES]:
            say(f"    > {one_line(line, 400)}")
        if len(lines) > _QUESTION_LINES:
            say(f"    > (more in `syncmill runs show {work.run}`)")
        if work.edits:
            say(f"    Your own edits are in {work.edits} alone.")
        elsewhere = "" if Path(work.checkout) == here else f" --repo {shlex.quote(work.checkout)}"
        say(f"    {work.next}{elsewhere}", dim=True)


def _cells(work: WorkView, names_project: bool) -> list[str]:
    return [
        work.project if names_project else "",
        work.id if work.kind == "run" else f"{work.kind} {work.id}",
        work.state if work.state in ("failed", "interrupted", "blocked") else "",
        ", ".join(work.agents) or "-",
        age(work.age_seconds),
    ]
