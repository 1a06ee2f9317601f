"""The price that a user gives for a model."""

from typing import Annotated

from msgspec import Meta, Struct

ANY_MODEL = "*"

_Dollars = Annotated[float, Meta(ge=0, le=10**6)]


class Price(Struct, frozen=True):
    """What a model charges, in dollars for a million tokens."""

    input: _Dollars
    """Dollars for a million tokens of input."""
    output: _Dollars
    """Dollars for a million tokens of output."""
    cached: _Dollars | None = None
    """For input that is read from the cache. By default, as `input`."""
    cache_written: _Dollars | None = None
    """For input that is written to the cache. By default, as `input`."""
