"""Changing the teams in a repository's settings file."""

from msgspec import to_builtins

from syncmill.config.edit import editing
from syncmill.config.load import FILE_NAME, load
from syncmill.config.schema import Team
from syncmill.engine.lineup import find_agent, find_team
from syncmill.state.project import Project
from syncmill.strategies.table import find_strategy
from syncmill.system.problem import Problem


def is_team_name(name: str) -> bool:
    return name.isprintable() and bool(name.strip())


def save_team(project: Project, name: str, team: Team) -> None:
    """Write a team, in place of any of that name. Its agents and strategy must exist, and its goals be free."""
    settings = project.settings
    if not is_team_name(name):
        raise Problem(f"{name!r} cannot be a team's name", "Give it a printable one.")
    for agent in (*team.agents, *team.capabilities):
        find_agent(settings, agent)
    for other_name, other in settings.teams.items():
        shared_goals = set(other.goals) & set(team.goals)
        if other_name != name and shared_goals:
            raise Problem(
                f"the team {other_name} owns the goal {min(shared_goals)!r}", "Save that team without it first."
            )
    strategy = find_strategy(team.strategy).name if team.strategy else None
    table = to_builtins(Team(team.agents, strategy, team.capabilities, team.goals))

    with editing(project.checkout.root / FILE_NAME) as document:
        teams = document.setdefault("teams", {name: table})
        # Key by key: replacing the table would take the comment above the next one with it.
        existing = teams.setdefault(name, table)
        for key in existing.keys() - table.keys():
            del existing[key]
        existing.update(table)


def set_default_team(project: Project, name: str) -> None:
    find_team(project.settings, name)
    with editing(project.checkout.root / FILE_NAME) as document:
        document["default_team"] = name


def clear_default_team(project: Project) -> None:
    if not project.settings.default_team:
        return
    with editing(project.checkout.root / FILE_NAME) as document:
        document["default_team"] = ""
        # An empty name is needed only to override the user's own default.
        if not load(None).settings.default_team:
            del document["default_team"]
