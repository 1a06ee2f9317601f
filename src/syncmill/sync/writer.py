"""Writing agents' files through the journal, one at a time, so that a failure harms no other."""

import os
from collections.abc import Collection, Iterator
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
from syncmill.sync.hidden import HiddenPaths
from syncmill.sync.instructions import setting_block
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.modes import TightenedModes
from syncmill.sync.pointers import Pointers
from syncmill.sync.records import State, announce, digest, load_part, load_state, save_part, save_state
from syncmill.sync.repository import EXCLUDE
from syncmill.sync.tree import Tree
from syncmill.system import files, stamp
from syncmill.system.places import home_directory, is_relocated
from syncmill.system.problem import Problem

_SUBJECT = "sync"
_HOME_PART = "home"
_CREATED_PART = "made"
_TRIES = 10


@contextmanager
def writing(database: Database) -> Iterator["SyncWriter"]:
    """Take the lock that lets one sync write at a time, and clear whatever a killed one left."""
    try:
        with Jobs(database).claim(_SUBJECT) as job:
            _require_same_home(database)
            writer = SyncWriter(database, job)
            stamp.discard()
            yield writer
            writer.hidden.keep_only(os.path.lexists)
            writer.created.forget_absent()
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except Busy as busy:
        raise Problem(busy.cause, "Another sync is running; try again when it has finished.") from None


def _require_same_home(database: Database) -> None:
    """Refuse the records of another home: a sync would take the blocks out of that home's files."""
    home = os.path.realpath(home_directory())
    last_home, was_relocated = load_part(database, _HOME_PART, tuple[str, bool]) or ("", False)
    is_another_home = last_home != home and os.path.isdir(last_home)
    if is_another_home and (was_relocated or is_relocated()):
        raise Problem(
            f"the state in {database.path.parent} is that of syncing {last_home}",
            "Each AGENT_SYNC_HOME needs its own: unset SYNCMILL_HOME, or name another. Nothing was changed.",
        )
    if last_home != home or was_relocated != is_relocated():
        save_part(database, _HOME_PART, (home, is_relocated()))


def _writable_root(path: Path, *, replaces: bool) -> Path:
    """Return the nearest folder above the path that exists. Raises Problem if the write is not allowed."""
    root = next(parent for parent in path.parents if parent.is_dir())
    if not is_writable(root) or (replaces and not is_writable(path)):
        raise Problem("it is read-only", "")
    return root


class CreatedPaths:
    """The folders and settings files that sync made, which it removes again once they are empty."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded = load_part(database, _CREATED_PART, set[str]) or set()

    def __contains__(self, path: str) -> bool:
        return path in self._recorded

    def announce(self, paths: Collection[str]) -> None:
        """Record paths before they are made, so that they are known whenever a kill comes."""
        self._record(self._recorded.union(paths))

    def remove_empty(self, folder: Path) -> None:
        """Remove this folder and those above it, where they are ours and empty."""
        for path in (folder, *folder.parents):
            if str(path) in self._recorded:
                with suppress(OSError):  # something is in it
                    os.rmdir(path)

    def forget_absent(self) -> None:
        """Forget the paths that no longer exist. Anything made there later would be someone else's."""
        self._record({path for path in self._recorded if os.path.exists(path)})

    def _record(self, paths: set[str]) -> None:
        if paths != self._recorded:
            save_part(self._database, _CREATED_PART, paths)
            self._recorded = paths


