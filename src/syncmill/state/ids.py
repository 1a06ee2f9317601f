"""Ids: short, and known by any unique prefix."""

import os
from collections.abc import Sequence
from typing import Protocol, TypeVar

from syncmill.system.problem import Problem

_LETTERS = "abcdefghjkmnpqrstuvwxyz"


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Record = TypeVar("Record", bound=_HasId)


def new_id() -> str:
    first, *rest = os.urandom(4)
    return _LETTERS[first % len(_LETTERS)] + "".join((_LETTERS + "23456789")[byte % 31] for byte in rest)


def the_one(found: Sequence[Record], prefix: str, kind: str, listing: str, where: str = "this project") -> Record:
    """Of the records that fit a prefix. `listing` is the command that shows them all."""
    found = [each for each in found if each.id == prefix.lower()] or found
    if not found:
        raise Problem(f"{where} has no {kind} {prefix!r}", f"`syncmill {listing}` shows its {kind}s.")
    if len(found) > 1:
        raise Problem(f"{prefix!r} fits {', '.join(each.id for each in found[:8])}", "Type more of the id.")
    return found[0]
