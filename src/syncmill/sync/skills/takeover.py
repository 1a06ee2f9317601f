"""Taking over the copies that agent-sync lists as its own. It kept no record of their content."""

import os
from collections.abc import Sequence

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.markdown import normalised
from syncmill.sync.skills.copies import Copy, OwnedCopies
from syncmill.sync.skills.sources import SourceItem, without_bom
from syncmill.sync.takeover.folder import in_folder
from syncmill.sync.tree import Tree, fingerprint, read_tree


def take_over(disk: Disk, owned: OwnedCopies, skills: Sequence[SourceItem]) -> dict[str, Tree]:
    """Once. Returns the copies that seem only out of date, but might hold an edit."""
    try:
        listed = None if owned.has_taken_over else disk.read(in_folder(disk, "skills-owned"))
    except Unreadable:
        listed = None
    owned.has_taken_over |= listed is not None
    by_name, doubtful = {item.name: item for item in skills}, {}
    for line in normalised(os.fsdecode(listed or b"")).split("\n"):
        folder, name = os.path.split(line.strip().rstrip("/"))
        if not (item := by_name.get(name)) or not os.path.isabs(folder) or not os.path.isdir(f"{folder}/{name}"):
            continue
        path = f"{os.path.realpath(folder)}/{name}"
        if path in owned.copies or not any(os.path.dirname(path) in folders for folders in item.readers.values()):
            continue
        try:
            tree = read_tree(disk, path)
            is_same = _data(tree) == _data(item.tree)
            is_edited = not is_same and _last_change(path, tree) > _last_change(item.source, item.tree)
        except (Unreadable, OSError):
            continue
        owned.copies[path] = Copy("skill", item.root, item.source, () if is_edited else (fingerprint(tree),))
        if not (is_same or is_edited):
            doubtful[path] = tree
    return doubtful


def _data(tree: Tree) -> dict[str, bytes]:
    return {name: node.data for name, node in without_bom(tree).items()}


def _last_change(top: str, tree: Tree) -> float:
    return max((os.path.getmtime(top + name) for name, node in tree.items() if node.kind == "file"), default=0)
