"""Choosing the agents for a run, and their order."""

from collections.abc import Sequence

from syncmill.agents.catalogue import Agent, catalogue
from syncmill.config.schema import BUILT_IN_AGENTS, Settings
from syncmill.system.problem import Problem, nearest


def find_agent(settings: Settings, name: str) -> Agent:
    agents = catalogue(settings)
    if name not in agents:
        raise Problem(
            f"unknown agent {name!r}",
            f"Did you mean `{nearest(name, agents)}`? `syncmill agents` lists them.",
        )
    return agents[name]


def usable_agent(settings: Settings, name: str) -> Agent:
    agent = find_agent(settings, name)
    if not agent.settings.enabled:
        raise Problem(
            f"the agent {name} is disabled", "Set `enabled = true` in its table, or choose another."
        )
    if not agent.path:
        raise Problem(
            f"the agent {name} is not installed: no `{agent.program[0]}` on PATH",
            "Install it, or choose another from `syncmill agents`.",
        )
    return agent


def by_priority(settings: Settings) -> list[Agent]:
    """Those in `agent_priority`, or else the installed built-in ones, or else the user's own."""
    if settings.agent_priority is not None:
        return [find_agent(settings, name) for name in settings.agent_priority]
    agents = catalogue(settings)
    installed = [
        agents[name] for name in BUILT_IN_AGENTS if agents[name].path and agents[name].settings.enabled
    ]
    return installed or [agents[name] for name in settings.agents]


def choose_lineup(
    settings: Settings, named: Sequence[str] = (), excluded: Sequence[str] = ()
) -> tuple[list[Agent], list[str]]:
    """The agents, and a notice for each that the settings ask for but that cannot take part."""
    left_out = {find_agent(settings, name).name for name in excluded}
    if named:
        wanted = [usable_agent(settings, name) for name in named if name not in left_out]
    else:
        wanted = [
            agent for agent in by_priority(settings) if agent.settings.enabled and agent.name not in left_out
        ]
    lineup = [agent for agent in wanted if agent.path]
    if not lineup and left_out:
        raise Problem("no agent is left after `--exclude`", "Exclude fewer; `syncmill agents` lists them.")
    if not lineup:
        raise Problem(
            "no agent is installed" + (f" of {', '.join(agent.name for agent in wanted)}" if wanted else ""),
            "Install one of claude, codex, kimi, gemini, opencode or qwen. `syncmill demo` needs none.",
        )
    return lineup, [f"{agent.name} is not installed, so it is left out" for agent in wanted if not agent.path]


def key_notices(lineup: Sequence[Agent]) -> list[str]:
    """A key in the environment can take the place of a subscription, and is billed differently."""
    keys = {agent.name: agent.keys for agent in lineup if agent.keys}
    return [
        f"{name} gets {', '.join(names)} from your environment (`unset_env` withholds it)"
        for name, names in keys.items()
    ]
