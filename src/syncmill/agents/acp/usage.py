"""Working out one call's usage from a server's figures, some of which cover the whole session."""

from msgspec.structs import replace

from syncmill.agents.loose_json import at, count_at, number_at
from syncmill.agents.model_driver import add_usage, tokens_since
from syncmill.model import Usage


class UsageMeter:
    """Collects the figures that a server reports during one call."""

    def __init__(self, earlier: Usage | None) -> None:
        """`earlier` is what a resumed session had reported before this call."""
        self._earlier = earlier or Usage(cost_usd=0)
        self._resumed = earlier is not None
        self._turn = Usage()
        self._session = Usage()
        self._cost: float | None = None
        self.cache_written = 0
        """The call's input tokens that were written to the cache."""

    def read_turn(self, result: object) -> None:
        """Add the tokens from a prompt's result. A call has a further prompt for each message from the user."""
        self._turn = add_usage(self._turn, _tokens(at(result, "usage")))
        self.cache_written += count_at(result, "usage", "cachedWriteTokens")

    def read_session(self, update: object) -> None:
        """Take the session's tokens and cost from a `usage_update`.

        Its `used` is how full the context is, which says nothing of what was spent.
        """
        tokens = _tokens(at(update, "cumulativeUsage"))
        if tokens.input:
            self._session = tokens
        if at(update, "cost", "currency") == "USD" and isinstance(at(update, "cost", "amount"), int | float):
            self._cost = number_at(update, "cost", "amount")

    @property
    def totals(self) -> Usage:
        """What the whole session has used, as far as that is known."""
        tokens = self._session if self._session.input else self._earlier
        cost = self._cost
        if cost is None and self._resumed:
            cost = self._earlier.cost_usd
        return replace(tokens, cost_usd=cost)

    @property
    def call(self) -> Usage | None:
        """What this call alone has used, or None if that is unknown."""
        usage = replace(self._call_tokens(), cost_usd=self._call_cost())
        return None if usage == Usage() else usage

    def _call_tokens(self) -> Usage:
        earlier_is_unknown = self._resumed and not self._earlier.input
        if not self._session.input or earlier_is_unknown:
            return self._turn
        return tokens_since(self._earlier, self._session)

    def _call_cost(self) -> float | None:
        earlier = self._earlier.cost_usd
        if self._cost is None or earlier is None:
            return None
        if self._cost < earlier:  # the server has begun counting again
            return self._cost
        return round(self._cost - earlier, 10)


def _tokens(usage: object) -> Usage:
    input_tokens = count_at(usage, "inputTokens")
    cached = count_at(usage, "cachedReadTokens")
    output = count_at(usage, "outputTokens")
    # The input should include the cache. A total that is larger by just that much shows that it does not.
    cache = cached + count_at(usage, "cachedWriteTokens")
    if count_at(usage, "totalTokens") == input_tokens + cache + output:
        input_tokens += cache
    return Usage(input_tokens, cached, output)
