"""Entries: a plan is recorded before the first file changes, and marked done after the last."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from syncmill.journal.head import HeadMove
from syncmill.journal.plan import Change, Content, Plan, look
from syncmill.journal.writer import Writer, same
from syncmill.model.review import HunkChoice
from syncmill.state.database import Database, encode
from syncmill.system import files
from syncmill.system.letter_case import respelt
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class Taken(Struct, frozen=True):
    """How much of a result is in the files, when that is not all of it."""

    hunks: frozenset[HunkChoice]
    left: tuple[bytes, ...]
    """The paths that have other hunks."""


class Entry(Struct, frozen=True):
    """A plan that the journal has recorded."""

    id: str
    root: str
    subject: str
    action: Literal["apply", "undo", "loan"]
    """A loan lasts only while a commit's hooks run, and is never marked done."""
    detail: str
    changes: tuple[Change, ...]
    follows: str | None = None
    """The subject's apply that this one adds to, or that still stands after this undo."""
    taken: Taken | None = None
    """What this apply and those that it follows come to."""
    head: HeadMove | None = None


class Drift(Problem):
    """Files changed between the making of a plan and its writing."""

    def __init__(self, *paths: bytes) -> None:
        super().__init__(f"{name_some(paths)} changed meanwhile", "Nothing was changed; try again.")


class Recovery(NamedTuple):
    """What became of an entry that a crash had left unfinished."""

    entry: Entry
    finished: bool
    """False if the files were put back as they were before."""
    edited: list[bytes]
    """Paths that someone changed after the crash, and that were left so."""


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back the signals that would end this process, until the context ends."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _is_still_to_write(change: Change, now: Content | None) -> bool:
    """True if a path is as it was before the change, or lacks what the change puts there."""
    is_missing = now is None and change.after is not None
    return same(now, change.before) or is_missing


