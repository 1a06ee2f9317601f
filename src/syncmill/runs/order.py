"""An order: everything about a run that is decided before anything is executed."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from typing import Any, NamedTuple

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt
from syncmill.config.load import check_command
from syncmill.config.schema import (
    BudgetSettings,
    ConversationSettings,
    PipelineSettings,
    SandboxMode,
    SelectionMode,
    Settings,
)
from syncmill.engine.breaker import Breaker
from syncmill.engine.difficulty import Wish, route_models
from syncmill.engine.executor import Cluster
from syncmill.engine.lineup import Lineup, choose_lineup, find_team, key_notices, usable_agent
from syncmill.memory.note import Note
from syncmill.model import Difficulty, Run, run_of
from syncmill.runs.recall import recall
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, find_strategy
from syncmill.system.problem import Problem
from syncmill.system.text import one_line, require_text
from syncmill.workspaces.sandbox_policy import sandbox_notice

PROMPT_MAX_BYTES = 2 << 20


@dataclass(frozen=True)
class Wishes:
    """What the user asked for beyond the settings."""

    strategy: str | None = None
    agents: Sequence[str] = ()
    excluded: Sequence[str] = ()
    timeout: float | None = None
    team: str | None = None
    capabilities: Sequence[str] = ()
    difficulty: Wish | None = None
    selection: SelectionMode | None = None
    roles: Sequence[str] = ()
    max_calls: int | None = None
    max_cost: float | None = None
    no_continue: bool = False
    sandbox: SandboxMode | None = None
    writable: Sequence[str] = ()
    gate: Sequence[str] = ()
    may_change_tests: bool = False
    cluster: Cluster | None = None

    @property
    def lasting(self) -> dict[str, Any]:
        """Those that a resume needs, and that a run's record has no field for."""
        names: tuple[str, ...] = (
            "timeout",
            "difficulty",
            "roles",
            "max_calls",
            "max_cost",
            "no_continue",
            "sandbox",
            "writable",
        )
        names += ("gate", "may_change_tests")
        return {name: value for name in names if (value := getattr(self, name))}

    def over(self, settings: Settings) -> Settings:
        budget, sandbox = settings.budget, settings.sandbox
        for command in self.gate:
            require_text(command, "gate command", 64)
            check_command(command)
        gate = replace(
            settings.gate,
            commands=tuple(self.gate or settings.gate.commands),
            may_change_tests=self.may_change_tests or settings.gate.may_change_tests,
        )
        return replace(
            settings,
            gate=gate,
            selection=replace(settings.selection, mode=self.selection or settings.selection.mode),
            pipeline=PipelineSettings(tuple(self.roles or settings.pipeline.roles)),
            budget=BudgetSettings(self.max_calls or budget.max_calls, self.max_cost or budget.max_cost_usd),
            conversations=ConversationSettings(settings.conversations.enabled and not self.no_continue),
            sandbox=replace(sandbox, mode=self.sandbox or sandbox.mode, writable=(*sandbox.writable, *self.writable)),
        )


class ControlPlan(NamedTuple):
    """A workflow's plan, for the preflight."""

    frozen: bytes
    is_current: bool
    """The settings would give the same plan now."""


class Refused(Problem):
    """The preflight does not let the order be carried out."""


@dataclass(frozen=True)
class Order:
    project: Project
    """With the wishes in its settings."""
    prompt: str
    strategy: Strategy
    lineup: Lineup
    notices: Sequence[str] = ()
    team: str | None = None
    difficulty: Difficulty | None = None
    parent: str | None = None
    owner: str | None = None
    context: Prompt = ()
    """Said to each agent after its first prompt."""
    notes: Mapping[str, Sequence[Note]] = field(default_factory=dict)
    """What each agent is reminded of."""
    memory_works: bool = False
    control_plan: ControlPlan | None = None
    retries_failures: bool = True
    """When it is resumed, an attempt that failed the gate or ran out of time is made again."""
    cluster: Cluster | None = None
    """Where its calls and gates are carried out, if not here."""
    wishes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def recalled(self) -> list[Note]:
        return list({note.id: note for notes in self.notes.values() for note in notes}.values())

    @property
    def most_calls(self) -> int:
        settings = self.project.settings
        most = self.strategy.most_calls(len(self.lineup.agents), settings)
        return min(most, settings.budget.max_calls or most)


def make_order(project: Project, prompt: str, wishes: Wishes, parent: Run | None = None) -> Order:
    project = copy(project)
    project.settings = settings = wishes.over(project.settings)
    check_prompt(prompt)
    lack = None if wishes.cluster else sandbox_notice(settings.sandbox)
    if wishes.cluster and (wishes.writable or wishes.sandbox == "off"):
        raise Problem("a run cannot loosen the sandbox of a worker", "Set `[sandbox]` in that worker's own settings.")
    project.checkout.require_no_operation()
    team_name = wishes.team or settings.default_team
    team = find_team(settings, team_name) if team_name else None
    strategy = find_strategy(wishes.strategy or (team.strategy if team else None) or settings.default_strategy)
    if wishes.roles and strategy.name != "pipeline":
        raise Problem("only the stages of a pipeline have roles", "Add `-s pipeline`.")
    breaker = Breaker(project.database, settings.breaker)
    judge_name = settings.selection.judge_agent if settings.selection.mode == "judge" else None
    offered = None
    if wishes.cluster:
        wanted = wishes.agents or (team.agents if team else settings.agent_priority)
        settings, offered = wishes.cluster.available_agents(
            settings, [*wanted, *filter(None, [judge_name])] if wanted else ()
        )
    agents, notices = choose_lineup(
        settings, breaker, team, wishes.agents, wishes.excluded, wishes.capabilities, offered
    )
    agents, difficulty = route_models(agents, prompt, wishes.difficulty, settings.model_routing)

    def limited(agent: Agent) -> Agent:
        return Agent(
            agent.name, replace(agent.settings, timeout_seconds=wishes.timeout or agent.settings.timeout_seconds)
        )

    judge = limited(usable_agent(settings, judge_name, offered)) if judge_name else None
    lineup = Lineup([*map(limited, agents)], judge)
    notices += [] if wishes.cluster else [*key_notices(agents), *filter(None, [lack])]
    order = Order(project, prompt, strategy, lineup, notices, team_name, difficulty, parent.id if parent else None)
    return _with_notes(with_fields(order, cluster=wishes.cluster, wishes=wishes.lasting), parent)


def _with_notes(order: Order, parent: Run | None) -> Order:
    if order.project.settings.memory.backend == "none":
        return order
    # A follow-up knows its own past already.
    known = [parent.id, *(run_of(name) for name in parent.carries)] if parent else []
    try:
        notes = recall(order.project, order.prompt, [agent.name for agent in order.lineup.agents], known)
    except Problem as problem:
        return with_fields(order, notices=[*order.notices, f"going on without memory: {one_line(problem.cause, 400)}"])
    return with_fields(order, notes=notes, memory_works=True)


def check_prompt(prompt: str) -> None:
    require_text(prompt, "prompt", PROMPT_MAX_BYTES >> 10)
