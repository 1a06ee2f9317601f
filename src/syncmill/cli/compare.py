"""`compare` and `stats`."""

from collections.abc import Callable
from pathlib import Path

import click

from syncmill.cli.options import html_option, json_option, run_argument, with_project
from syncmill.cli.output import note, print_json, say, table, write_output
from syncmill.cli.run_text import print_decision
from syncmill.rooms.room import Room, Rooms
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.views.compare import comparison
from syncmill.views.figures import cost, duration, percent, size, tests, thousands, verdict
from syncmill.views.runs import Document
from syncmill.views.stats import agent_stats

_FILES_SHOWN = 30
_ROWS: dict[str, Callable[[Document], str]] = {
    "agent": lambda each: each["agent"],
    "step": lambda each: each["step"],
    "verdict": verdict,
    "tests": tests,
    "repairs": lambda each: str(each["repairs"]),
    "size": size,
    "time": lambda each: duration(each["seconds"]),
    "tokens in": lambda each: thousands(each["tokens"]["input"]) if each["tokens"] else "-",
    "tokens out": lambda each: thousands(each["tokens"]["output"]) if each["tokens"] else "-",
    "cache hits": lambda each: percent(each["cache_hit_rate"]),
    "cost": cost,
}


@click.command("compare")
@run_argument
@html_option
@json_option
@with_project
def compare_command(project: Project, run_name: str | None, html: Path | None, as_json: bool) -> None:
    """Put a run's candidates side by side. A room's id stands for all its rounds."""
    if room := _room_named(project, run_name):
        from syncmill.cli.room_reports import compare_rounds

        compare_rounds(project, room, room.rounds, html, as_json)
        return
    run = comparison(project, find_run(project, run_name))
    if html:
        from syncmill.views.page.render import run_page

        write_page(html, run_page(project, run), as_json)
    if as_json:
        print_json(run)
    elif not html:
        print_comparison(run)


def _room_named(project: Project, name: str | None) -> Room | None:
    """A prefix that also fits a run means the run."""
    try:
        find_run(project, name)
    except Problem:
        if name and name.isascii() and name.isalnum() and Rooms(project).matching(name.lower()):
            return Rooms(project).find(name)
        raise
    return None


def write_page(path: Path, page: str, as_json: bool) -> None:
    if str(path) == "-":
        if as_json:
            raise click.UsageError("--html - and --json would both write to stdout.")
        click.echo(page.encode(), nl=False)
        return
    write_output(path, page)
    note(f"Wrote {path}. Masking can miss a secret, so read it through before you send it.")


def print_comparison(run: Document) -> None:
    candidates = run["candidates"]
    say(f"Run {run['id']}: {one_line(run['prompt'], 100)}\n", bold=True)
    rows = [[title, *map(cell, candidates)] for title, cell in _ROWS.items()]
    names = sorted({name for each in candidates for name in each["files"]})
    rows += [
        [name, *("changed" if name in each["files"] else "-" for each in candidates)] for name in names[:_FILES_SHOWN]
    ]
    table(["", *(each["id"] + " *" * (each["id"] == run["winner"]) for each in candidates)], rows)
    if len(names) > _FILES_SHOWN:
        say(f"and {len(names) - _FILES_SHOWN} more files")
    say()
    print_decision(run)


@click.command("stats")
@json_option
@with_project
def stats_command(project: Project, as_json: bool) -> None:
    """Show each agent's record in this project, pruned runs included."""
    agents = agent_stats(project)
    if as_json:
        print_json(agents)
    elif agents:
        rows = [
            (
                each["agent"],
                each["runs"],
                *(percent(each[rate]) for rate in ("pass_rate", "win_rate", "applied_rate")),
                duration(each["seconds"] / max(each["calls"], 1)),
                thousands(each["tokens"]["input"] + each["tokens"]["output"]),
                cost(each),
            )
            for each in agents
        ]
        table(("AGENT", "RUNS", "PASSED", "WON", "APPLIED", "A CALL", "TOKENS", "COST"), rows)
    else:
        say("No finished runs yet.")
