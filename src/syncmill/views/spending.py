"""What calls used and cost, as the fields that many views have for it."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from msgspec import Struct

from syncmill.model import Call
from syncmill.runs.spending import spending


class Tokens(Struct, frozen=True):
    """How many tokens were used."""

    input: int
    """Tokens sent to the model, the cached ones included."""
    cached: int
    """Input tokens that were read from the provider's cache."""
    output: int
    """Tokens that the model wrote."""


class SpendingFields(TypedDict):
    """The fields, as keyword arguments for a view."""

    tokens: Tokens | None
    cache_hit_rate: float | None
    cost_usd: float | None
    known_cost_usd: float | None
    cost_estimated: bool


class HasCost(Protocol):
    """Any view that says what something cost."""

    @property
    def cost_usd(self) -> float | None: ...

    @property
    def known_cost_usd(self) -> float | None: ...

    @property
    def cost_estimated(self) -> bool: ...


class HasTokens(Protocol):
    """Any view that says how many tokens something used."""

    @property
    def tokens(self) -> Tokens | None: ...

    @property
    def cache_hit_rate(self) -> float | None: ...


def spending_fields(calls: Sequence[Call]) -> SpendingFields:
    """Add up what these calls used and cost."""
    spent = spending(list(calls))
    return SpendingFields(
        tokens=Tokens(**spent["tokens"]) if spent["tokens"] else None,
        cache_hit_rate=spent["cache_hit_rate"],
        cost_usd=spent["cost_usd"],
        known_cost_usd=spent["known_cost_usd"],
        cost_estimated=spent["cost_estimated"],
    )
