"""Working out one call's usage from a server's figures, some of which cover the whole session."""

from msgspec.structs import replace

from syncmill.agents.model_driver import at, count_at, number_at
from syncmill.model import Usage


class Meter:
    def __init__(self, earlier: Usage | None) -> None:
        """`earlier` is what a resumed session had reported before this call."""
        self._earlier = earlier or Usage(cost_usd=0)
        self._resumed = earlier is not None
        self._turn = Usage()
        self._session = Usage()
        self._cost: float | None = None

    def read_turn(self, result: object) -> None:
        self._turn = _tokens(at(result, "usage"))

    def read_session(self, update: object) -> None:
        """Its `used` is how full the context is, which says nothing of what was spent."""
        if (tokens := _tokens(at(update, "cumulativeUsage"))).input:
            self._session = tokens
        if at(update, "cost", "currency") == "USD" and isinstance(at(update, "cost", "amount"), int | float):
            self._cost = number_at(update, "cost", "amount")

    @property
    def totals(self) -> Usage:
        cost = self._earlier.cost_usd if self._cost is None and self._resumed else self._cost
        return replace(self._session if self._session.input else self._earlier, cost_usd=cost)

    @property
    def call(self) -> Usage | None:
        usage = replace(self._call_tokens(), cost_usd=self._call_cost())
        return None if usage == Usage() else usage

    def _call_tokens(self) -> Usage:
        now, earlier = self._session, self._earlier
        if not now.input or (self._resumed and not earlier.input):
            return self._turn
        if now.input < earlier.input:  # the server has begun counting again
            return now
        cached, output = max(now.cached - earlier.cached, 0), max(now.output - earlier.output, 0)
        return Usage(now.input - earlier.input, cached, output)

    def _call_cost(self) -> float | None:
        now, earlier = self._cost, self._earlier.cost_usd
        if now is None or earlier is None:
            return None
        return now if now < earlier else round(now - earlier, 10)


def _tokens(usage: object) -> Usage:
    fresh, cached, output = (count_at(usage, f"{kind}Tokens") for kind in ("input", "cachedRead", "output"))
    # The input should include the cache. A total that is larger by just that much shows that it does not.
    cache = cached + count_at(usage, "cachedWriteTokens")
    apart = count_at(usage, "totalTokens") == fresh + cache + output
    return Usage(fresh + cache if apart else fresh, cached, output)
