"""The agents, their records in a project, and the teams and strategies that put them to work."""

from collections import Counter

from msgspec import Struct

from syncmill.agents.catalogue import catalogue
from syncmill.config.schema import Settings
from syncmill.engine.breaker import Breaker
from syncmill.engine.lineup import default_team, find_team, wanted_agents
from syncmill.runs.spending import ratio
from syncmill.state.project import Project
from syncmill.state.tallies import all_tallies
from syncmill.views.spending import Tokens
from syncmill.views.timestamps import timestamp

TEAM_HEADER = ("", "TEAM", "AGENTS", "STRATEGY", "GOALS", "CAPABILITIES")


class AgentView(Struct, frozen=True):
    """An agent, and whether a run would use it."""

    id: str
    """Its name."""
    driver: str
    """The driver that speaks to it."""
    path: str | None
    """Where its program is."""
    program_notice: str | None
    """Names its program, if the repository chose that or it stands in for a built-in one."""
    installed: bool
    """True if its program was found."""
    enabled: bool
    """False if the settings switch it off."""
    in_lineup: bool
    """True if a run uses it without being told to with `-a`."""
    model: str | None
    """The model that the settings choose for it."""
    timeout_seconds: float
    """How long one call may take."""
    max_turns: int | None
    """How many turns one call may take."""
    keys: tuple[str, ...]
    """The names of the variables in your environment that give it an API key."""
    capabilities: tuple[str, ...]
    """Its tags in the settings."""
    failures: int
    """How many of its calls have failed in a row."""
    rests_until: str | None
    """When its rest ends, in ISO 8601, if it rests."""
    rest: str | None
    """Until when it rests and why, in words."""


class AgentStats(Struct, frozen=True):
    """An agent's record in one project, pruned runs included."""

    agent: str
    """Its name."""
    runs: int
    """The runs in which it made an attempt."""
    attempts: int
    """The candidates that it made."""
    calls: int
    """How many times it was launched."""
    gated: int
    """Its candidates that the gate checked."""
    passed: int
    """Those of them that passed."""
    won: int
    """The runs that it won."""
    applied: int
    """The runs in which its candidate was applied."""
    pass_rate: float | None
    """`passed` over `gated`."""
    win_rate: float | None
    """`won` over `runs`, less those in which a limit or an outage cut it off."""
    applied_rate: float | None
    """`applied` over the same runs."""
    seconds: float
    """The time of all its calls."""
    tokens: Tokens
    """The tokens that it reported."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""


class TeamView(Struct, frozen=True):
    """A named lineup."""

    name: str
    """The team's name."""
    default: bool
    """True if runs use it unless told otherwise."""
    agents: tuple[str, ...]
    """Its agents, in order."""
    strategy: str | None
    """Its strategy, if it has one of its own."""
    capabilities: dict[str, tuple[str, ...]]
    """Each agent's tags."""
    goals: tuple[str, ...]
    """The board's goals that it owns."""


class StrategyView(Struct, frozen=True):
    """A way to put agents to work on a task."""

    name: str
    """The name that `--strategy` takes."""
    summary: str
    """What it does."""
    default: bool
    """True if runs use it unless told otherwise."""


def agent_views(settings: Settings, breaker: Breaker) -> list[AgentView]:
    """List every agent: first the default lineup in its order, and then the rest."""
    lineup = {agent.name: agent for agent in wanted_agents(settings, default_team(settings))}
    views = []
    for name, agent in (lineup | catalogue(settings)).items():
        health = breaker.health(name, agent.settings.model)
        is_installed = agent.path is not None
        view = AgentView(
            id=agent.name,
            driver=agent.kind,
            path=agent.path,
            program_notice=agent.program_notice,
            installed=is_installed,
            enabled=agent.settings.enabled,
            in_lineup=name in lineup and agent.settings.enabled and is_installed,
            model=agent.settings.model,
            timeout_seconds=agent.settings.timeout_seconds,
            max_turns=agent.settings.max_turns,
            keys=tuple(agent.keys),
            capabilities=tuple(settings.capabilities.agents.get(name, ())),
            failures=health.failures,
            rests_until=timestamp(health.rests_until) if health.is_resting else None,
            rest=health.rest if health.is_resting else None,
        )
        views.append(view)
    return views


def agent_state(agent: AgentView) -> str:
    """Say in a word or two whether a run would use an agent."""
    if not agent.enabled:
        return "disabled"
    if not agent.installed:
        return "not installed"
    if agent.rest:
        return "resting"
    return "ready" if agent.in_lineup else "only with -a"


def agent_stats(project: Project) -> list[AgentStats]:
    return [_stats(agent, counts) for agent, counts in sorted(all_tallies(project).items())]


def _stats(agent: str, counts: Counter[str]) -> AgentStats:
    known_cost = counts["microdollars"] / 10**6 if counts["priced"] else None
    return AgentStats(
        agent=agent,
        runs=counts["runs"],
        attempts=counts["attempts"],
        calls=counts["calls"],
        gated=counts["gated"],
        passed=counts["passed"],
        won=counts["won"],
        applied=counts["applied"],
        pass_rate=ratio(counts["passed"], counts["gated"]),
        win_rate=ratio(counts["won"], counts["runs"] - counts["runs_cut_off"]),
        applied_rate=ratio(counts["applied"], counts["runs"] - counts["runs_cut_off"]),
        seconds=counts["milliseconds"] / 1000,
        tokens=Tokens(counts["input"], counts["cached"], counts["output"]),
        cost_usd=None if counts["unpriced"] else known_cost,
        known_cost_usd=known_cost,
        cost_estimated=bool(counts["estimated"]),
    )


def team_view(settings: Settings, name: str) -> TeamView:
    team = find_team(settings, name)
    return TeamView(
        name=name,
        default=name == settings.default_team,
        agents=team.agents,
        strategy=team.strategy,
        capabilities=team.capabilities,
        goals=team.goals,
    )


def team_row(team: TeamView) -> tuple[str, ...]:
    """Give the cells under `TEAM_HEADER`."""
    capabilities = [f"{agent}={','.join(tags)}" for agent, tags in team.capabilities.items()]
    return (
        "*" if team.default else " ",
        team.name,
        ",".join(team.agents),
        team.strategy or "-",
        ",".join(team.goals) or "-",
        " ".join(capabilities) or "-",
    )
