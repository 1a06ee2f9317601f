"""What a sync said while nobody was reading, kept until a person runs one."""

import os
from collections.abc import Collection, Sequence

from syncmill.state.database import Database
from syncmill.sync.records import load_part, save_part

_PART = "unread"
_KEPT = 200
_STDOUT = 1


def is_attended() -> bool:
    """False if the output is thrown away, as every hook and timer has it, those of 0.3.0 too."""
    try:
        return not os.path.samestat(os.fstat(_STDOUT), os.stat(os.devnull))
    except OSError:  # it is closed
        return False


def _load(database: Database) -> list[str]:
    return load_part(database, _PART, list[str]) or []


def keep_unread(database: Database, remarks: Sequence[str]) -> None:
    """Add notices and problems to those that are waiting, each once."""
    waiting = _load(database)
    joined = list(dict.fromkeys([*waiting, *remarks]))[-_KEPT:]
    if joined != waiting:
        save_part(database, _PART, joined)


def as_unread(remark: str) -> str:
    return f"from an earlier hook or timer: {remark}"


def unread_notices(database: Database, said_anyway: Collection[str]) -> list[str]:
    """List what is waiting, as notices. A problem that remains is said anyway, and so left out."""
    return [as_unread(remark) for remark in _load(database) if remark not in said_anyway]


def forget_unread(database: Database) -> None:
    if _load(database):
        save_part(database, _PART, [])
