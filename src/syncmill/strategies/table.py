"""The strategies by name, with the most calls that each can make."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from syncmill.config.schema import Settings
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate
from syncmill.strategies.compete import compete
from syncmill.strategies.council import council
from syncmill.strategies.decompose import decompose
from syncmill.strategies.pipeline import pipeline, stage_count
from syncmill.strategies.route import route
from syncmill.system.problem import Problem, nearest

Play = Callable[[ActiveRun], Coroutine[Any, Any, Candidate | None]]


class Strategy(NamedTuple):
    name: str
    summary: str
    play: Play
    most_calls: Callable[[int, Settings], int]
    """Given the number of agents."""


def repairs(settings: Settings) -> int:
    return settings.gate.repairs if settings.gate.commands else 0


def contest_calls(agents: int, settings: Settings) -> int:
    """A gated attempt by each agent, and the judge."""
    return agents * (1 + repairs(settings)) + (settings.selection.mode == "judge" and agents > 1)


def _decompose_calls(agents: int, settings: Settings) -> int:
    # An agent that fails to plan takes no further part, unless all do and the task is routed.
    planned = 1 + settings.decompose.max_subtasks + contest_calls(agents, settings)
    resolving = 0 if settings.gate.commands else agents * settings.gate.repairs
    return max(planned + resolving, agents * (2 + repairs(settings)))


STRATEGIES = {
    strategy.name: strategy
    for strategy in (
        Strategy(
            "route",
            "try the agents in order; keep the first usable result",
            route,
            lambda agents, settings: agents * (1 + repairs(settings)),
        ),
        Strategy("compete", "every agent tries at once; keep the best result", compete, contest_calls),
        Strategy(
            "pipeline",
            "each agent builds on the code of the one before",
            pipeline,
            lambda agents, settings: stage_count(agents, settings) + repairs(settings),
        ),
        Strategy(
            "council",
            "all propose, critique each other's code, and revise; keep the best",
            council,
            lambda agents, settings: agents * (1 + settings.council.rounds) + contest_calls(agents, settings),
        ),
        Strategy(
            "decompose", "split the task, do the parts at once, merge and integrate them", decompose, _decompose_calls
        ),
    )
}


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise Problem(
            f"unknown strategy {name!r}",
            f"Did you mean `{nearest(name, STRATEGIES)}`? `syncmill strategies` lists them.",
        )
    return STRATEGIES[name]
