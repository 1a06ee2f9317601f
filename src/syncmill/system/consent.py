"""Asking the user once before something starts, and remembering a yes.

Code that needs a yes calls `agreed`, and raises `NeedsConsent` if the answer is not there. It does so before it has
started or recorded anything. On a terminal, the command line then asks the question and tries the action again.
Anywhere else, it is a `Problem` like any other.
"""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.system.places import VISIBLE_POOL, home_directory, state_directory
from syncmill.system.problem import Problem

_ANSWERS_KEPT = 100


class Question(Struct, frozen=True):
    """A question for the user, and what a yes agrees to."""

    text: str
    lines: tuple[str, ...]
    """What to show before it."""
    record: str
    """The name that a yes is kept under, such as `unconfined`."""
    terms: dict[str, Any]
    """What a yes adds to that record: a JSON value for each subject."""


class NeedsConsent(Problem):
    """Something may not start until the user has said yes. The hint says how to do that without a terminal."""

    def __init__(self, cause: str, hint: str, question: Question) -> None:
        super().__init__(cause, hint)
        self.question = question


def _path(record: str) -> Path:
    return Path(state_directory(), "consent", f"{record}.json")


def has_record(record: str) -> bool:
    """True if the user has ever agreed to, or withdrawn, anything under this name."""
    return _path(record).exists()


def agreed(record: str) -> dict[str, list[Any]]:
    """Return the values that the user has agreed to for each subject, the latest last. A damaged record has none."""
    try:
        return msgspec.json.decode(_path(record).read_bytes(), type=dict[str, list[Any]])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def agree(record: str, terms: dict[str, Any]) -> None:
    """Add a value for each of some subjects to a record."""
    require_user()
    with _lock(record):
        answers = agreed(record)
        for subject, value in terms.items():
            earlier = [answer for answer in answers.get(subject, []) if answer != value]
            answers[subject] = [*earlier, value][-_ANSWERS_KEPT:]
        files.replace(_path(record), msgspec.json.encode(answers))


def withdraw(record: str) -> None:
    """Take back all that was agreed to under a name."""
    with _lock(record):
        files.replace(_path(record), b"{}")


def is_in_workspace() -> bool:
    """True if this process was started by an agent or a command in a workspace, and so does not speak for the user."""
    if os.environ.get("SYNCMILL_WORKSPACE_DIR"):
        return True
    pools = (Path(state_directory(), "workspaces"), Path(home_directory(), VISIBLE_POOL).resolve())
    try:
        return any(map(Path.cwd().is_relative_to, pools))
    except FileNotFoundError:
        return False


def require_user() -> None:
    if is_in_workspace():
        raise Problem("nothing can be approved from inside a workspace", "Do it in your own terminal, in the checkout.")


def _lock(record: str) -> Lock:
    files.private_directory(Path(state_directory()))
    return Lock.wait(files.private_directory(_path(record).parent) / "lock")
