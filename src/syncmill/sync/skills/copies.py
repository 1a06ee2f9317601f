"""The copies that are ours: recording, changing and taking back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.records import load_part, save_part
from syncmill.sync.skills.sources import Kind
from syncmill.sync.tree import Tree, fingerprint, read_tree, too_open
from syncmill.sync.writer import SyncWriter
from syncmill.system import files
from syncmill.system.problem import Problem

_PART = "skills"


class Copy(Struct, frozen=True):
    """The record of one copy that we keep up to date."""

    kind: Kind
    root: str
    source: str
    fingerprints: tuple[str, ...]
    """Of what was written. During a write there are two, so that either is known after a kill."""
    adopted: bool = False
    """It was there before us, so it is not moved, and `revert` leaves it."""


class OwnedCopies(Struct):
    """The stored record of all our copies, by path."""

    copies: dict[str, Copy] = field(default_factory=dict)
    coordinators: set[str] = field(default_factory=set)
    """The tools that get our own skill."""
    has_taken_over: bool = False
    kept: set[str] = field(default_factory=set)
    """The user's own versions, and the sources that are held back, of which the user wants to hear no more."""
    replaced: dict[str, str] = field(default_factory=dict)
    """Where the backup is of each version of the user's that gave way to the source's."""
    clean: set[str] = field(default_factory=set)
    """The fingerprints of what has been scanned and has no secret."""
    origins: dict[str, list[str]] = field(default_factory=dict)
    """By kind and name: the path of the source, and then those of the user's other versions."""
    local: set[str] = field(default_factory=set)
    """What has outlived its source. It stays where it is, and is no source."""
    declined: dict[str, set[str]] = field(default_factory=dict)
    """By source, the tools from which the user has deleted our copy."""


class CopyStep(NamedTuple):
    """A change to one copy, with the tools that read it."""

    action: Literal["add", "update", "remove"]
    path: str
    tools: Sequence[str]
    copy: Copy
    old: Tree
    new: Tree
    hides: bool = False
    """Git would pick the copy up, unless it is hidden first."""
    saves: bool = False
    """`old` is the user's own version, which is saved so that it can be given back."""
    gives_back: bool = False
    """`new` is the user's own version, so the path is no longer ours."""


def load_owned(database: Database) -> OwnedCopies:
    return load_part(database, _PART, OwnedCopies) or OwnedCopies()


def save_owned(database: Database, owned: OwnedCopies) -> None:
    save_part(database, _PART, owned)


def carry_out(
    writer: SyncWriter, disk: Disk, owned: OwnedCopies, steps: Sequence[CopyStep]
) -> tuple[list[CopyStep], list[str]]:
    """Take the steps, and return those that were done and the problems.

    A copy goes only once its successor is in place.
    """
    before = dict(owned.copies)
    for step in steps:
        if step.saves:
            backup = save_version(writer, step.path, step.old)
            # What comes back in the end is what was there before we first changed it.
            if step.path not in before or step.path not in owned.replaced:
                owned.replaced[step.path] = backup
        if step.new and not step.gives_back:
            owned.copies[step.path] = replace(step.copy, fingerprints=(fingerprint(step.old), fingerprint(step.new)))
    save_owned(writer.database, owned)

    done = []
    problems = []
    failed_sources = set()
    removals_last = sorted(steps, key=lambda step: step.action == "remove")
    for step in removals_last:
        if step.action == "remove" and step.copy.source in failed_sources:
            continue
        try:
            _write(writer, step)
            done.append(step)
            record = None if step.action == "remove" or step.gives_back else step.copy
            if step.gives_back:
                del owned.replaced[step.path]
            if step.action == "remove":
                owned.local.discard(step.path)
        except Problem as problem:
            problems.append(f"{disk.short(step.path)} is left alone: {problem.cause}")
            failed_sources.add(step.copy.source)
            record = before.get(step.path)
        if record:
            owned.copies[step.path] = record
        else:
            owned.copies.pop(step.path, None)
            writer.forget(step.path)
    save_owned(writer.database, owned)
    writer.save()
    return done, problems


def _write(writer: SyncWriter, step: CopyStep) -> None:
    if step.hides:
        writer.hide(step.path)
    # The journal leaves the mode of a folder that is already there.
    modes = too_open(step.old, step.new)
    if step.gives_back:
        modes |= {name: step.new[name].mode for name in too_open(step.new, step.old)}
    for name, mode in modes.items():
        try:
            os.chmod(step.path + name, mode)
        except OSError as error:
            raise Problem(str(error.strerror), "") from None
    if fingerprint(step.old) != fingerprint(step.new):
        writer.replace_tree(step.path, step.old, step.new)


def backup_path(writer: SyncWriter, path: str, tree: Tree) -> str:
    return str(writer.backup_of(f"{path}.{fingerprint(tree)[:8]}"))


def save_version(writer: SyncWriter, path: str, tree: Tree) -> str:
    """Save a tree among the backups, and return where it is."""
    backup = backup_path(writer, path, tree)
    files.remove(Path(backup))
    writer.replace_tree(backup, {}, tree)
    return backup


def giving_back(disk: Disk, owned: OwnedCopies, path: str, tools: Sequence[str]) -> CopyStep | None:
    """The step that puts the user's version back in place of the source's. There is none if that was edited since."""
    copy = owned.copies.get(path)
    if copy and path in owned.replaced:
        with suppress(Unreadable):
            tree, saved = read_tree(disk, path), read_tree(disk, owned.replaced[path])
            if saved and fingerprint(tree) in copy.fingerprints:
                return CopyStep("update", path, tools, copy, tree, saved, gives_back=True)
    return None


def withdrawal(disk: Disk, owned: OwnedCopies, path: str, tools: Sequence[str], notices: list[str]) -> CopyStep | None:
    """The step that removes a copy. One that was edited has none: it is forgotten, and so becomes the user's."""
    copy = owned.copies[path]
    # Through a link made since, the path may be the source itself.
    if os.path.realpath(path) != path or os.path.realpath(copy.source) == path:
        del owned.copies[path]
        return None
    with suppress(Unreadable):
        tree = read_tree(disk, path)
        is_unedited = fingerprint(tree) in (*copy.fingerprints, "")
        if tree and is_unedited and not os.path.exists(f"{path}/.git"):
            return CopyStep("remove", path, tools, copy, tree, {})
    if os.path.lexists(path):
        notices.append(f"{disk.short(path)} was edited, so it stays and is yours now")
    del owned.copies[path]
    return None


def take_back(writer: SyncWriter) -> tuple[list[str], list[str]]:
    """Remove our copies for `revert`, and return the paths that were removed and the problems."""
    disk = Disk()
    owned = load_owned(writer.database)
    owned.coordinators.clear()
    owned.kept.clear()
    owned.declined.clear()
    steps = []
    for path, copy in list(owned.copies.items()):
        # With its source gone, a copy may be the last one.
        has_lost_source = os.path.isabs(copy.source) and not disk.exists(copy.source)
        if step := giving_back(disk, owned, path, tools=()):
            steps.append(step)
        elif copy.adopted or has_lost_source:
            if has_lost_source:
                owned.local.add(path)
            del owned.copies[path]
        elif step := withdrawal(disk, owned, path, tools=(), notices=[]):
            steps.append(step)
    done, problems = carry_out(writer, disk, owned, steps)
    return [step.path for step in done], problems
