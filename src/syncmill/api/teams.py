"""The actions on the teams in a repository's settings file."""

from msgspec import Struct

from syncmill.api.action import Action, Misuse
from syncmill.api.progress import LineProgress
from syncmill.config.load import load
from syncmill.config.schema import Team
from syncmill.runs.teams import clear_default_team, is_team_name, save_team, set_default_team
from syncmill.state.project import Project
from syncmill.views.agents import TeamView, team_view


class SaveTeam(Action[TeamView], frozen=True):
    """Write a team, in place of any of that name."""

    name: str
    agents: tuple[str, ...]
    strategy: str | None = None
    goals: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    """Each is written `AGENT=TAG,TAG`."""

    def __post_init__(self) -> None:
        if not self.agents:
            raise Misuse("A team needs at least one agent.")
        if not is_team_name(self.name) or not all("=" in pair for pair in self.capabilities):
            raise Misuse("A team needs a printable name, and a capability is written AGENT=TAG,TAG.")

    def perform(self, project: Project, progress: LineProgress) -> TeamView:
        tags = {}
        for pair in self.capabilities:
            agent, _, listed = pair.partition("=")
            tags[agent] = tuple(tag.strip() for tag in listed.split(",") if tag.strip())
        save_team(project, self.name, Team(self.agents, self.strategy, tags, self.goals))
        return team_view(load(project.checkout.root).settings, self.name)


class DefaultTeam(Struct, frozen=True):
    """The team that runs use unless told otherwise, if there is one."""

    name: str | None


class UseTeam(Action[DefaultTeam], frozen=True):
    """Make a team the default, or have none. With neither asked for, nothing changes."""

    name: str | None = None
    clear: bool = False

    def __post_init__(self) -> None:
        if self.name and self.clear:
            raise Misuse("Give a name or --clear, not both.")

    def perform(self, project: Project, progress: LineProgress) -> DefaultTeam:
        if self.name:
            set_default_team(project, self.name)
        elif self.clear:
            clear_default_team(project)
        return DefaultTeam(load(project.checkout.root).settings.default_team or None)
