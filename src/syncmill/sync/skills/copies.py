"""The copies that are ours: recording, changing and taking back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.records import load_part, save_part
from syncmill.sync.skills.sources import Kind
from syncmill.sync.tree import Tree, fingerprint, read_tree
from syncmill.sync.writer import SyncWriter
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


class CopyStep(NamedTuple):
    """A change to one copy, with the tools that read it."""

    action: Literal["add", "update", "remove"]
    path: str
    tools: Sequence[str]
    copy: Copy
    old: Tree
    new: Tree


def load_owned(database: Database) -> OwnedCopies:
    return load_part(database, _PART, OwnedCopies) or OwnedCopies()


def carry_out(
    writer: SyncWriter, disk: Disk, owned: OwnedCopies, steps: Sequence[CopyStep]
) -> tuple[list[CopyStep], list[str]]:
    """Take the steps, and return those that were done and the problems.

    A copy goes only once its successor is in place.
    """
    before = dict(owned.copies)
    for step in steps:
        if step.new:
            owned.copies[step.path] = replace(step.copy, fingerprints=(fingerprint(step.old), fingerprint(step.new)))
    save_part(writer.database, _PART, owned)

    done = []
    problems = []
    failed_sources = set()
    removals_last = sorted(steps, key=lambda step: step.action == "remove")
    for step in removals_last:
        if step.action == "remove" and step.copy.source in failed_sources:
            continue
        try:
            writer.replace_tree(step.path, step.old, step.new)
            done.append(step)
            record = step.copy if step.new else None
        except Problem as problem:
            problems.append(f"{disk.short(step.path)} is left alone: {problem.cause}")
            failed_sources.add(step.copy.source)
            record = before.get(step.path)
        if record:
            owned.copies[step.path] = record
        else:
            del owned.copies[step.path]
            writer.forget(step.path)
    save_part(writer.database, _PART, owned)
    writer.save()
    return done, problems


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
    steps = []
    for path, copy in list(owned.copies.items()):
        # With its source gone, a copy may be the last one.
        has_lost_source = os.path.isabs(copy.source) and not disk.exists(copy.source)
        if copy.adopted or has_lost_source:
            del owned.copies[path]
        elif step := withdrawal(disk, owned, path, tools=(), notices=[]):
            steps.append(step)
    done, problems = carry_out(writer, disk, owned, steps)
    return [step.path for step in done], problems
