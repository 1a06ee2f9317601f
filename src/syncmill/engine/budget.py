"""A run's limits on calls and money. They stop new calls; one that has begun is left to finish."""

from collections.abc import Callable, Sequence

from syncmill.config.schema import BudgetSettings
from syncmill.model import Call, Usage
from syncmill.system.text import count


def calls_made(calls: Sequence[Call]) -> int:
    """Count the calls that use up a budget. An interrupted one does not, since a resume makes it again."""
    return sum(call.status != "interrupted" for call in calls)


class Budget:
    """Counts a run's calls and their cost against its limits."""

    def __init__(self, limits: BudgetSettings, earlier: Sequence[Call], notify: Callable[[str], None]) -> None:
        """`earlier` holds the calls that the run made before it was resumed."""
        self._limits = limits
        self._notify = notify
        self._calls = calls_made(earlier)
        self._spent = round(sum(call.usage.cost_usd or 0.0 for call in earlier if call.usage), 8)

    def reserve(self) -> bool:
        """Take one call, if there is room. It never waits, so agents get their calls in lineup order."""
        if refusal := self.refusal:
            self._notify(refusal)
            return False
        self._calls += 1
        return True

    @property
    def refusal(self) -> str | None:
        """Why no more calls may be made, or None while there is room."""
        if self._limits.max_calls is not None and self._calls >= self._limits.max_calls:
            return f"the limit of {count(self._limits.max_calls, 'call')} is reached, so no more are made"
        if self._limits.max_cost_usd is not None and self._spent >= self._limits.max_cost_usd:
            return f"the limit of ${self._limits.max_cost_usd:g} is reached, so no more calls are made"
        return None

    def charge(self, agent: str, usage: Usage | None) -> None:
        """Add a call's cost, or warn that the cost limit cannot see it."""
        if usage and usage.cost_usd is not None:
            self._spent = round(self._spent + usage.cost_usd, 8)
        elif self._limits.max_cost_usd is not None and usage != Usage():
            self._notify(f"{agent} {_why_unpriced(usage)}")


def _why_unpriced(usage: Usage | None) -> str:
    if usage is None:
        return "reports no price and no tokens, so the cost limit cannot count it; `--max-calls` can"
    return "uses a model with no known price, so the cost limit cannot count it; give it `prices` in your settings"
