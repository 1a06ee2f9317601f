"""Choosing the agents for a run, and their order."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from syncmill.agents.catalogue import Agent, catalogue, installable_programs
from syncmill.agents.choice import Choice, agent_name, read_choice
from syncmill.config.drivers import BUILT_IN_AGENTS, MORE_AGENTS
from syncmill.config.schema import Settings, Team
from syncmill.engine.breaker import Breaker
from syncmill.engine.choices import with_choice_for_all
from syncmill.engine.executor import Cluster
from syncmill.system.problem import Problem, nearest
from syncmill.system.resting import EveryAgentRests

Offered = Collection[str] | None
"""The agents that workers offer, which then count in place of those that are installed here."""


class Lineup(NamedTuple):
    """A run's agents in order of priority, and its judge if it names one."""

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
    """True if an agent is installed here or, in a cluster, offered by a worker."""
    return bool(agent.path) if offered is None else agent.name in offered


def _not_offered(settings: Settings, names: Sequence[str], offered: Collection[str]) -> Problem:
    cause = f"no worker offers {' or '.join(names) or 'any agent'}"
    if settings.sandbox.is_required:
        cause += " in a sandbox"
    hint = "Start `syncmill worker` on a machine that has it."
    if offered:
        hint += f" On offer: {', '.join(sorted(offered))}."
    return Problem(cause, hint)


def not_installed(agent: Agent) -> Problem:
    if agent.namesake:
        return Problem(f"the agent {agent.name} is not installed", f"{agent.program_notice}.")
    return Problem(
        f"the agent {agent.name} is not installed: no `{agent.program[0]}` on PATH",
        "Install it, or choose another from `syncmill agents`.",
    )


def usable_agent(settings: Settings, name: str, offered: Offered = None) -> Agent:
    """Find an agent by name, and refuse one that is disabled or absent."""
    if offered is not None and name not in offered:
        raise _not_offered(settings, [name], offered)
    agent = find_agent(settings, name)
    if not agent.settings.enabled:
        raise Problem(f"the agent {name} is disabled", "Set `enabled = true` in its table, or choose another.")
    if not _is_present(agent, offered):
        raise not_installed(agent)
    return agent


def require_usable(settings: Settings, names: Sequence[str], cluster: Cluster | None) -> list[Agent]:
    """Find these agents, here or in the cluster, and refuse if any of them cannot be used."""
    offered = None
    if cluster:
        settings, offered = cluster.available_agents(settings, [*map(agent_name, names)])
    return [_named_agent(settings, name, offered) for name in names]


def _named_agent(settings: Settings, text: str, offered: Offered) -> Agent:
    """Find the agent that `-a` names, with any model and effort that follow the name."""
    return usable_agent(settings, agent_name(text), offered).choosing(read_choice(text))


def wanted_agents(settings: Settings, team: Team | None, offered: Offered = None) -> list[Agent]:
    """List the agents for a run that names none.

    They are the team's, or those in `agent_priority`, or else the installed built-in ones, or else the user's own.
    The last two are followed by those of `MORE_AGENTS` that are installed.
    """
    names = team.agents if team else settings.agent_priority
    if names is not None:
        return [find_agent(settings, name) for name in names]
    agents = catalogue(settings)
    built_in = (agents[name] for name in BUILT_IN_AGENTS)
    installed = [agent for agent in built_in if _is_present(agent, offered) and agent.settings.enabled]
    first = [agent for agent in installed if agent.name not in MORE_AGENTS]
    more = [agent for agent in installed if agent.name in MORE_AGENTS and agent.name not in settings.agents]
    return (first or [agents[name] for name in settings.agents]) + more


def find_team(settings: Settings, name: str) -> Team:
    if name not in settings.teams:
        closest = nearest(name, settings.teams)
        hint = f"Did you mean `{closest}`?" if closest else "`syncmill team save` makes one."
        raise Problem(f"unknown team {name!r}", hint)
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
    models: Mapping[str, str] | None = None,
    choice: Choice | None = None,
    waits: bool = False,
) -> tuple[list[Agent], list[str]]:
    """Return the agents, and a notice for each that cannot take part. One that is named is used even if it rests.

    `models` are those that this run gives to agents in place of their own. The user's `choice` for all of them comes
    before those, and what follows a name in `named` comes first. A run that `waits` keeps its agents if they all rest.
    """
    left_out = {find_agent(settings, name).name for name in excluded}
    if named:
        wanted = [_named_agent(settings, text, offered) for text in named if agent_name(text) not in left_out]
    else:
        wanted = wanted_agents(settings, team, offered)
        wanted = [agent for agent in wanted if agent.settings.enabled and agent.name not in left_out]

    present = [agent for agent in wanted if _is_present(agent, offered)]
    if not present:
        if left_out:
            raise Problem("no agent is left after `--exclude`", "Exclude fewer; `syncmill agents` lists them.")
        raise _none_present(settings, wanted, offered)
    present = with_choice_for_all(present, choice or Choice())

    # Each worker has an account of its own, so an agent that rests here may work there.
    resting = {} if named or offered is not None else _resting(breaker, present, models or {})
    lineup = [agent for agent in present if agent.name not in resting]
    if not lineup and waits:
        lineup = sorted(present, key=lambda agent: breaker.health(agent.name, agent.settings.model).rests_until)
        resting = {}
    if not lineup:
        hint = "Add `--wait` to start when one can work, name one with `-a`, or run `syncmill agents --reset`."
        raise EveryAgentRests("; ".join(resting.values()), hint)

    absence = "is not installed" if offered is None else "has no worker"
    missing = [f"{agent.name} {absence}" for agent in wanted if not _is_present(agent, offered)]
    notices = [f"{cause}, so it is left out" for cause in (*missing, *resting.values())]
    return _most_capable_first(lineup, settings, team, capabilities), notices


def _none_present(settings: Settings, wanted: Sequence[Agent], offered: Offered) -> Problem:
    names = [agent.name for agent in wanted]
    if offered is not None:
        return _not_offered(settings, names, offered)
    cause = "no agent is installed"
    if names:
        cause += f" of {', '.join(names)}"
    return Problem(cause, f"Install one of {installable_programs()}. `syncmill demo` needs none.")


def _resting(breaker: Breaker, agents: Sequence[Agent], models: Mapping[str, str]) -> dict[str, str]:
    """Say of each agent that rests, by its name, how long and why."""
    resting = {}
    for agent in agents:
        model = agent.choice.model or models.get(agent.name, agent.settings.model)
        health = breaker.health(agent.name, model)
        if health.is_resting:
            resting[agent.name] = f"{agent.name} rests {health.rest}"
    return resting


def _most_capable_first(
    agents: Sequence[Agent], settings: Settings, team: Team | None, capabilities: Sequence[str]
) -> list[Agent]:
    """Sort agents by how many of these capabilities they declare. Equals keep their order."""
    declared = settings.capabilities.agents
    if team:
        declared = declared | team.capabilities
    wanted = {tag.lower() for tag in capabilities}

    def matches(agent: Agent) -> int:
        return len(wanted & {tag.lower() for tag in declared.get(agent.name, ())})

    return sorted(agents, key=matches, reverse=True)


def key_notices(lineup: Sequence[Agent]) -> list[str]:
    """Warn of each API key in the environment, which can replace a subscription and is billed differently."""
    keys = {agent.name: agent.keys for agent in lineup if agent.keys}
    return [
        f"{name} gets {', '.join(variables)} from your environment (`unset_env` withholds it)"
        for name, variables in keys.items()
    ]
