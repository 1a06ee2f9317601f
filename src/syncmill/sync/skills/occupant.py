"""Telling whose is what lies at a path where a copy could go."""

import os
from typing import NamedTuple

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.skills.copies import Copy, OwnedCopies
from syncmill.sync.skills.git_safety import GitSafety
from syncmill.sync.skills.placement import Standing
from syncmill.sync.skills.sources import SourceItem
from syncmill.sync.tree import Tree, fingerprint, portable_tree, read_tree


class Occupant(NamedTuple):
    """What is at a path where an item could go."""

    standing: Standing
    tree: Tree


def occupant_of(disk: Disk, git: GitSafety, owned: OwnedCopies, item: SourceItem, path: str) -> Occupant:
    """See what is at a path, and correct its record."""
    if path in owned.kept:
        if os.path.lexists(path):
            return Occupant("kept", {})
        owned.kept.remove(path)
    try:
        # A link or a clone is kept up by other means, and the source is nobody's copy.
        if os.path.islink(path) or os.path.exists(f"{path}/.git") or path == os.path.realpath(item.source):
            owned.copies.pop(path, None)
            is_equal = item.is_had_in(portable_tree(disk, path))
            return Occupant("equal" if is_equal else "foreign", {})
        tree = read_tree(disk, path)
    except Unreadable:
        return Occupant("foreign", {})
    found = fingerprint(tree)
    if not found:
        owned.copies.pop(path, None)
        return Occupant("absent", tree)
    copy = owned.copies.get(path)
    is_as_written = copy is not None and found in copy.fingerprints
    if not is_as_written and not item.has_form(tree):
        if copy is None:
            # Adopting one that is only worded alike would rewrite it.
            return Occupant("equal", {}) if item.is_had_in(tree) else Occupant("foreign", tree)
        if not git.is_earlier_copy(item, path, tree, item.tree):
            return Occupant("edited", tree)
    adopted = copy is None or copy.adopted
    owned.copies[path] = Copy(item.kind, item.root, item.source, (found,), adopted)
    return Occupant("adopted" if adopted else "ours", tree)
