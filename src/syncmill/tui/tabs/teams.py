"""The Teams tab."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from syncmill.state.project import Project
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form
from syncmill.tui.run_forms import agents_field, lineup, strategy_field
from syncmill.tui.text import Lines, table
from syncmill.tui.view import ANY_ROW, Browser, Keys, key
from syncmill.views.agents import TEAM_HEADER, TeamView, agent_state, team_row, team_view


class Teams(Browser[TeamView]):
    HEADER = TEAM_HEADER
    BINDINGS: ClassVar[Keys] = [
        key("a", "add", "Add", "Add a team to syncmill.toml"),
        key("e", "edit", "Edit", "Edit the team"),
        key("u", "use", "Default", "Make the team the default, or have none"),
    ]
    NEEDS: ClassVar = dict.fromkeys(("edit", "use"), ANY_ROW)
    empty = "No teams yet. A team is a named lineup with its strategy. Press a to add one."

    def fetch(self, project: Project, limit: int) -> list[TeamView]:
        return [team_view(project.settings, name) for name in project.settings.teams]

    def key_of(self, row: TeamView) -> str:
        return row.name

    def cells(self, row: TeamView) -> Sequence[object]:
        return team_row(row)

    def describe(self, project: Project, row: TeamView) -> Lines:
        agents = {agent.id: agent for agent in lineup(project)}
        states = {name: agent_state(replace(agent, in_lineup=True)) for name, agent in agents.items()}
        members = (
            (name, states.get(name, "unknown"), ", ".join(row.capabilities.get(name, ()))) for name in row.agents
        )
        return table(("AGENT", "STATE", "CAPABILITIES"), members)

    def go_to(self, printed: Mapping[str, Any]) -> None:
        super().go_to({"id": printed["name"]})

    async def action_add(self) -> None:
        blank = TeamView(name="", default=False, agents=(), strategy=None, capabilities={}, goals=())
        fields = Field("Name", hint="A team of the same name is replaced"), *await self.shell.read(_fields, blank)
        self.app.push_screen(Form("Add a team", Command("team save", then=self.go_to), *fields, verb="Save"))

    async def action_edit(self) -> None:
        team = self.row
        command, fields = Command("team save", (team.name,), then=self.go_to), await self.shell.read(_fields, team)
        self.app.push_screen(Form(f"Edit the team {team.name}", command, *fields, verb="Save"))

    def action_use(self) -> None:
        team = self.row
        self.shell.run_command(Command("team use --clear") if team.default else Command("team use", (team.name,)))


def _fields(project: Project, team: TeamView) -> list[Field]:
    tags = (f"{agent}={','.join(tags)}" for agent, tags in team.capabilities.items())
    return [
        agents_field(project, shlex.join(team.agents)),
        strategy_field(team.strategy or ""),
        Field("Goals", "--goal", "words", shlex.join(team.goals), "The board's goals that it owns"),
        Field("Capabilities", "--capability", "words", shlex.join(tags), "agent=tag,tag"),
    ]
