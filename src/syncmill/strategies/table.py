"""The strategies by name, with the most calls that each can make."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from syncmill.config.schema import Settings
from syncmill.engine.active import ActiveRun
from syncmill.model import Candidate
from syncmill.strategies.compete import compete
from syncmill.strategies.route import route
from syncmill.system.problem import Problem, nearest

Play = Callable[[ActiveRun], Coroutine[Any, Any, Candidate | None]]


class Strategy(NamedTuple):
    name: str
    summary: str
    play: Play
    most_calls: Callable[[int, Settings], int]
    """Given the number of agents."""


STRATEGIES = {
    strategy.name: strategy
    for strategy in (
        Strategy("route", "try the agents in order; keep the first usable result", route, lambda n, _: n),
        Strategy("compete", "every agent tries at once; keep the best result", compete, lambda n, _: n),
    )
}


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise Problem(
            f"unknown strategy {name!r}",
            f"Did you mean `{nearest(name, STRATEGIES)}`? `syncmill strategies` lists them.",
        )
    return STRATEGIES[name]
