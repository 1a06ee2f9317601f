"""Names that differ only in case, which git overlooks under `core.ignorecase`.

That setting cannot simply be turned off, since it also decides what the user's ignore patterns match.
"""

import os
from functools import cache

from syncmill.system import files
from syncmill.system.git import Git, joined
from syncmill.system.letter_case import folded, listed_names, respell


class Spellings:
    """Where the names in a working tree differ in case from those in its index."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._root = git.directory
        self._names = cache(lambda folder: listed_names(self._root / os.fsdecode(folder)))
        # These are the outermost paths that the index does not have letter for letter.
        unknown = git.records("-c", "core.ignorecase=false", "ls-files", "-z", "-o", "--directory")
        self._unknown = [path.rstrip(b"/") for path in unknown]
        self._entries: dict[bytes, bytes] = {}
        """The mode, object and stage of each tracked file at or under another spelling of such a path."""
        self._tracked: set[bytes] = set()
        """All tracked files, and the folders that lead to them."""
        if unknown:
            self._read_index()

    def _read_index(self) -> None:
        wanted = {folded(path) for path in self._unknown}

        @cache
        def is_concerned(path: bytes) -> bool:
            return bool(path) and (folded(path) in wanted or is_concerned(path.rpartition(b"/")[0]))

        for row in self._git.records("ls-files", "-z", "-s"):
            summary, path = row.split(b"\t", 1)
            if is_concerned(path):
                self._entries[path] = summary
            while path and path not in self._tracked:
                self._tracked.add(path)
                path = path.rpartition(b"/")[0]

    def _on_disk(self, path: bytes) -> bytes:
        """Return a tracked path as the working tree spells it."""
        tracked_folder, _, name = path.rpartition(b"/")
        folder = self._on_disk(tracked_folder) if tracked_folder else b""
        if name not in self._names(folder):
            others = sorted(other for other in self._names(folder) if folded(other) == folded(name))
            # A repository from Linux may hold two spellings of one name, and neither is a rename of the other.
            if others and os.path.join(folder, others[-1]) not in self._tracked:
                name = others[-1]
        return os.path.join(folder, name)

    def renamed(self) -> dict[bytes, bytes]:
        """Map each tracked file whose path has changed only in case to its new path."""
        moves = {path: self._on_disk(path) for path, summary in self._entries.items() if summary.endswith(b" 0")}
        return {old: new for old, new in moves.items() if old != new}

    def twins(self) -> list[bytes]:
        """List the new files that stand beside a tracked one of another case, which git takes them for."""
        tracked = {folded(path) for path in self._entries if self._on_disk(path) == path}
        found = []
        for outermost in self._doubles():
            top = self._root / os.fsdecode(outermost)
            inside = [] if top.is_symlink() else top.rglob("*")
            paths = [os.fsencode(path.relative_to(self._root)) for path in (top, *inside)]
            found += [path for path in paths if folded(path) in tracked]
        return found

    def _doubles(self) -> list[bytes]:
        """List the untracked paths whose folder also has a tracked name of another case."""
        if not self._entries:
            return []
        found = []
        for path in self._unknown:
            folder, _, name = path.rpartition(b"/")
            others = [other for other in self._names(folder) if other != name and folded(other) == folded(name)]
            if any(os.path.join(folder, other) in self._tracked for other in others):
                found.append(path)
        return found

    def update_index(self) -> None:
        """Give the index the working tree's spellings. Git then sees any other change to those files by itself."""
        renamed = self.renamed()
        if renamed:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(renamed))
            rows = (self._entries[old] + b"\t" + new for old, new in renamed.items())
            self._git("update-index", "-z", "--index-info", stdin=joined(rows))

    def restore_working_tree(self) -> None:
        """Give the working tree the index's spellings, and remove what `git clean` takes for tracked files."""
        misspelt = {}
        for old, new in self.renamed().items():
            while old:
                if os.path.basename(old) != os.path.basename(new):
                    misspelt[new] = os.path.basename(old)
                old = os.path.dirname(old)
                new = os.path.dirname(new)
        for path in self._doubles():
            files.remove(self._root / os.fsdecode(path))
        # The innermost first, while the way to it is still spelled as it was found.
        for path, name in sorted(misspelt.items(), reverse=True):
            source = self._root / os.fsdecode(path)
            respell(source, source.with_name(os.fsdecode(name)))
