"""`diff` and `logs`."""

import sys

import click

from syncmill.cli.options import candidate_option, json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, use_color
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.text import printable
from syncmill.views.logs import log_sections

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("diff")
@run_argument
@candidate_option
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
@json_option
@with_project
def diff_command(project: Project, run_name: str | None, candidate: str | None, stat: bool, as_json: bool) -> None:
    """Show a result's patch. In a pipe it is exact, for `git apply`."""
    run_name, candidate = named_candidate(run_name, candidate)
    run = find_run(project, run_name)
    chosen = find_candidate(project, run, candidate)
    for_reading = not as_json and (sys.stdout.isatty() or use_color())
    patch = Store(project).patch(
        run.base, chosen.commit, "--stat" if stat else "--patch" if for_reading else "--binary"
    )
    if chosen.id != run.winner or not chosen.files:
        note(f"{chosen.label}: {chosen.outcome}")
    if as_json:
        text = patch.decode(errors="backslashreplace")
        print_json({"id": run.id, "candidate": chosen.id, "files": chosen.files, "patch": text})
    elif for_reading:
        print_patch(patch)
    else:
        click.echo(patch, nl=False)


def print_patch(patch: bytes) -> None:
    lines = printable(patch.decode(errors="backslashreplace")).split("\n")[:-1]
    styled = (click.style(line, _DIFF_COLORS.get(line[:1]), bold=line.startswith("diff ")) for line in lines)
    click.echo("".join(f"{line}\n" for line in styled), nl=False, color=use_color())


@click.command("logs")
@run_argument
@candidate_option
@click.option("--raw", is_flag=True, help="Everything that the agents printed, uncut.")
@json_option
@with_project
def logs_command(project: Project, run_name: str | None, candidate: str | None, raw: bool, as_json: bool) -> None:
    """Show what the agents did, and the gate's output."""
    run_name, candidate = named_candidate(run_name, candidate)
    run = find_run(project, run_name)
    only = find_candidate(project, run, candidate).id if candidate else None
    sections = log_sections(project, run, only, raw=raw)
    if as_json:
        print_json(sections)
        return
    for section in sections:
        say(f"== {section['title']}", bold=True)
        say(section["text"].rstrip() + "\n")
