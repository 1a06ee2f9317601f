"""The copies that are ours: recording, changing and taking back."""

import os
from collections.abc import Sequence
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
    kind: Kind
    root: str
    source: str
    fingerprints: tuple[str, ...]
    """Of what was written. During a write there are two, so that either is known after a kill."""
    adopted: bool = False
    """It was there before us, so it is not moved, and `revert` leaves it."""


class OwnedCopies(Struct):
    copies: dict[str, Copy] = field(default_factory=dict)
    coordinators: set[str] = field(default_factory=set)
    """The tools that get our own skill."""
    has_taken_over: bool = False


class CopyStep(NamedTuple):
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
    """The steps that were done, and the problems. A copy goes only once its successor is in place."""
    before = dict(owned.copies)
    for step in (step for step in steps if step.new):
        owned.copies[step.path] = replace(step.copy, fingerprints=(fingerprint(step.old), fingerprint(step.new)))
    save_part(writer.database, _PART, owned)
    done, problems, failed = [], [], set()
    for step in sorted(steps, key=lambda step: step.action == "remove"):
        if step.action == "remove" and step.copy.source in failed:
            continue
        try:
            writer.replace_tree(step.path, step.old, step.new)
            done.append(step)
            outcome = step.copy if step.new else None
        except Problem as problem:
            problems.append(f"{disk.short(step.path)} is left alone: {problem.cause}")
            failed.add(step.copy.source)
            outcome = before.get(step.path)
        if outcome:
            owned.copies[step.path] = outcome
        else:
            del owned.copies[step.path]
            writer.forget(step.path)
    save_part(writer.database, _PART, owned)
    writer.save()
    return done, problems


def withdrawal(disk: Disk, owned: OwnedCopies, path: str, tools: Sequence[str], notices: list[str]) -> list[CopyStep]:
    """The step that removes a copy. One that was edited becomes the user's instead."""
    copy = owned.copies[path]
    # Through a link made since, the path may be the source itself.
    if os.path.realpath(path) != path or os.path.realpath(copy.source) == path:
        del owned.copies[path]
        return []
    try:
        tree = read_tree(disk, path)
        if tree and fingerprint(tree) in (*copy.fingerprints, "") and not os.path.exists(f"{path}/.git"):
            return [CopyStep("remove", path, tools, copy, tree, {})]
    except Unreadable:
        pass
    if os.path.lexists(path):
        notices.append(f"{disk.short(path)} was edited, so it stays and is yours now")
    del owned.copies[path]
    return []


def take_back(writer: SyncWriter) -> tuple[list[str], list[str]]:
    """For `revert`: the paths that were removed, and the problems."""
    disk, owned = Disk(), load_owned(writer.database)
    owned.copies = {path: copy for path, copy in owned.copies.items() if not copy.adopted}
    owned.coordinators.clear()
    # With its source gone, a copy may be the last one.
    paths = [path for path, copy in owned.copies.items() if not os.path.isabs(copy.source) or disk.exists(copy.source)]
    owned.copies = {path: owned.copies[path] for path in paths}
    steps = [step for path in paths for step in withdrawal(disk, owned, path, (), [])]
    done, problems = carry_out(writer, disk, owned, steps)
    return [step.path for step in done], problems
