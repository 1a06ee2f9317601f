"""`team list`, `show`, `use` and `save`."""

import click
from msgspec import to_builtins

from syncmill.cli.options import complete_agent, json_option, with_project, with_settings
from syncmill.cli.output import print_json, say, table
from syncmill.config.edit import editing
from syncmill.config.load import FILE_NAME, load
from syncmill.config.schema import Settings, Team
from syncmill.engine.lineup import find_agent, find_team
from syncmill.state.project import Project
from syncmill.strategies.table import find_strategy
from syncmill.system.problem import Problem
from syncmill.views.agents import TEAM_HEADER, TeamView, team_row, team_view


@click.group("team")
def team_command() -> None:
    """Named lineups, each with its strategy and capabilities."""


def _print(teams: list[TeamView]) -> None:
    table(TEAM_HEADER, [*map(team_row, teams)])


def _show(settings: Settings, name: str, as_json: bool) -> None:
    if as_json:
        print_json(team_view(settings, name))
    else:
        _print([team_view(settings, name)])


@team_command.command("list")
@json_option
@with_settings
def list_teams(settings: Settings, as_json: bool) -> None:
    """List the teams; * marks the default."""
    teams = [team_view(settings, name) for name in settings.teams]
    if as_json:
        print_json(teams)
    elif teams:
        _print(teams)
    else:
        say("No teams yet. Make one with `syncmill team save NAME -a claude -a codex`.")


@team_command.command("show")
@click.argument("name")
@json_option
@with_settings
def show_team(settings: Settings, name: str, as_json: bool) -> None:
    """Show one team."""
    _show(settings, name, as_json)


@team_command.command("use")
@click.argument("name", required=False)
@click.option("--clear", is_flag=True, help="Have no default team.")
@with_project
def use_team(project: Project, name: str | None, clear: bool) -> None:
    """Make a team this repository's default, in syncmill.toml. With no name, say which is."""
    if name and clear:
        raise click.UsageError("Give a name or --clear, not both.")
    if name:
        find_team(project.settings, name)
    if name or (clear and project.settings.default_team):
        with editing(project.checkout.root / FILE_NAME) as document:
            document["default_team"] = name or ""
            # An empty name is needed only to override the user's own default.
            if clear and not load(None).settings.default_team:
                del document["default_team"]
    current = load(project.checkout.root).settings.default_team
    say(f"The default team is {current}." if current else "There is no default team.")


@team_command.command("save")
@click.argument("name")
@click.option("-a", "--agent", "agents", multiple=True, required=True, shell_complete=complete_agent, help="In order.")
@click.option("-s", "--strategy", metavar="NAME", help="The team's strategy.")
@click.option("-g", "--goal", "goals", multiple=True, help="A goal that this team owns.")
@click.option(
    "-c",
    "--capability",
    "capabilities",
    multiple=True,
    metavar="AGENT=TAG,TAG",
    help="An agent's tags. Repeat for more.",
)
@json_option
@with_project
def save_team(
    project: Project,
    name: str,
    agents: tuple[str, ...],
    strategy: str | None,
    goals: tuple[str, ...],
    capabilities: tuple[str, ...],
    as_json: bool,
) -> None:
    """Write a team to syncmill.toml, in place of any of that name."""
    settings = project.settings
    if not name.isprintable() or not name.strip() or not all("=" in pair for pair in capabilities):
        raise click.UsageError("A team needs a printable name, and a capability is written AGENT=TAG,TAG.")
    pairs = (pair.split("=", 1) for pair in capabilities)
    tags = {agent: tuple(filter(None, map(str.strip, listed.split(",")))) for agent, listed in pairs}
    for agent in (*agents, *tags):
        find_agent(settings, agent)
    for other, team in settings.teams.items():
        if other != name and (taken := set(team.goals) & set(goals)):
            raise Problem(f"the team {other} owns the goal {min(taken)!r}", "Save that team without it first.")
    with editing(project.checkout.root / FILE_NAME) as document:
        saved = to_builtins(Team(agents, find_strategy(strategy).name if strategy else None, tags, goals))
        teams = document.setdefault("teams", {name: saved})
        # Key by key: replacing the table would take the comment above the next one with it.
        existing = teams.setdefault(name, saved)
        for key in existing.keys() - saved.keys():
            del existing[key]
        existing.update(saved)
    _show(load(project.checkout.root).settings, name, as_json)
