"""Choosing the agents for a run, and their order."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from syncmill.agents.catalogue import Agent, catalogue, installable_programs
from syncmill.config.drivers import BUILT_IN_AGENTS
from syncmill.config.schema import Settings, Team
from syncmill.engine.breaker import Breaker
from syncmill.engine.executor import Cluster
from syncmill.system.problem import Problem, nearest

Offered = Collection[str] | None
"""The agents that workers offer, which then count in place of those that are installed here."""


class Lineup(NamedTuple):
    agents: Sequence[Agent]
    judge: Agent | None = None


def find_agent(settings: Settings, name: str) -> Agent:
    agents = catalogue(settings)
    if name not in agents:
        raise Problem(
            f"unknown agent {name!r}", f"Did you mean `{nearest(name, agents)}`? `syncmill agents` lists them."
        )
    return agents[name]


def _is_present(agent: Agent, offered: Offered) -> bool:
    return bool(agent.path) if offered is None else agent.name in offered


def _not_offered(settings: Settings, names: Sequence[str], offered: Collection[str]) -> Problem:
    others = f" On offer: {', '.join(sorted(offered))}." if offered else ""
    return Problem(
        f"no worker offers {' or '.join(names) or 'any agent'}" + " in a sandbox" * settings.sandbox.is_required,
        f"Start `syncmill worker` on a machine that has it.{others}",
    )


def not_installed(agent: Agent) -> Problem:
    return Problem(
        f"the agent {agent.name} is not installed: no `{agent.program[0]}` on PATH",
        "Install it, or choose another from `syncmill agents`.",
    )


def usable_agent(settings: Settings, name: str, offered: Offered = None) -> Agent:
    if offered is not None and name not in offered:
        raise _not_offered(settings, [name], offered)
    agent = find_agent(settings, name)
    if not agent.settings.enabled:
        raise Problem(f"the agent {name} is disabled", "Set `enabled = true` in its table, or choose another.")
    if not _is_present(agent, offered):
        raise not_installed(agent)
    return agent


def require_usable(settings: Settings, names: Sequence[str], cluster: Cluster | None) -> list[Agent]:
    settings, offered = cluster.available_agents(settings, names) if cluster else (settings, None)
    return [usable_agent(settings, name, offered) for name in names]


def wanted_agents(settings: Settings, team: Team | None, offered: Offered = None) -> list[Agent]:
    """The team's, or those in `agent_priority`, or else the installed built-in ones, or else the user's own."""
    if (names := team.agents if team else settings.agent_priority) is not None:
        return [find_agent(settings, name) for name in names]
    agents = catalogue(settings)
    built_in = (agents[name] for name in BUILT_IN_AGENTS)
    installed = [agent for agent in built_in if _is_present(agent, offered) and agent.settings.enabled]
    return installed or [agents[name] for name in settings.agents]


def find_team(settings: Settings, name: str) -> Team:
    if name not in settings.teams:
        closest = nearest(name, settings.teams)
        raise Problem(
            f"unknown team {name!r}", f"Did you mean `{closest}`?" if closest else "`syncmill team save` makes one."
        )
    return settings.teams[name]


def default_team(settings: Settings) -> Team | None:
    return find_team(settings, settings.default_team) if settings.default_team else None


def choose_lineup(
    settings: Settings,
    breaker: Breaker,
    team: Team | None,
    named: Sequence[str],
    excluded: Sequence[str],
    capabilities: Sequence[str],
    offered: Offered = None,
) -> tuple[list[Agent], list[str]]:
    """The agents, and a notice for each that cannot take part. One that is named is used even if it rests."""
    left_out = {find_agent(settings, name).name for name in excluded}
    if named:
        wanted = [usable_agent(settings, name, offered) for name in named if name not in left_out]
    else:
        wanted = wanted_agents(settings, team, offered)
        wanted = [agent for agent in wanted if agent.settings.enabled and agent.name not in left_out]
    installed = [agent for agent in wanted if _is_present(agent, offered)]
    if not installed and left_out:
        raise Problem("no agent is left after `--exclude`", "Exclude fewer; `syncmill agents` lists them.")
    if not installed and offered is not None:
        raise _not_offered(settings, [agent.name for agent in wanted], offered)
    if not installed:
        raise Problem(
            "no agent is installed" + (f" of {', '.join(agent.name for agent in wanted)}" if wanted else ""),
            f"Install one of {installable_programs()}. `syncmill demo` needs none.",
        )
    healths = {} if named or offered is not None else {agent.name: breaker.health(agent.name) for agent in installed}
    resting = {name: f"{name} rests {health.rest}" for name, health in healths.items() if health.is_resting}
    lineup = [agent for agent in installed if agent.name not in resting]
    if not lineup:
        raise Problem("; ".join(resting.values()), "Wait, name one with `-a`, or run `syncmill agents --reset`.")
    declared, tags = (
        settings.capabilities.agents | (team.capabilities if team else {}),
        set(map(str.lower, capabilities)),
    )
    lineup.sort(key=lambda agent: -len(tags & set(map(str.lower, declared.get(agent.name, ())))))
    absence = "is not installed" if offered is None else "has no worker"
    missing = [f"{agent.name} {absence}" for agent in wanted if not _is_present(agent, offered)]
    return lineup, [f"{notice}, so it is left out" for notice in (*missing, *resting.values())]


def key_notices(lineup: Sequence[Agent]) -> list[str]:
    """A key in the environment can take the place of a subscription, and is billed differently."""
    keys = {agent.name: agent.keys for agent in lineup if agent.keys}
    return [
        f"{name} gets {', '.join(names)} from your environment (`unset_env` withholds it)"
        for name, names in keys.items()
    ]
