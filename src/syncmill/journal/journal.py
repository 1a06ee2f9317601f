"""Entries: a plan is recorded before the first file changes, and marked done after the last."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from syncmill.journal.plan import Change, Plan, look
from syncmill.journal.writer import Writer, same
from syncmill.state.database import Database, encode
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class Entry(Struct, frozen=True):
    id: str
    root: str
    subject: str
    action: Literal["apply", "undo"]
    detail: str
    changes: tuple[Change, ...]


class Drift(Problem):
    def __init__(self, *paths: bytes) -> None:
        super().__init__(f"{name_some(paths)} changed meanwhile", "Nothing was changed; try again.")


class Recovery(NamedTuple):
    entry: Entry
    finished: bool
    """False if the files were put back as they were before."""
    edited: list[bytes]
    """Paths that someone changed after the crash, and that were left so."""


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Journal:
    """Its caller holds the job for the root. `on_done` runs in the transaction that ends an entry."""

    def __init__(
        self, database: Database, on_done: Callable[[Entry], object] = lambda _: None, directory: Path | None = None
    ) -> None:
        self._database = database
        self._directory = files.private_directory(directory or database.path.parent / "journal")
        self._on_done = on_done

    def contents(self, entry: Entry) -> Path:
        return self._directory / entry.id

    @contextmanager
    def plan(self, root: Path) -> Iterator[Plan]:
        directory = files.private_directory(self._directory / os.urandom(8).hex())
        try:
            yield Plan(root, directory)
        finally:
            if not self._database.execute("SELECT 1 FROM journal WHERE id = ?", directory.name).fetchone():
                files.remove(directory)

    def carry_out(self, plan: Plan, subject: str, action: Literal["apply", "undo"], detail: str = "") -> Entry:
        """Make every change or none."""
        entry = Entry(plan.directory.name, str(plan.root), subject, action, detail, tuple(plan.changes))
        plan.flush()
        try:
            with self._database.transaction(durable=True):
                self._database.execute(
                    "INSERT INTO journal (id, root, subject, done, record) VALUES (?, ?, ?, FALSE, ?)",
                    *(entry.id, entry.root, subject, encode(entry)),
                )
            for path in Writer(plan.root, plan.directory).write(entry.changes):
                raise Drift(path)
        except BaseException as error:
            with _uninterrupted():
                self._roll_back(entry)
            if isinstance(error, OSError):
                raise Problem(
                    f"cannot write {error.filename}: {error.strerror}", "Nothing was changed; fix that and try again."
                ) from None
            raise
        with _uninterrupted():
            self._finish(entry)
        return entry

    def _finish(self, entry: Entry) -> None:
        with self._database.transaction(durable=True):
            self._database.execute("UPDATE journal SET done = TRUE WHERE id = ?", entry.id)
            self._on_done(entry)

    def _roll_back(self, entry: Entry) -> list[bytes]:
        writer = Writer(Path(entry.root), self.contents(entry))
        writer.remove_drafts(entry.changes)
        edited = list(writer.write([change.reversed() for change in entry.changes]))
        self._database.execute("DELETE FROM journal WHERE id = ?", entry.id)
        return edited

    def unfinished(self, root: Path) -> list[Entry]:
        return self._database.records(Entry, "SELECT record FROM journal WHERE root = ? AND NOT done", str(root))

    def has_unfinished(self, subject: str) -> bool:
        query = "SELECT 1 FROM journal WHERE subject = ? AND NOT done"
        return self._database.execute(query, subject).fetchone() is not None

    def recover(self, entry: Entry) -> Recovery:
        """Finish an entry that had written its last file, and take back any other."""
        root = Path(entry.root)
        found = {change: look(root, change.path) for change in entry.changes if change.is_of_a_file}
        written = any(same(now, change.after) for change, now in found.items())
        waiting = any(same(now, change.before) or (now is None and change.after) for change, now in found.items())
        with _uninterrupted():
            if written and not waiting:
                writer = Writer(root, self.contents(entry))
                writer.remove_drafts(entry.changes)
                left = list(writer.write(entry.changes))
                self._finish(entry)
                return Recovery(entry, True, left)
            left = self._roll_back(entry)
            if not left:
                files.remove(self.contents(entry))
            return Recovery(entry, False, left)

    def entries(self, subject: str) -> list[Entry]:
        """Newest first."""
        query = "SELECT record FROM journal WHERE subject = ? ORDER BY sequence DESC"
        return self._database.records(Entry, query, subject)

    def forget(self, subject: str) -> None:
        entries = self.entries(subject)
        self._database.execute("DELETE FROM journal WHERE subject = ?", subject)
        for entry in entries:
            files.remove(self.contents(entry))
