"""Estimating what a call cost, from its tokens and the prices of its model."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from syncmill.agents.driver import Reply
from syncmill.config.prices import ANY_MODEL, Price
from syncmill.config.schema import AgentSettings
from syncmill.model import ModelRequest, Usage

_MOST_TOKENS = 10**15


def priced_usage(reply: Reply, settings: AgentSettings, started: float) -> Usage | None:
    """Return what a call used, with an estimate of its cost unless the CLI stated one.

    The cost stays unknown if any of the call's models has no price. `started` picks the prices of that day.
    """
    usage = reply.usage or _sum_of(reply.requests)
    if usage is None or usage.cost_usd is not None or usage == Usage():
        return usage
    cost = 0.0
    for request in [*reply.requests, *_unlisted(usage, reply.requests)]:
        request = replace(request, model=request.model or reply.model or settings.model)
        request_cost = _cost(request, settings, started)
        if request_cost is None:
            return usage
        cost += request_cost
    return replace(usage, cost_usd=round(cost, 10), estimated=True)


def _sum_of(requests: Sequence[ModelRequest]) -> Usage | None:
    if not requests or not all(map(_is_possible, requests)):
        return None
    return Usage(
        sum(request.input for request in requests),
        sum(request.cached for request in requests),
        sum(request.output for request in requests),
    )


def _unlisted(usage: Usage, requests: Sequence[ModelRequest]) -> list[ModelRequest]:
    """Return the tokens that no listed request accounts for, as one sum, if there are any."""
    listed = _sum_of(requests) or Usage()
    input_tokens = max(usage.input - listed.input, 0)
    cached = min(max(usage.cached - listed.cached, 0), input_tokens)
    output = max(usage.output - listed.output, 0)
    if not input_tokens and not output:
        return []
    return [ModelRequest(None, input=input_tokens, cached=cached, output=output, is_sum=True)]


def _is_possible(request: ModelRequest) -> bool:
    """True if the counts can be right. A negative one would lift the budget."""
    counts = (request.input, request.cached, request.cache_written, request.output)
    fits = request.cached + request.cache_written <= request.input
    return fits and all(0 <= count < _MOST_TOKENS for count in counts)


def _cost(request: ModelRequest, settings: AgentSettings, started: float) -> float | None:
    if not _is_possible(request):
        return None
    if not request.input and not request.output:
        return 0
    price = _users_price(settings.prices, request.model, settings.model)
    if price:
        return _cost_at(price, request)
    return _listed_cost(request, request.model, started) if request.model else None


def _users_price(prices: Mapping[str, Price], answered_by: str | None, asked_for: str | None) -> Price | None:
    """Find the user's price: for the model that answered, else for the one that was asked for, else for any."""
    for name in (answered_by, asked_for, ANY_MODEL):
        if name is not None and name in prices:
            return prices[name]
    return None


def _cost_at(price: Price, request: ModelRequest) -> float:
    fresh = request.input - request.cached - request.cache_written
    microdollars = (
        fresh * price.input
        + request.cached * (price.input if price.cached is None else price.cached)
        + request.cache_written * (price.input if price.cache_written is None else price.cache_written)
        + request.output * price.output
    )
    return microdollars / 10**6


def _listed_cost(request: ModelRequest, model: str, started: float) -> float | None:
    """Price a request from the table that comes with genai-prices. None if the model is not in it."""
    provider, _, name = model.partition("/") if "/" in model else ("", "", model)
    # A tag, as in `deepseek-r1:7b`, marks a model that Ollama serves. The table would match it to its maker's service.
    if ":" in name and not provider:
        return None

    import genai_prices  # It takes 0.4 s.
    from genai_prices.types import ModelPrice, TieredPrices

    tokens = genai_prices.Usage(
        input_tokens=request.input,
        cache_read_tokens=request.cached,
        cache_write_tokens=request.cache_written,
        output_tokens=request.output,
    )
    day = datetime.fromtimestamp(started, UTC)
    try:
        listed = genai_prices.calc_price(tokens, name, provider_id=provider or None, genai_request_timestamp=day)
    except (LookupError, ValueError):
        return None
    if not request.is_sum:
        return float(listed.total_price)
    # The rate for a long context depends on the size of one request, which a sum does not show.
    rates = vars(listed.model_price)
    base_rates = {unit: rate.base if isinstance(rate, TieredPrices) else rate for unit, rate in rates.items()}
    return float(ModelPrice(**base_rates).calc_price(tokens)["total_price"])
