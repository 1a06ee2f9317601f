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
    """Record agent-sync's copies as ours, once. Returns those that seem only out of date, but might hold an edit."""
    by_name = {item.name: item for item in skills}
    doubtful = {}
    for line in _listed_once(disk, owned):
        folder, name = os.path.split(line.strip().rstrip("/"))
        item = by_name.get(name)
        if not item or not os.path.isabs(folder) or not os.path.isdir(f"{folder}/{name}"):
            continue
        path = f"{os.path.realpath(folder)}/{name}"
        is_read = any(os.path.dirname(path) in folders for folders in item.readers.values())
        if path in owned.copies or not is_read:
            continue
        try:
            tree = read_tree(disk, path)
            is_same = _data(tree) == _data(item.original)
            is_edited = not is_same and _last_change(path, tree) > _last_change(item.source, item.original)
        except (Unreadable, OSError):
            continue
        owned.copies[path] = Copy("skill", item.root, item.source, () if is_edited else (fingerprint(tree),))
        if not (is_same or is_edited):
            doubtful[path] = tree
    return doubtful


def agent_syncs_copies(disk: Disk) -> set[str]:
    """Return the paths at which agent-sync says that it has put a copy."""
    paths = [os.path.split(line.strip().rstrip("/")) for line in _listed(disk) or ()]
    return {f"{os.path.realpath(folder)}/{name}" for folder, name in paths if os.path.isabs(folder)}


def _listed_once(disk: Disk, owned: OwnedCopies) -> list[str]:
    """The lines of agent-sync's list, unless it has been read before."""
    lines = None if owned.has_taken_over else _listed(disk)
    if lines is not None:
        owned.has_taken_over = True
    return lines or []


def _listed(disk: Disk) -> list[str] | None:
    try:
        listed = disk.read(in_folder(disk, "skills-owned"))
    except Unreadable:
        return None
    return None if listed is None else normalised(os.fsdecode(listed)).replace("\0", "").split("\n")


def _data(tree: Tree) -> dict[str, bytes]:
    """A tree's content, without its modes."""
    return {name: node.data for name, node in without_bom(tree).items()}


def _last_change(top: str, tree: Tree) -> float:
    return max((os.path.getmtime(top + name) for name, node in tree.items() if node.kind == "file"), default=0)
