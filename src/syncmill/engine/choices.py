"""Giving a lineup the models and the efforts that the user chose for one run."""

from collections.abc import Sequence

from syncmill.agents.catalogue import Agent
from syncmill.agents.choice import Choice
from syncmill.system.problem import Problem, nearest

_FLAGS = {"model": ("--model", "-m"), "effort": ("--effort", "--variant", "--reasoning-effort", "--thinking")}


def with_choice_for_all(agents: Sequence[Agent], choice: Choice) -> list[Agent]:
    """Give `--model` and `--effort` to each agent that has none of its own from `-a`."""
    choice.check()
    if choice.model:
        _require_one_cli([agent for agent in agents if not agent.choice.model], choice.model)
    chosen = [agent.choosing(agent.choice.over(choice)) for agent in agents]
    for agent in chosen:
        _require_known_effort(agent)
        _require_no_rival_flag(agent)
    return chosen


def _require_one_cli(agents: Sequence[Agent], model: str) -> None:
    """Refuse one model for several CLIs. Each has names of its own, so all but one would fail."""
    clis = {agent.cli_driver.program or agent.settings.acp for agent in agents}
    if len(clis) > 1:
        names = list(dict.fromkeys(agent.name for agent in agents))
        raise Problem(
            f"`--model` would go to different CLIs: {', '.join(names)}",
            f"Say whose model it is, as in `-a {names[0]}:{model}`.",
        )


def _require_known_effort(agent: Agent) -> None:
    effort = agent.choice.effort
    known = agent.driver.efforts
    if effort and known and effort not in known:
        raise Problem(
            f"{agent.name} has no effort {effort!r}",
            f"Did you mean `{nearest(effort, known)}`? It takes {', '.join(known)}.",
        )


def _require_no_rival_flag(agent: Agent) -> None:
    """Refuse a choice that the agent's own `args` would overrule, since the record would then be wrong."""
    for setting in _FLAGS:
        rival = rival_flag(agent, setting)
        if rival and getattr(agent.choice, setting):
            raise Problem(
                f"the `args` of {agent.name} hold `{rival}`, which would overrule this run's {setting}",
                f"Move it from `args` to the setting `{setting}`, which a run can replace.",
            )


def rival_flag(agent: Agent, setting: str) -> str | None:
    """Find a flag in a built-in CLI's `args` that chooses its `model` or its `effort`."""
    if not agent.driver.program:
        return None
    given = {argument.partition("=")[0] for argument in agent.settings.args}
    return min(given.intersection(_FLAGS[setting]), default=None)


def is_seen_to_read_choice(agent: Agent) -> bool:
    """True if a plain command's own words use the variables that hold its model and its effort."""
    return any("SYNCMILL_" in word for word in (*agent.program, *agent.settings.args))


def choice_notices(agents: Sequence[Agent]) -> list[str]:
    """Say how a plain command gets its choice, since nothing shows whether it acts on that."""
    notices = []
    for agent in agents:
        if agent.kind == "command" and agent.choice.is_made and not is_seen_to_read_choice(agent):
            notices.append(f"{agent.name} is a plain command, so it has to read SYNCMILL_MODEL and SYNCMILL_EFFORT")
    return list(dict.fromkeys(notices))
