"""An order: everything about a run that is decided before anything is executed."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.engine.lineup import choose_lineup, key_notices
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, find_strategy
from syncmill.system.problem import Problem

PROMPT_MAX_BYTES = 2 << 20


@dataclass(frozen=True)
class Wishes:
    """What the user asked for beyond the settings."""

    strategy: str | None = None
    agents: Sequence[str] = ()
    excluded: Sequence[str] = ()
    timeout: float | None = None


@dataclass(frozen=True)
class Order:
    prompt: str
    strategy: Strategy
    agents: Sequence[Agent]
    gate: tuple[str, ...]
    most_calls: int
    notices: Sequence[str] = ()
    parent: str | None = None


def make_order(project: Project, prompt: str, wishes: Wishes) -> Order:
    settings = project.settings
    _check_prompt(prompt)
    if settings.sandbox.mode == "require":
        raise Problem(
            "`sandbox.mode` is `require`, but this version has no sandbox", "Set it to `auto` to run."
        )
    project.checkout.require_no_operation()
    strategy = find_strategy(wishes.strategy or settings.default_strategy)
    agents, notices = choose_lineup(settings, wishes.agents, wishes.excluded)
    if wishes.timeout:
        agents = [
            Agent(agent.name, replace(agent.settings, timeout_seconds=wishes.timeout)) for agent in agents
        ]
    most_calls = strategy.most_calls(len(agents), settings)
    return Order(
        prompt, strategy, agents, settings.gate.commands, most_calls, [*notices, *key_notices(agents)]
    )


def _check_prompt(prompt: str) -> None:
    try:
        size = len(prompt.encode())
    except UnicodeEncodeError:
        raise Problem(
            "the prompt is not UTF-8 text", "Check your terminal's encoding, or the file's."
        ) from None
    if size > PROMPT_MAX_BYTES:
        raise Problem(
            "the prompt is over 2 MiB", "Put the long part in a file in the repository, and name it."
        )
    if "\0" in prompt:
        raise Problem("the prompt is not plain text: it has a NUL byte", "Save it as UTF-8.")
    if not prompt.strip():
        raise Problem("the prompt is empty", 'Say what to do: `syncmill run "Add type hints to main.py"`.')
