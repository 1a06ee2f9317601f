"""Knowing a repository again: after it has moved, and after another has taken its path.

Nothing is written into the repository. It is known by the times of a few files that git makes once and seldom changes.
A move keeps those, also to another file system, while `git init` and `git clone` make new ones. A faithful copy keeps
them too, and is told from the original by its inode.
"""

import math
import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from syncmill.state.database import Database, encode
from syncmill.system import debug
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git
from syncmill.system.text import path_name

# The first four come from git's template, which a user may have replaced.
_SELDOM_CHANGED = ("description", "hooks", "info", "branches", "config", "objects/info", "refs/tags")
# In nanoseconds, the steps in which archives and file systems keep a time, the coarsest first.
_TIME_STEPS = (10**9, 10**7, 10**6)
_FINEST_STEP = 1000


class _Marks(NamedTuple):
    """What a repository looks like on disk."""

    inode: int
    times: dict[str, int]

    def share_a_time(self, earlier: "_Marks") -> bool:
        """True if any file is as old as it was, as exactly as its present place can tell."""
        steps = (step for step in _TIME_STEPS if all(time % step == 0 for time in self.times.values()))
        step = next(steps, _FINEST_STEP)
        return any(abs(time - earlier.times[name]) < step for name, time in self.times.items() if name in earlier.times)

    def are_those_of(self, earlier: "_Marks") -> bool:
        """True for the very same directory. An inode alone is soon used again."""
        return self.inode == earlier.inode and self.share_a_time(earlier)


class _Known(NamedTuple):
    """A project, and its repository as it was last seen."""

    id: str
    path: Path
    marks: _Marks
    is_from_0_3: bool
    """Release 0.3.0 kept no time but that of `description`."""


def _marks_of(repository: Path) -> _Marks:
    inode = 0
    with suppress(OSError):
        inode = repository.stat().st_ino
    times = {}
    for name in _SELDOM_CHANGED:
        with suppress(OSError):
            times[name] = os.lstat(repository / name).st_mtime_ns
    return _Marks(inode, times)


def project_id(database: Database, checkout: Checkout) -> str:
    """Return the id of a checkout's project, and register it if it is new."""
    path = Path(path_name(checkout.common_dir))
    marks = _marks_of(checkout.common_dir)
    for known in _projects(database, checkout, at=path):
        if marks.are_those_of(known.marks):
            if marks != known.marks:
                with debug.ignoring("noting how the repository looks now", sqlite3.OperationalError):
                    _save(database, known.id, checkout, marks)
            return known.id
    with database.transaction():
        earlier = _earlier(database, checkout, path, marks)
        found = earlier.id if earlier else _new_id(checkout.common_dir)
        _save(database, found, checkout, marks)
        if earlier and earlier.path.name == path.name == ".git":
            _move_unfinished_changes(database, found, earlier.path.parent, path.parent)
    return found


def _projects(database: Database, checkout: Checkout, at: Path | None = None) -> list[_Known]:
    """List the projects with this checkout's kind of object ids: all of them, or those last seen at a path."""
    prefix = f"{checkout.object_format}:"
    condition = "path = ?" if at else "instr(path, ?) = 1"
    query = f"SELECT id, path, birthmark, times FROM projects WHERE {condition} ORDER BY rowid DESC"
    projects = []
    for name, path, birthmark, stored_times in database.execute(query, f"{prefix}{at or ''}").fetchall():
        inode, _, born = birthmark.partition(":")
        times = {"description": int(born)} if born.isdigit() else {}
        if stored_times:
            times = msgspec.json.decode(stored_times, type=dict[str, int])
        projects.append(_Known(name, Path(path.removeprefix(prefix)), _Marks(int(inode), times), not stored_times))
    return projects


def _save(database: Database, name: str, checkout: Checkout, marks: _Marks) -> None:
    path = f"{checkout.object_format}:{path_name(checkout.common_dir)}"
    database.execute("REPLACE INTO projects VALUES (?, ?, ?, ?)", name, path, str(marks.inode), encode(marks.times))


def _new_id(repository: Path) -> str:
    folder = repository.parent if repository.name == ".git" else repository
    name = re.sub(r"[^\w.-]", "_", folder.name.removesuffix(".git")).lstrip(".")[:60] or "project"
    return f"{name}-{os.urandom(5).hex()}"


def _earlier(database: Database, checkout: Checkout, path: Path, marks: _Marks) -> _Known | None:
    """Find the project whose repository this is, though its path or its inode has changed."""
    projects = _projects(database, checkout)
    for known in projects:
        is_seen_twice = known.path != path and _marks_of(known.path).are_those_of(known.marks)
        if marks.are_those_of(known.marks) and not is_seen_twice:
            return known
    for known in sorted(projects, key=lambda known: known.path != path):
        is_alike = marks.share_a_time(known.marks) or _was_here_before(database, known, path, marks)
        if is_alike and not _has_original(known, path) and _has_history_of(database, known, checkout):
            return known
    return None


def _was_here_before(database: Database, known: _Known, path: Path, marks: _Marks) -> bool:
    """True if 0.3.0 knew a project at this path by too little, and this repository is old enough to be that one."""
    if not known.is_from_0_3 or known.path != path:
        return False
    if known.marks.times and known.marks.inode != marks.inode:
        return False
    directory = database.path.parent / "projects" / known.id
    in_use_at = directory.stat().st_mtime_ns if directory.exists() else math.inf
    return min(marks.times.values(), default=math.inf) <= in_use_at


def _has_original(known: _Known, path: Path) -> bool:
    """True if the repository at `path` is only a copy: the project's own is where it was, or was renamed nearby."""
    if known.path != path and _marks_of(known.path).share_a_time(known.marks):
        return True
    for folder in {known.path.parent.parent, path.parent.parent}:
        with suppress(OSError):
            neighbours = (_marks_of(neighbour / known.path.name) for neighbour in folder.iterdir())
            if any(marks.are_those_of(known.marks) for marks in neighbours):
                return True
    return False


def _has_history_of(database: Database, known: _Known, checkout: Checkout) -> bool:
    """True unless a project's runs began at commits of which this repository has none."""
    query = "SELECT DISTINCT json_extract(record, '$.head') FROM runs WHERE project = ?"
    heads = [head for (head,) in database.execute(query, known.id) if head]
    if not heads:
        return True
    # With `--missing`, a partial clone fetches nothing.
    options = ("--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    return bool(Git(checkout.root).attempt("rev-list", *options, stdin="\n".join(heads).encode()).stdout)


def _move_unfinished_changes(database: Database, name: str, old_root: Path, new_root: Path) -> None:
    """Have an apply that a crash interrupted be settled where the files are now."""
    statement = """UPDATE journal SET root = ?1, record = json_set(record, '$.root', ?1)
                   WHERE NOT done AND root = ?2 AND subject IN (SELECT id FROM runs WHERE project = ?3)"""
    database.execute(statement, str(new_root), str(old_root), name)