class SyncWriter:
    """Makes every change of sync to an agent's file, and keeps the records and backups. `writing` gives one."""

    def __init__(self, database: Database, job: Job) -> None:
        self.database = database
        self.job = job
        self.directory = files.private_directory(database.path.parent / "sync")
        self.created = CreatedPaths(database)
        self._journal = Journal(database, directory=self.directory / "journal")
        self._clear_killed_sync()
        self.state: State = load_state(database)
        self.hidden = HiddenPaths(database, self.replace)
        self.modes = TightenedModes(database)
        self._pointers = Pointers(database, self.hidden, self.replace)
        self.left_private: set[str] = set()
        """The files that have just lost their block, but stay for what was typed in it."""
        self._adopt_exclude_files()
        self.captured = {path: source.digest for path, source in self.state.sources.items()}
        """The digest of each source as the last sync gathered it."""

    def _clear_killed_sync(self) -> None:
        for entry in self._journal.entries(_SUBJECT):
            self._journal.recover(entry)
            self.created.remove_empty(Path(entry.root))
        self.created.forget_absent()
        self._journal.forget(_SUBJECT)
        for leftover in (*(self.directory / "journal").iterdir(), self.directory / "scratch"):
            files.remove(leftover)

    def _adopt_exclude_files(self) -> None:
        """Hand the records that 0.3.0 kept of `info/exclude`, among those of the blocks, to `hidden`."""
        recorded = self.state.written
        exclude_files = [path for path, written in recorded.items() if written.target == EXCLUDE]
        projects = {written.project for written in recorded.values() if written.project}
        for path in exclude_files:
            self.hidden.adopt(path, recorded.pop(path), projects)
            self.backup_of(path).unlink(missing_ok=True)
        if exclude_files:
            self.save()

    def save(self) -> None:
        save_state(self.database, self.state)

    def hide(self, path: str) -> None:
        """Keep a file or folder of ours from git, before it is made. Raises Problem if git can still take it.

        A path that is safe already is left as it is. The line in `info/exclude` goes when the path does.
        """
        self.hidden.add(path)

    def forget(self, path: str) -> None:
        """Drop the record and the backup of a file that no longer has a block."""
        self.state.written.pop(path, None)
        self.backup_of(path).unlink(missing_ok=True)
        self._pointers.remove(path)
        # A settings file may have been given a server's secret since, so its mode waits for `revert`.
        if not setting_block.key_of(path):
            self.modes.restore(path)
        self.created.remove_empty(Path(path).parent)

    def backup_of(self, path: str) -> Path:
        name = os.path.basename(path).lstrip(".")
        return files.private_directory(self.directory / "backups") / f"{digest(path)}-{name}"

    def back_up(self, path: str, content: bytes) -> None:
        backup = self.backup_of(path)
        backup.touch(0o600)
        backup.write_bytes(content)

    def keep_for_good(self, path: str, content: bytes) -> None:
        """Make a backup that no later sync or revert replaces or removes."""
        name = f"{path}.{digest(content)[:8]}"
        self.back_up(name, content)
        files.flush(self.backup_of(name))

    def replace(self, path: str, old: bytes | None, new: bytes | None, *, mode: int | None = None) -> None:
        """Write a file, or remove it if `new` is None. A new one is private. Raises Drift unless it is still `old`."""
        target = Path(os.path.realpath(path))
        root = _writable_root(target, replaces=old is not None)
        name = os.fsencode(target.relative_to(root))
        with self._planning(root) as plan:
            before = plan.keep(root, name)
            found = plan.read(before) if before and before.digest else before
            if found != old:
                raise Drift(name)
            # Hooks and MCP servers share settings files, and whichever leaves last may not be the one that came first.
            is_settings_file = target.suffix in (".json", ".toml") and self.directory not in target.parents
            if old is None and is_settings_file:
                self.created.announce([str(target)])
            elif new is not None and str(target) in self.created and b"".join(new.split()) in (b"", b"{}"):
                new = None
            if not mode:
                mode = before.mode if before else 0o600
            after = None if new is None else Content("file", mode, plan.keep_bytes(new))
            plan.set_changes({name: Change(name, before, after)})

    def replace_tree(self, path: str, old: Tree, new: Tree) -> None:
        """Write all of a tree or none of it, with its modes. Raises Drift unless it is still `old`."""
        target = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        root = _writable_root(target, replaces=False)
        with self._planning(root) as plan:
            changes = {}
            for below in {*old, *new}:
                name = os.fsencode(f"{target.relative_to(root)}{below}")
                before = plan.keep(root, name)
                expected = old[below].content if below in old else None
                if not same(before, expected):
                    raise Drift(name)
                after = None
                if below in new:
                    plan.keep_bytes(new[below].data)
                    after = new[below].content
                if not same(before, after):
                    changes[name] = Change(name, before, after)
            try:
                plan.set_changes(changes)
            except InTheWay:
                raise Problem("another file is in the way", "") from None

    def link(self, path: str, old: bytes | None, leads_to: str) -> None:
        """Put a symbolic link in the place of a file that is still `old`, or of none."""
        root = _writable_root(Path(path), replaces=old is not None)
        name = os.fsencode(Path(path).relative_to(root))
        with self._planning(root) as plan:
            before = plan.keep(root, name)
            found = plan.read(before) if before and before.kind == "file" else before
            if found != old:
                raise Drift(name)
            after = Content("link", 0, plan.keep_bytes(os.fsencode(leads_to)))
            plan.set_changes({name: Change(name, before, after)})

    @contextmanager
    def _planning(self, root: Path) -> Iterator[Plan]:
        """Give a plan of the journal to fill in, and carry it out when the block ends."""
        try:
            with self._journal.plan(root) as plan:
                yield plan
                folders = [change.path for change in plan.changes if is_directory(change.after)]
                self.created.announce([str(root / os.fsdecode(folder)) for folder in folders])
                self._journal.carry_out(plan, _SUBJECT, "apply")
                self.created.remove_empty(root)
        finally:
            self._journal.forget(_SUBJECT)

    def update(self, update: Update) -> None:
        """Write or remove a file's block. What was written around it since the plan stays. Raises Problem."""
        if update.is_private:
            self.hide(update.path)
        for _ in range(_TRIES):
            try:
                content = Path(update.path).read_bytes() if os.path.exists(update.path) else None
                parts = block.split(decode(content or b""), update.old.stated)
                if parts.block != update.old.block:
                    break
                setting = setting_block.key_of(update.path)
                if setting and not parts.block:
                    parts = setting_block.opened(parts, setting)
                if update.displaced:
                    displaced = setting_block.quotable_text(update.displaced) if setting else update.displaced
                    parts = parts._replace(after=f"\n{displaced}\n{parts.after}")
                with suppress(Drift):
                    if update.body:
                        self._write_block(update, content, parts)
                    else:
                        self._remove_block(update, content, parts)
                    return
            except (OSError, Unreadable, block.Damaged) as error:
                raise Problem(str(getattr(error, "strerror", error)), "") from None
        raise Problem("it changed meanwhile, so the next sync takes that in", "")

    def _remove_block(self, update: Update, content: bytes | None, parts: block.Parts) -> None:
        """Take the block out, and the file too if we made it and it has nothing else."""
        rest = block.without_block(parts, update.written)
        setting = setting_block.key_of(update.path)
        if setting:
            rest = setting_block.without_empty(rest, setting)
            setting_block.require_same_otherwise(decode(content or b""), rest, setting)
        has_own_text = bool(rest.removeprefix(update.written.preamble).strip())
        is_only_ours = update.written.created and not has_own_text
        self.replace(update.path, content, None if is_only_ours else rest.encode())
        self.forget(update.path)
        if update.displaced:
            self.left_private.add(update.path)
        # What is left is the user's own, which they may mean to commit. A project's private file is not meant for that.
        is_users = has_own_text and not (setting or update.displaced or _is_in_project(update))
        self.hidden.keep_only(lambda path: os.path.lexists(path) and not (is_users and path == update.path))

    def _write_block(self, update: Update, content: bytes | None, parts: block.Parts) -> None:
        written = update.written
        has_our_preamble = bool(written.preamble) and parts.before.startswith(written.preamble)
        if content is None or has_our_preamble:
            parts = parts._replace(before=update.preamble + parts.before.removeprefix(written.preamble))
            written = replace(written, created=written.created or content is None, preamble=update.preamble)
        elif not parts.block:
            self.back_up(update.path, content)
        text, padding = block.with_block(parts, update.body)
        if update.setting:
            setting_block.require_same_otherwise(decode(content or b""), text, update.setting)
        if not parts.block:
            written = replace(written, padding=padding)
            announce(self.database, update.path, written)
        if update.must_tighten and content is not None:
            _writable_root(Path(update.path), replaces=True)
            self.modes.tighten(update.path)
        self.replace(update.path, content, text.encode())
        self.state.written[update.path] = written
        if update.pointer:
            self._pointers.add(update.path, update.pointer)


def _is_in_project(update: Update) -> bool:
    return bool(update.written.project) and update.path.startswith(f"{update.written.project}/")
