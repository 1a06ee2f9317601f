"""What calls used and cost, as the fields that every document has for it."""

from typing import Any

from syncmill.model import Call, total_usage


def ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None


def spending(calls: list[Call]) -> dict[str, Any]:
    """Add up the calls' tokens and cost.

    `cost_usd` is unknown if any call's is; `known_cost_usd` adds up the rest. `cost_estimated` says whether any
    part of either is an estimate.
    """
    usage = total_usage([call.usage for call in calls])
    prices = [call.usage.cost_usd for call in calls if call.usage and call.usage.cost_usd is not None]
    return {
        "tokens": {"input": usage.input, "cached": usage.cached, "output": usage.output} if usage else None,
        "cache_hit_rate": ratio(usage.cached, usage.input) if usage else None,
        "cost_usd": usage.cost_usd if usage else None,
        "known_cost_usd": round(sum(prices), 8) if prices else None,
        "cost_estimated": any(call.usage.estimated for call in calls if call.usage),
    }
