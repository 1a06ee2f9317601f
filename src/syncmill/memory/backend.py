"""What a memory backend must do, and opening one by name."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Protocol, cast

from syncmill.config.schema import MemorySettings
from syncmill.memory.note import Hit, Note
from syncmill.system.problem import Problem


class Backend(Protocol):
    """A note comes back exactly as it was put. An instance is used by one thread."""

    location: str
    """Where the notes are, with no credential in it. A migration is bound to it."""

    def put(self, notes: Sequence[Note]) -> None:
        """Store each, in place of any with its id. A kill part of the way must leave a state that a repeat mends."""

    def get(self, note_id: str) -> Note | None: ...

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        """The best notes in these spaces that have every tag, best first. Any query text is safe."""

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        """Every note of one scope, or of all, in any order."""

    def delete(self, note_ids: Sequence[str]) -> None:
        """Leave no trace of their text, in any file or history."""

    def close(self) -> None: ...


def missing_extra(extra: str) -> Problem:
    return Problem(
        f"the `{extra}` extra is not installed", f'In a clone of syncmill, run `pipx install --force ".[{extra}]"`.'
    )


@contextmanager
def open_backend(settings: MemorySettings, name: str | None = None) -> Iterator[Backend]:
    """Whatever goes wrong in a backend's library rises as a Problem."""
    name = name or settings.backend
    if name == "none":
        raise Problem("memory is switched off", 'Set `[memory] backend` to "builtin".')
    try:
        module = import_module(f"syncmill.memory.{name}_backend")
        with closing(cast(Callable[[MemorySettings], Backend], module.connect)(settings)) as backend:
            yield backend
    except (Problem, BrokenPipeError):
        raise
    except Exception as error:
        # What never passed through the backend is the caller's own.
        frames = traceback.walk_tb(error.__traceback__)
        if not any(frame.f_globals.get("__name__", "").endswith(("_backend", "importlib")) for frame, _ in frames):
            raise
        raise Problem(
            f"the {name} memory failed: {type(error).__name__}: {error}",
            "`syncmill status` checks it; `[memory] backend` chooses another.",
        ) from error
