"""The Teams tab."""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from syncmill.api.teams import SaveTeam, UseTeam
from syncmill.state.project import Project
from syncmill.tui import fields
from syncmill.tui.fields import Answers, Field
from syncmill.tui.form import Form
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import agents_field, lineup, strategy_field
from syncmill.tui.submission import Submission
from syncmill.tui.text import Lines, table
from syncmill.tui.view import ANY_ROW, Browser
from syncmill.views import messages
from syncmill.views.agents import TEAM_HEADER, TeamView, agent_state, team_row, team_view

_NAME = fields.required_line("Name", "A team of the same name is replaced")
_NEW_TEAM = TeamView(name="", default=False, agents=(), strategy=None, capabilities={}, goals=())


class Teams(Browser[TeamView]):
    """The teams, above the members of the one under the cursor."""

    HEADER = TEAM_HEADER
    BINDINGS: ClassVar[Keys] = [
        key("add", "Add a team to syncmill.toml"),
        key("edit", "Edit the team"),
        key("select", "Make the team the default, or have none"),
    ]
    NEEDS: ClassVar = dict.fromkeys(("edit", "select"), ANY_ROW)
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

    async def action_add(self) -> None:
        await self._open_form("Add a team", _NEW_TEAM)

    async def action_edit(self) -> None:
        await self._open_form(f"Edit the team {self.row.name}", self.row)

    async def _open_form(self, title: str, team: TeamView) -> None:
        """Open a form that starts from this team. It asks for a name only if the team has none."""
        agents = await self.shell.read(agents_field, team.agents)
        strategy = strategy_field(team.strategy)
        goals = fields.words("Goals", "The board's goals that it owns", team.goals)
        tagged = [f"{agent}={','.join(tags)}" for agent, tags in team.capabilities.items()]
        capabilities = fields.words("Capabilities", "agent=tag,tag", tagged)
        shown: list[Field[Any]] = [agents, strategy, goals, capabilities]
        if team is _NEW_TEAM:
            shown.insert(0, _NAME)

        def save(answers: Answers) -> Submission[Any]:
            name = answers[_NAME] if team is _NEW_TEAM else team.name
            action = SaveTeam(name, answers[agents], answers[strategy], answers[goals], answers[capabilities])
            return Submission(action, then=lambda saved: self.go_to(saved.name))

        self.app.push_screen(Form(title, save, *shown, verb="Save"))

    def action_select(self) -> None:
        team = self.row
        action = UseTeam(clear=True) if team.default else UseTeam(team.name)
        self.shell.submit(Submission(action, tell=lambda default: messages.default_team(default.name)))
