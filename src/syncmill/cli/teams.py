"""`team list`, `show`, `use` and `save`."""

import click

from syncmill.api.teams import SaveTeam, UseTeam
from syncmill.cli.launch import misuse_as_usage_error, result_of
from syncmill.cli.messages import print_message
from syncmill.cli.options import complete_agent, json_option, with_project, with_settings
from syncmill.cli.output import print_json, say, table
from syncmill.config.schema import Settings
from syncmill.state.project import Project
from syncmill.views import messages
from syncmill.views.agents import TEAM_HEADER, TeamView, team_row, team_view


@click.group("team")
def team_command() -> None:
    """Named lineups, each with its strategy and capabilities."""


def _print(teams: list[TeamView]) -> None:
    table(TEAM_HEADER, [team_row(team) for team in teams])


def _show(team: TeamView, as_json: bool) -> None:
    if as_json:
        print_json(team)
    else:
        _print([team])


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
    _show(team_view(settings, name), as_json)


@team_command.command("use")
@click.argument("name", required=False)
@click.option("--clear", is_flag=True, help="Have no default team.")
@with_project
def use_team(project: Project, name: str | None, clear: bool) -> None:
    """Make a team this repository's default, in syncmill.toml. With no name, say which is."""
    with misuse_as_usage_error():
        action = UseTeam(name, clear)
    print_message(messages.default_team(result_of(project, action).name))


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
def write_team(
    project: Project,
    name: str,
    agents: tuple[str, ...],
    strategy: str | None,
    goals: tuple[str, ...],
    capabilities: tuple[str, ...],
    as_json: bool,
) -> None:
    """Write a team to syncmill.toml, in place of any of that name."""
    with misuse_as_usage_error():
        action = SaveTeam(name, agents, strategy, goals, capabilities)
    _show(result_of(project, action), as_json)
