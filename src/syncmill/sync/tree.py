"""A file, or a folder with all that is in it, as a value that can be compared and written whole."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.journal.plan import Content
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.records import digest

# Using a skill leaves these behind, and that is no edit. A clone's history is no part of it either.
_LITTER = frozenset({"__pycache__", ".DS_Store", ".git"})
# Installed packages are large, are not the user's work, and often run only where they were installed.
_INSTALLED = frozenset({"node_modules", ".venv"})


class Node(NamedTuple):
    """One file, link or folder of a tree. A link's data is where it leads."""

    kind: Literal["file", "link", "directory"]
    mode: int = 0
    data: bytes = b""

    @property
    def content(self) -> Content:
        """The node as the journal describes it."""
        data_digest = "" if self.kind == "directory" else hashlib.sha256(self.data).hexdigest()
        return Content(self.kind, self.mode, data_digest)


Tree = dict[str, Node]
"""By the path below the top, with a slash in front. The top itself is the empty string."""


def fingerprint(tree: Tree) -> str:
    """Hash a tree's files and links. A tree with nothing but folders in it gives the empty string."""
    parts = []
    for name, node in sorted(tree.items()):
        if node.kind != "directory":
            # Fingerprints are stored, so this text must not change.
            parts.append(f"{name}\0Content(kind={node.kind!r}, mode={node.mode}, digest={node.content.digest!r})")
    return digest(*parts) if parts else ""


def as_git_sees(tree: Tree) -> str:
    """Hash a tree without the modes that git does not keep, which differ from one machine to the next."""
    return fingerprint({name: node._replace(mode=node.mode & stat.S_IXUSR) for name, node in tree.items()})


def shows_more(tree: Tree, wanted: Tree) -> bool:
    """True if others can read a file of the tree that they should not."""
    files = [name for name, node in tree.items() if node.kind == "file" and name in wanted]
    return any(tree[name].mode & ~wanted[name].mode & (stat.S_IRGRP | stat.S_IROTH) for name in files)


def too_open(tree: Tree, wanted: Tree) -> dict[str, int]:
    """Return the mode that each folder of a tree should have, where it lets in more users than is wanted."""
    modes = {}
    for name, node in tree.items():
        if name in wanted and node.kind == wanted[name].kind == "directory":
            allowed = wanted[name].mode | ~(stat.S_IRWXG | stat.S_IRWXO)
            if node.mode & ~allowed:
                modes[name] = node.mode & allowed
    return modes


def read_tree(disk: Disk, top: str, linked: frozenset[str] = frozenset()) -> Tree:
    """Read what is at a path, following no link. A folder named in `linked` is read as a link. Raises Unreadable."""
    try:
        return dict(_nodes(disk, top, "", linked)) if os.path.lexists(top) else {}
    except OSError as error:
        raise Unreadable(error.strerror) from None


def _nodes(disk: Disk, top: str, name: str, linked: frozenset[str]) -> Iterator[tuple[str, Node]]:
    path = top + name
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        yield name, Node("link", 0, os.fsencode(os.readlink(path)))
    elif stat.S_ISDIR(mode) and os.path.basename(name) in linked:
        yield name, Node("link", 0, os.fsencode(path))
    elif stat.S_ISDIR(mode):
        yield name, Node("directory", stat.S_IMODE(mode) | stat.S_IRWXU)
        for child in sorted(set(os.listdir(path)) - _LITTER):
            yield from _nodes(disk, top, f"{name}/{child}", linked)
    else:
        yield name, _file(disk, path)


def _file(disk: Disk, path: str) -> Node:
    return Node("file", stat.S_IMODE(os.stat(path).st_mode), disk.read(path) or b"")


def shielded(disk: Disk, path: str, node: Node) -> Node:
    """Make a node private if a folder above the original keeps others out.

    The home and the folders above it do not count, since they are above the copy too.
    """
    home = Path(os.path.realpath(disk.home))
    folders = (folder for folder in Path(os.path.realpath(path)).parents if not home.is_relative_to(folder))
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)
    return node if is_open else node._replace(mode=node.mode & stat.S_IRWXU)


def portable_tree(disk: Disk, top: str) -> Tree:
    """Read a tree so that it works from another place.

    A linked file becomes the file itself, and a linked folder leads where it did. Installed packages are linked.
    """
    top = os.path.realpath(top)
    tree = read_tree(disk, top, _INSTALLED)
    links = [name for name, node in tree.items() if node.kind == "link"]
    for name in links:
        target = os.path.realpath(top + name)
        if os.path.isfile(target):
            tree[name] = shielded(disk, target, _file(disk, target))
        else:
            is_inside = f"{target}/".startswith(f"{top}/") and target != top + name
            leads_to = os.path.relpath(target, os.path.dirname(top + name)) if is_inside else target
            tree[name] = Node("link", 0, os.fsencode(leads_to))
    return tree
