"""What a memory backend must do, and opening one by name."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Protocol

from syncmill.config.schema import MemorySettings
from syncmill.memory.note import Hit, Note
from syncmill.system.problem import Problem


class Backend(Protocol):
    """A place that keeps notes, and gives each back exactly as it was put. An instance is used by one thread."""

    location: str
    """Where the notes are, with no credential in it. A migration is bound to it."""

    def put(self, notes: Sequence[Note]) -> None:
        """Store the notes, each in place of any with its id.

        A kill part of the way must leave a state that a repeat mends.
        """

    def get(self, note_id: str) -> Note | None: ...

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        """Find the notes in these spaces that have every tag, best first. Any query text is safe."""

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        """List every note of one scope, or of all, in any order."""

    def delete(self, note_ids: Sequence[str]) -> None:
        """Delete the notes, and leave no trace of their text in any file or history."""

    def close(self) -> None: ...


def missing_extra(extra: str) -> Problem:
    return Problem(
        f"the `{extra}` extra is not installed", f'In a clone of syncmill, run `pipx install --force ".[{extra}]"`.'
    )


@contextmanager
def open_backend(settings: MemorySettings, name: str | None = None) -> Iterator[Backend]:
    """Open the named backend, or the configured one. Whatever goes wrong in its library rises as a Problem."""
    name = name or settings.backend
    if name == "none":
        raise Problem("memory is switched off", 'Set `[memory] backend` to "builtin".')
    try:
        with closing(_connect(settings, name)) as backend:
            yield backend
    except (Problem, BrokenPipeError):
        raise
    except Exception as error:
        if not _came_from_a_backend(error):
            raise
        raise Problem(
            f"the {name} memory failed: {type(error).__name__}: {error}",
            "`syncmill status` checks it; `[memory] backend` chooses another.",
        ) from error


def _connect(settings: MemorySettings, name: str) -> Backend:
    """Import the module `NAME_backend`, and call its `connect`."""
    if name == "builtin" and settings.embedding_model:
        name = "hybrid"
    backend: Backend = import_module(f"syncmill.memory.{name}_backend").connect(settings)
    return backend


def _came_from_a_backend(error: Exception) -> bool:
    """True if the error passed through a backend's module or its import. Any other is the caller's own."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(module.endswith(("_backend", "importlib")) for module in modules)
