"""What one gateway may spend. All its runs draw on one limit, so many runs get no more than the user allows."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.engine.budget import calls_made
from syncmill.jobs import Jobs
from syncmill.model import Call, Run, RunRequest, Usage
from syncmill.runs.dead_runs import run_subject
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count

_UNPRICED_SHARE = 0.1
"""The share of the limit on cost that a call of unknown cost uses. Otherwise stopped calls would be free."""


class Amount(NamedTuple):
    """Calls and dollars. No limit is infinity."""

    calls: float
    dollars: float


@dataclass
class _Share:
    """What one start was given."""

    run: str
    held: Amount
    earlier_calls: int
    """How many calls the run had made before, if it was set going again."""
    calls: Sequence[Call] | None = None
    """What it made, once it has ended. They are kept here, since the run may be pruned."""


class Allowance:
    """Gives each run its limits out of what is left. A run holds all that it was given until it ends."""

    def __init__(self) -> None:
        self._shares: list[_Share] = []
        self._lock = threading.Lock()

    def left(self, project: Project) -> Amount:
        with self._lock:
            return self._left(project)

    def spend(
        self, project: Project, request: RunRequest, start: Callable[[RunRequest], str], resumed: Run | None = None
    ) -> str:
        """Start a run within what is left, and return its id. `resumed` is the run, if it exists already."""
        with self._lock:
            left = self._left(project)
            self._require_room(project, left)
            budget = project.settings.budget
            own = resumed.request if resumed else RunRequest()
            # A run's limits count its earlier calls too.
            earlier = project.run_store.calls(resumed.id) if resumed else []
            made = calls_made(earlier)
            paid = sum(call.usage.cost_usd or 0.0 for call in earlier if call.usage)
            more_calls = _least(left.calls, request.max_calls)
            most_calls = _least(own.max_calls or budget.max_calls, made + more_calls)
            most_dollars = _least(own.max_cost or budget.max_cost_usd, paid + left.dollars)
            asked_dollars = _least(most_dollars, paid + _least(request.max_cost))
            limited = replace(
                request,
                max_calls=int(most_calls) if math.isfinite(most_calls) else None,
                max_cost=asked_dollars if math.isfinite(asked_dollars) else None,
            )
            run_id = start(limited)
            # A call may cost more than a caller's low `max_cost`, so that frees nothing for other runs.
            held = Amount(max(most_calls - made, 0), max(most_dollars - paid, 0))
            self._shares.append(_Share(run_id, held, len(earlier)))
            return run_id

    def _left(self, project: Project) -> Amount:
        limit = _limit(project)
        used = [self._used(project, share, limit) for share in self._shares]
        return Amount(
            _less(limit.calls, sum(amount.calls for amount in used)),
            _less(limit.dollars, sum(amount.dollars for amount in used)),
        )

    def _used(self, project: Project, share: _Share, limit: Amount) -> Amount:
        if share.calls is None and project.run_store.get(share.run) and not _is_working(project, share):
            reviews = [run.id for run in project.run_store.reviews() if run.request.part_of == share.run]
            calls = project.run_store.calls(share.run)[share.earlier_calls :]
            share.calls = [*calls, *(call for review in reviews for call in project.run_store.calls(review))]
        if share.calls is None:
            return share.held
        return Amount(len(share.calls), sum(_cost(call, limit) for call in share.calls))

    def _require_room(self, project: Project, left: Amount) -> None:
        working = [share.run for share in self._shares if share.calls is None and _is_working(project, share)]
        limit = _limit(project)
        if left.calls < 1:
            reached, setting = count(int(limit.calls), "call"), "max_calls"
        elif left.dollars <= 0:
            reached, setting = f"${limit.dollars:g}", "max_cost_usd"
        elif len(working) >= project.settings.gateway.max_parallel:
            reached, setting = f"{count(project.settings.gateway.max_parallel, 'run')} at a time", "max_parallel"
        else:
            return
        hint = f"Only the user can raise it, with `gateway.{setting}` in their settings."
        if working:
            hint = f"Wait for {', '.join(working)}: a run gives back what it has not used when it ends. {hint}"
        raise Problem(f"the limit of {reached} is reached, which all runs of this gateway share", hint)


def _limit(project: Project) -> Amount:
    gateway, budget = project.settings.gateway, project.settings.budget
    return Amount(_least(gateway.max_calls or budget.max_calls), _least(gateway.max_cost_usd or budget.max_cost_usd))


def _least(*limits: float | None) -> float:
    return min((limit for limit in limits if limit is not None), default=math.inf)


def _less(limit: float, used: float) -> float:
    return round(max(limit - used, 0), 8) if math.isfinite(limit) else limit


def _is_working(project: Project, share: _Share) -> bool:
    return Jobs(project.database).is_alive(run_subject(share.run))


def _cost(call: Call, limit: Amount) -> float:
    if call.usage and call.usage.cost_usd is not None:
        return call.usage.cost_usd
    used_nothing = call.usage == Usage() or (call.usage is None and call.status == "failed")
    return 0 if used_nothing else limit.dollars * _UNPRICED_SHARE
