"""Whether a copy may be written at a path, given what git could take from there."""

import os
from functools import cache
from typing import Literal

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.exposure import Exposure
from syncmill.sync.skills.definition import Untranslatable
from syncmill.sync.skills.sources import PACKAGE, SourceItem
from syncmill.sync.tree import Tree
from syncmill.sync.work_trees import Repository

Access = Literal["open", "hide", "tracked", "barred"]
"""Git cannot take the copy; it cannot once the copy is hidden; it can, and has all that is in it already; or it can."""


class GitSafety:
    """Decides for each copy, so that git can take nothing that its repository does not hold."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.exposure = Exposure(disk)
        self._tracked = cache(_tracked_files)

    def access(self, item: SourceItem, tree: Tree, path: str, *, is_ours: bool) -> Access:
        standing = self.exposure.of(path, is_ours=is_ours)
        if standing.is_safe:
            return "open"
        if standing.is_hideable:
            return "hide"
        if standing.repository and self._holds(standing.repository, item, tree):
            return "tracked"
        return "barred"

    def is_earlier_copy(self, item: SourceItem, path: str, tree: Tree, wanted: Tree) -> bool:
        """True if a tracked copy has only what its source once had, so that a pull changed it and nobody edited it."""
        standing = self.exposure.of(path)
        if not (standing.repository and standing.is_tracked):
            return False
        for name, node in tree.items():
            if node.kind == "directory" or (name in wanted and node.data == wanted[name].data):
                continue
            source = item.source if item.kind == "command" else item.source + name
            versions = standing.repository.committed_versions(os.path.realpath(source))
            is_definition = name in ("", "/SKILL.md")
            if not any(node.data == old or (is_definition and node.data == _adapted(item, old)) for old in versions):
                return False
        return True

    def _holds(self, repository: Repository, item: SourceItem, tree: Tree) -> bool:
        """True if every machine with this repository would make this same copy, from its files alone."""
        if item.root == PACKAGE:
            return False
        made_from = [item.source + name for name, node in (item.original or tree).items() if node.kind != "directory"]
        if item.kind in ("command", "subagent"):
            made_from = [item.source]
        if item.settings_file:
            made_from.append(item.settings_file)
        tracked = self._tracked(repository)
        if not all(os.path.realpath(path) in tracked for path in made_from):
            return False
        return not item.reach.pointed_at and not self._names_source(item, tree)

    def _names_source(self, item: SourceItem, tree: Tree) -> bool:
        """True if the copy has the source's whole path, which differs between machines, where the source has not."""
        changed = [node for name, node in tree.items() if node != item.original.get(name)]
        return any(os.fsencode(item.source) in node.data for node in changed)


def _adapted(item: SourceItem, content: bytes) -> bytes | None:
    try:
        return item.adapt(decode(content).removeprefix("\ufeff")).encode()
    except (Unreadable, Untranslatable):
        return None


def _tracked_files(repository: Repository) -> set[str]:
    names = os.fsdecode(repository.git("ls-files", "-z")).split("\0")
    return {os.path.join(repository.root, name) for name in names}
