"""One limit on calls and money, for work that spans several runs."""

from collections.abc import Iterable

from msgspec.structs import replace

from syncmill.config.schema import BudgetSettings
from syncmill.engine.budget import calls_made
from syncmill.model import RunRequest
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count


class LimitReached(Problem):
    """The earlier runs have left nothing for another."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"the limit of {limit} is reached", "Raise `--max-calls` or `--max-cost`.")


def with_what_is_left(project: Project, request: RunRequest, limits: BudgetSettings, runs: Iterable[str]) -> RunRequest:
    """Limit a request to what these runs, and the reviews that were part of them, have not used."""
    spenders = set(runs)
    spenders |= {run.id for run in project.run_store.reviews() if run.request.part_of in spenders}
    calls = [call for name in spenders for call in project.run_store.calls(name)]
    if limits.max_calls is not None:
        calls_left = limits.max_calls - calls_made(calls)
        if calls_left <= 0:
            raise LimitReached(count(limits.max_calls, "call"))
        request = replace(request, max_calls=calls_left)
    if limits.max_cost_usd is not None:
        spent = sum(call.usage.cost_usd or 0.0 for call in calls if call.usage)
        dollars_left = round(limits.max_cost_usd - spent, 8)
        if dollars_left <= 0:
            raise LimitReached(f"${limits.max_cost_usd:g}")
        request = replace(request, max_cost=dollars_left)
    return request
