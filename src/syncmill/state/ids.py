"""Ids: short, and known by any unique prefix."""

import os
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from syncmill.system.problem import Problem

_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_CHARACTERS = _LETTERS + "23456789"


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Record = TypeVar("Record", bound=_HasId)


def _random_id() -> str:
    first, *rest = os.urandom(4)
    return _LETTERS[first % len(_LETTERS)] + "".join(_CHARACTERS[byte % len(_CHARACTERS)] for byte in rest)


def unused_id(is_taken: Callable[[str], object]) -> str:
    """Draw random ids until `is_taken` returns something false for one."""
    while True:
        candidate = _random_id()
        if not is_taken(candidate):
            return candidate


def the_one(found: Sequence[Record], prefix: str, kind: str, listing: str, where: str = "this project") -> Record:
    """Pick the record that a prefix means, from those that it fits. `listing` is the command that shows them all."""
    exact = [record for record in found if record.id == prefix.lower()]
    found = exact or found
    if not found:
        raise Problem(f"{where} has no {kind} {prefix!r}", f"`syncmill {listing}` shows its {kind}s.")
    if len(found) > 1:
        raise Problem(f"{prefix!r} fits {', '.join(record.id for record in found[:8])}", "Type more of the id.")
    return found[0]
