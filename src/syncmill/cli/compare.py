"""`compare` and `stats`."""

from pathlib import Path

import click

from syncmill.cli.options import html_option, json_option, run_argument, with_project
from syncmill.cli.output import print_json, say, table, write_page
from syncmill.cli.room_reports import compare_rounds
from syncmill.cli.run_text import print_comparison
from syncmill.rooms.room import Room, Rooms
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.agents import agent_stats
from syncmill.views.figures import cost, duration, percent, thousands
from syncmill.views.runs import comparison


@click.command("compare")
@run_argument
@html_option
@json_option
@with_project
def compare_command(project: Project, run_name: str | None, html: Path | None, as_json: bool) -> None:
    """Put a run's candidates side by side. A room's id stands for all its rounds."""
    room = _room_named(project, run_name)
    if room:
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
    """Find the room that a name stands for, if any. A prefix that also fits a run means the run."""
    try:
        find_run(project, name)
    except Problem:
        if not (name and name.isascii() and name.isalnum()):
            raise
        if Rooms(project).matching(name.lower()):
            return Rooms(project).find(name)
        raise
    return None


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
                stats.agent,
                stats.runs,
                percent(stats.pass_rate),
                percent(stats.win_rate),
                percent(stats.applied_rate),
                duration(stats.seconds / max(stats.calls, 1)),
                thousands(stats.tokens.input + stats.tokens.output),
                cost(stats),
            )
            for stats in agents
        ]
        table(("AGENT", "RUNS", "PASSED", "WON", "APPLIED", "A CALL", "TOKENS", "COST"), rows)
        if any(stats.cost_estimated for stats in agents):
            say("~ marks an estimate, from the tokens and the model's price.")
    else:
        say("No finished runs yet.")
