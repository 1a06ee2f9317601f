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
    """A way to get a winner out of a run's agents."""

    name: str
    summary: str
    play: Play
    most_calls: Callable[[int, Settings], int]
    """The most calls that it can make, given the number of agents."""


def repairs(settings: Settings) -> int:
    """Count the repairs that one attempt may get."""
    return settings.gate.repairs if settings.gate.commands else 0


def contest_calls(agents: int, settings: Settings) -> int:
    """Count a gated attempt by each agent, and the judge."""
    has_judge = settings.selection.mode == "judge" and agents > 1
    return _route_calls(agents, settings) + int(has_judge)


def _route_calls(agents: int, settings: Settings) -> int:
    return agents * (1 + repairs(settings))


def _pipeline_calls(agents: int, settings: Settings) -> int:
    return stage_count(agents, settings) + repairs(settings)


def _council_calls(agents: int, settings: Settings) -> int:
    before_the_last_round = agents * (1 + settings.council.rounds)
    return before_the_last_round + contest_calls(agents, settings)


def _decompose_calls(agents: int, settings: Settings) -> int:
    # An agent that fails to plan takes no further part, unless all do and the task is routed.
    planned = 1 + settings.decompose.max_subtasks + contest_calls(agents, settings)
    resolving = 0 if settings.gate.commands else agents * settings.gate.repairs
    routed = agents + _route_calls(agents, settings)
    return max(planned + resolving, routed)


_ALL = (
    Strategy("route", "try the agents in order; keep the first usable result", route, _route_calls),
    Strategy("compete", "every agent tries at once; keep the best result", compete, contest_calls),
    Strategy("pipeline", "each agent builds on the code of the one before", pipeline, _pipeline_calls),
    Strategy("council", "all propose, critique each other's code, and revise; keep the best", council, _council_calls),
    Strategy(
        "decompose", "split the task, do the parts at once, merge and integrate them", decompose, _decompose_calls
    ),
)
STRATEGIES = {strategy.name: strategy for strategy in _ALL}


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise Problem(
            f"unknown strategy {name!r}",
            f"Did you mean `{nearest(name, STRATEGIES)}`? `syncmill strategies` lists them.",
        )
    return STRATEGIES[name]
