"""Untracked files that are large. A snapshot copies each into the store, and every workspace gets it too."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from syncmill.system.problem import Problem
from syncmill.system.space import size_in_words
from syncmill.system.text import name_some, path_name

_LARGE_BYTES = 20 << 20
_NAMED_MAX = 5


class UntrackedFiles:
    """Adds up the untracked files of a checkout and of the repositories within it, by their sizes alone."""

    def __init__(self, root: Path, most_bytes: int) -> None:
        self._root = root
        self._most_bytes = most_bytes
        self._total = 0

    def admit(self, repository: Path, paths: Iterable[bytes]) -> str | None:
        """Count these files of one repository, and return a notice if they are large. Refuse them past the limit."""
        sizes = self._sizes(repository, paths)
        added = sizes.total()
        self._total += added
        if added < _LARGE_BYTES and self._total <= self._most_bytes:
            return None
        # What is small beside the rest is not worth naming.
        largest = [(name, size) for name, size in sizes.most_common() if size * 100 >= added] or sizes.most_common()
        named = name_some((f"{name} ({size_in_words(size)})" for name, size in largest), _NAMED_MAX)
        if self._total > self._most_bytes:
            raise Problem(
                f"untracked files take {size_in_words(self._total)}, which is over `workspace.max_untracked_bytes` "
                f"({size_in_words(self._most_bytes)}): {named}",
                "List those that the task does not need in .gitignore or .git/info/exclude, or raise the limit.",
            )
        return (
            f"untracked files of {size_in_words(added)} are copied into the store and into each workspace: {named}; "
            "to leave one out, list it in .gitignore or .git/info/exclude"
        )

    def _sizes(self, repository: Path, paths: Iterable[bytes]) -> Counter[str]:
        """Measure each large file by itself, and the others by their outermost folder."""
        prefix = "" if repository == self._root else f"{path_name(repository.relative_to(self._root))}/"
        sizes = Counter[str]()
        for path in paths:
            with suppress(OSError):
                size = os.lstat(bytes(repository) + b"/" + path).st_size
                folder, slash, _ = path.partition(b"/")
                sizes[prefix + path_name(path if size >= _LARGE_BYTES else folder + slash)] += size
        return sizes