class Journal:
    """Records plans and carries them out.

    Its caller holds the job for the root. `on_done` runs in the transaction that ends an entry.
    """

    def __init__(
        self, database: Database, on_done: Callable[[Entry], object] = lambda _: None, directory: Path | None = None
    ) -> None:
        self._database = database
        self._directory = files.private_directory(directory or database.path.parent / "journal")
        self._on_done = on_done

    def contents(self, entry: Entry) -> Path:
        """Return the directory that holds an entry's contents, before and after, by digest."""
        return self._directory / entry.id

    @contextmanager
    def plan(self, root: Path) -> Iterator[Plan]:
        """Start an empty plan. Its contents are removed afterwards, unless it was carried out."""
        directory = files.private_directory(self._directory / os.urandom(8).hex())
        try:
            yield Plan(root, directory)
        finally:
            if not self._database.execute("SELECT 1 FROM journal WHERE id = ?", directory.name).fetchone():
                files.remove(directory)

    def carry_out(
        self,
        plan: Plan,
        subject: str,
        action: Literal["apply", "undo"],
        detail: str = "",
        *,
        follows: str | None = None,
        taken: Taken | None = None,
        head: HeadMove | None = None,
    ) -> Entry:
        """Make every change or none."""
        entry = Entry(
            plan.directory.name, str(plan.root), subject, action, detail, tuple(plan.changes), follows, taken, head
        )
        self._write(plan, entry)
        with _uninterrupted():
            self._finish(entry)
        return entry

    @contextmanager
    def on_loan(self, plan: Plan, subject: str, keep_in: Path) -> Iterator[None]:
        """Make a plan's changes, and undo them later. A file that is edited meanwhile is first copied to `keep_in`."""
        entry = Entry(plan.directory.name, str(plan.root), subject, "loan", "", tuple(plan.changes))
        self._write(plan, entry)
        try:
            yield
        finally:
            with _uninterrupted():
                back = []
                for change in entry.changes:
                    found = look(plan.root, change.path, plan.respelt)
                    if found and found.kind == "file" and not same(found, change.after):
                        copy = keep_in / os.fsdecode(change.path)
                        files.private_directory(copy.parent)
                        shutil.copyfile(plan.root / os.fsdecode(change.path), copy)
                    back.append(Change(change.path, found, change.before))
                # If any is skipped, the entry stays, and with it the only copy of the user's version.
                skipped = list(Writer(plan.root, plan.directory).write(back))
                if skipped:
                    raise Problem(f"{name_some(skipped)} could not be put back", "Run `syncmill recover`.")
                self._database.execute("DELETE FROM journal WHERE id = ?", entry.id)

    def _write(self, plan: Plan, entry: Entry) -> None:
        """Record an entry and make its changes, or take them back on any error."""
        plan.flush()
        try:
            with self._database.transaction(durable=True):
                self._database.execute(
                    "INSERT INTO journal (id, root, subject, done, record) VALUES (?, ?, ?, FALSE, ?)",
                    *(entry.id, entry.root, entry.subject, encode(entry)),
                )
            # The writer goes no further than the first path that it has to skip.
            skipped = next(Writer(plan.root, plan.directory).write(entry.changes), None)
            if skipped is not None:
                raise Drift(skipped)
            if entry.head:
                entry.head.make(plan.root)
        except BaseException as error:
            with _uninterrupted():
                if entry.head and entry.head.is_made(plan.root):
                    self._finish(entry)
                    raise
                self._roll_back(entry)
            if isinstance(error, OSError):
                raise Problem(
                    f"cannot write {error.filename}: {error.strerror}", "Nothing was changed; fix that and try again."
                ) from None
            raise

    def _finish(self, entry: Entry) -> None:
        with self._database.transaction(durable=True):
            self._database.execute("UPDATE journal SET done = TRUE WHERE id = ?", entry.id)
            self._on_done(entry)

    def _roll_back(self, entry: Entry) -> list[bytes]:
        """Take an entry's changes back and delete it. Return the paths that someone has edited since."""
        writer = Writer(Path(entry.root), self.contents(entry))
        writer.remove_drafts(entry.changes)
        edited = list(writer.write([change.reversed() for change in entry.changes]))
        if entry.head:
            entry.head.take_back(Path(entry.root))
        self._database.execute("DELETE FROM journal WHERE id = ?", entry.id)
        return edited

    def unfinished(self, root: Path) -> list[Entry]:
        """List the entries under a root that were begun and never marked done."""
        return self._database.records(Entry, "SELECT record FROM journal WHERE root = ? AND NOT done", str(root))

    def has_unfinished(self, subject: str) -> bool:
        query = "SELECT 1 FROM journal WHERE subject = ? AND NOT done"
        return self._database.execute(query, subject).fetchone() is not None

    def recover(self, entry: Entry) -> Recovery:
        """Finish an entry that had written its last file and moved its branch, and take back any other."""
        root = Path(entry.root)
        exact = respelt(change.path for change in entry.changes)
        found = {change: look(root, change.path, exact) for change in entry.changes if change.is_of_a_file}
        written = any(same(now, change.after) for change, now in found.items())
        waiting = any(_is_still_to_write(change, now) for change, now in found.items())
        is_complete = entry.head.is_made(root) if entry.head else written and not waiting
        with _uninterrupted():
            if is_complete and entry.action != "loan":
                writer = Writer(root, self.contents(entry))
                writer.remove_drafts(entry.changes)
                # A branch moves only after the last file, so whatever differs now is the user's doing.
                left = [] if entry.head else list(writer.write(entry.changes))
                self._finish(entry)
                return Recovery(entry, True, left)
            left = self._roll_back(entry)
            if not left:
                files.remove(self.contents(entry))
            return Recovery(entry, False, left)

    def entries(self, subject: str) -> list[Entry]:
        """List a subject's entries, the newest first."""
        query = "SELECT record FROM journal WHERE subject = ? ORDER BY sequence DESC"
        return self._database.records(Entry, query, subject)

    def standing(self, subject: str) -> list[Entry]:
        """List the applies that make up a subject's present state, the latest first."""
        query = "SELECT record FROM journal WHERE subject = ? AND done ORDER BY sequence DESC"
        done = self._database.records(Entry, query, subject)
        if not done:
            return []
        wanted = done[0].id if done[0].action == "apply" else done[0].follows
        applies = []
        for entry in done:
            if entry.id == wanted:
                applies.append(entry)
                wanted = entry.follows
        return applies

    def forget(self, subject: str) -> None:
        """Delete a subject's entries and their contents, after which they cannot be undone."""
        entries = self.entries(subject)
        self._database.execute("DELETE FROM journal WHERE subject = ?", subject)
        for entry in entries:
            files.remove(self.contents(entry))
