"""Writing agents' files through the journal, one at a time, so that a failure harms no other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from syncmill.jobs import Busy, Job, Jobs
from syncmill.journal.journal import Drift, Journal
from syncmill.journal.plan import Change, Content, InTheWay, Plan, is_directory
from syncmill.journal.writer import same
from syncmill.state.database import Database
from syncmill.sync import block
from syncmill.sync.disk import Unreadable, decode, is_writable
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.made import Made
from syncmill.sync.records import State, announce, digest, load_part, load_state, save_part, save_state
from syncmill.sync.repository import EXCLUDE
from syncmill.sync.tree import Tree
from syncmill.system import files, stamp
from syncmill.system.places import home_directory, is_relocated
from syncmill.system.problem import Problem

_SUBJECT = "sync"
_HOME_PART = "home"
_TRIES = 10


@contextmanager
def writing(database: Database) -> Iterator["SyncWriter"]:
    """One sync writes at a time. It first clears whatever a killed one left."""
    try:
        with Jobs(database).claim(_SUBJECT) as job:
            _require_same_home(database)
            writer = SyncWriter(database, job)
            stamp.discard()
            yield writer
            writer.made.forget_absent()
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except Busy as busy:
        raise Problem(busy.cause, "Another sync is running; try again when it has finished.") from None


def _require_same_home(database: Database) -> None:
    """With another home's records, a sync would take the blocks out of that home's files."""
    now = os.path.realpath(home_directory()), is_relocated()
    home, was_relocated = last = load_part(database, _HOME_PART, tuple[str, bool]) or ("", False)
    if home != now[0] and (was_relocated or is_relocated()) and os.path.isdir(home):
        raise Problem(
            f"the state in {database.path.parent} is that of syncing {home}",
            "Each AGENT_SYNC_HOME needs its own: unset SYNCMILL_HOME, or name another. Nothing was changed.",
        )
    if last != now:
        save_part(database, _HOME_PART, now)


def _writable_root(path: Path, *, replaces: bool) -> Path:
    """The nearest folder above it that exists."""
    root = next(parent for parent in path.parents if parent.is_dir())
    if not is_writable(root) or (replaces and not is_writable(path)):
        raise Problem("it is read-only", "")
    return root


class SyncWriter:
    def __init__(self, database: Database, job: Job) -> None:
        self.database, self.job = database, job
        self.directory = files.private_directory(database.path.parent / "sync")
        self._journal = Journal(database, directory=self.directory / "journal")
        self.made = Made(database)
        for entry in self._journal.entries(_SUBJECT):
            self._journal.recover(entry)
            self.made.remove_empty(Path(entry.root))
        self.made.forget_absent()
        self._journal.forget(_SUBJECT)
        for leftover in (*(self.directory / "journal").iterdir(), self.directory / "scratch"):
            files.remove(leftover)
        self.state: State = load_state(database)
        self.captured = {path: source.digest for path, source in self.state.sources.items()}
        """What the last sync gathered."""

    def save(self) -> None:
        save_state(self.database, self.state)

    def backup_of(self, path: str) -> Path:
        return (
            files.private_directory(self.directory / "backups") / f"{digest(path)}-{os.path.basename(path).lstrip('.')}"
        )

    def keep_for_good(self, path: str, content: bytes) -> None:
        """A backup that no later sync or revert replaces or removes."""
        name = f"{path}.{digest(content)[:8]}"
        self.back_up(name, content)
        files.flush(self.backup_of(name))

    def back_up(self, path: str, content: bytes) -> None:
        self.backup_of(path).touch(0o600)
        self.backup_of(path).write_bytes(content)

    def replace(self, path: str, old: bytes | None, new: bytes | None, *, mode: int | None = None) -> None:
        """Raises Drift unless the file is still `old`. A new one is private, and None removes it."""
        target = Path(os.path.realpath(path))
        root = _writable_root(target, replaces=old is not None)
        name = os.fsencode(target.relative_to(root))
        with self._planning(root) as plan:
            before = plan.keep(root, name)
            if (plan.read(before) if before and before.digest else before) != old:
                raise Drift(name)
            # Hooks and MCP servers share settings files, and whichever leaves last may not be the one that came first.
            if old is None and target.suffix == ".json" and self.directory not in target.parents:
                self.made.announce([str(target)])
            elif new and str(target) in self.made and b"".join(new.split()) == b"{}":
                new = None
            mode = mode or (before.mode if before else 0o600)
            after = None if new is None else Content("file", mode, plan.keep_bytes(new))
            plan.settle({name: Change(name, before, after)})

    def replace_tree(self, path: str, old: Tree, new: Tree) -> None:
        """All of it or none, with its modes. Raises Drift unless it is still `old`."""
        target = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        root = _writable_root(target, replaces=False)
        with self._planning(root) as plan:
            changes = {}
            for below in {*old, *new}:
                name = os.fsencode(f"{target.relative_to(root)}{below}")
                before, node = plan.keep(root, name), new.get(below)
                if not same(before, old[below].content if below in old else None):
                    raise Drift(name)
                if node:
                    plan.keep_bytes(node.data)
                if not same(before, after := node.content if node else None):
                    changes[name] = Change(name, before, after)
            try:
                plan.settle(changes)
            except InTheWay:
                raise Problem("another file is in the way", "") from None

    @contextmanager
    def _planning(self, root: Path) -> Iterator[Plan]:
        """The plan is carried out when the block ends."""
        try:
            with self._journal.plan(root) as plan:
                yield plan
                self.made.announce([str(root / os.fsdecode(c.path)) for c in plan.changes if is_directory(c.after)])
                self._journal.carry_out(plan, _SUBJECT, "apply")
                self.made.remove_empty(root)
        finally:
            self._journal.forget(_SUBJECT)

    def update(self, update: Update) -> None:
        """Raises Problem. What was written around the block since the plan stays."""
        for _ in range(_TRIES):
            try:
                content = Path(update.path).read_bytes() if os.path.exists(update.path) else None
                parts = block.split(decode(content or b""), update.old.stated)
                if parts.block != update.old.block:
                    break
                with suppress(Drift):
                    self._splice(update, content, parts)
                    return
            except (OSError, Unreadable, block.Damaged) as error:
                raise Problem(str(getattr(error, "strerror", error)), "") from None
        raise Problem("it changed meanwhile, so the next sync takes that in", "")

    def _splice(self, update: Update, content: bytes | None, parts: block.Parts) -> None:
        written = update.written
        if update.displaced:
            parts = parts._replace(after=f"\n{update.displaced}\n{parts.after}")
        if not update.body:
            rest = block.without_block(parts, written)
            is_empty = written.created and not rest.removeprefix(written.preamble).strip()
            self.replace(update.path, content, None if is_empty else rest.encode())
            self.forget(update.path)
            return
        if content is None or (written.preamble and parts.before.startswith(written.preamble)):
            parts = parts._replace(before=update.preamble + parts.before.removeprefix(written.preamble))
            written = replace(written, created=written.created or content is None, preamble=update.preamble)
        elif not parts.block:
            self.back_up(update.path, content)
        text, padding = block.with_block(parts, update.body, comment=written.target != EXCLUDE)
        written = written if parts.block else replace(written, padding=padding)
        if not parts.block:
            announce(self.database, update.path, written)
        self.replace(update.path, content, text.encode())
        self.state.written[update.path] = written

    def link(self, path: str, old: bytes | None, leads_to: str) -> None:
        """Put a symbolic link in the place of a file that is still `old`, or of none."""
        root = _writable_root(Path(path), replaces=old is not None)
        name = os.fsencode(Path(path).relative_to(root))
        with self._planning(root) as plan:
            before = plan.keep(root, name)
            if (plan.read(before) if before and before.kind == "file" else before) != old:
                raise Drift(name)
            plan.settle({name: Change(name, before, Content("link", 0, plan.keep_bytes(os.fsencode(leads_to))))})

    def forget(self, path: str) -> None:
        self.state.written.pop(path, None)
        self.backup_of(path).unlink(missing_ok=True)
        self.made.remove_empty(Path(path).parent)
