"""Reading the store's trees, and making variants of them."""

import io
import os
import re
import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from syncmill.snapshots.store import ABSENT, Difference, Store
from syncmill.system.regex import regex

_MARKER = regex(r"^(?:<{7}|>{7}) ", re.MULTILINE)
_ROW = regex(r"(\d+) \w+ (\w+)\t([^\0]*)\0")


class Blob(NamedTuple):
    """An entry of a tree: a file, a link or a submodule."""

    mode: str
    id: str

    @property
    def is_regular_file(self) -> bool:
        return self.mode.startswith("100")


Edits = dict[str, Blob | None]
"""What some paths should be; None removes one."""


class Trees:
    """Reads the store's trees, and remembers what it has read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listings: dict[str, dict[str, Blob]] = {}
        self._listing = threading.Lock()
        self._texts: dict[str, str] = {}

    def files(self, tree: str) -> Mapping[str, Blob]:
        """Map each path of a tree to its entry."""
        with self._listing:  # a run's candidates ask at once
            if tree not in self._listings:
                known = next(iter(self._listings), None)
                self._listings[tree] = self._derive(known, tree) if known else self._list(tree)
        return self._listings[tree]

    def _list(self, tree: str) -> dict[str, Blob]:
        rows = os.fsdecode(self._store.git("ls-tree", "-r", "-z", tree))
        return {path: Blob(mode, object_id) for mode, object_id, path in _ROW.findall(rows)}

    def _derive(self, known: str, tree: str) -> dict[str, Blob]:
        """List a tree by how it differs from a known one, which in a large repository is much quicker."""
        listing = dict(self._listings[known])
        for entry in self._store.differences(known, tree):
            if entry.new_mode == ABSENT:
                del listing[os.fsdecode(entry.path)]
            else:
                listing[os.fsdecode(entry.path)] = Blob(entry.new_mode, entry.new_object)
        return {path: listing[path] for path in sorted(listing)}

    def changed(self, old: str, new: str) -> list[str]:
        """List the paths that differ between two trees."""
        return [os.fsdecode(entry.path) for entry in self._store.differences(old, new)]

    def text(self, blob: Blob | None) -> str:
        """Return a regular file's text, or else nothing. `write` gives back the same bytes, whatever they are."""
        if blob is None or not blob.is_regular_file:
            return ""
        self.preload([blob])
        return self._texts[blob.id]

    def preload(self, blobs: Iterable[Blob | None]) -> None:
        """Read many files with one git call, so that `text` needs none."""
        regular = {blob.id for blob in blobs if blob and blob.is_regular_file}
        wanted = [object_id for object_id in regular if object_id not in self._texts]
        if not wanted:
            return
        batch = io.BytesIO(self._store.git("cat-file", "--batch", stdin="\n".join(wanted).encode()))
        for object_id in wanted:
            size = int(batch.readline().split()[2])
            self._texts[object_id] = batch.read(size).decode(errors="surrogateescape")
            batch.read(1)  # the newline after each object

    def has_new_markers(self, old: str, new: str, path: str) -> bool:
        """True if a file has more conflict markers in the new tree than in the old."""
        before = self._count_markers(old, path)
        after = self._count_markers(new, path)
        return after > before

    def _count_markers(self, tree: str, path: str) -> int:
        text = self.text(self.files(tree).get(path))
        return len(_MARKER.findall(text))

    def write(self, text: str, like: Blob) -> Blob:
        """Store a text as a file with the mode of another."""
        return Blob(like.mode, self._store.write_blob(text.encode(errors="surrogateescape")))

    def edited(self, commit: str, edits: Edits) -> str:
        """Return a commit like this one, with some paths changed."""
        if not edits:
            return commit
        nothing = Blob(ABSENT, "0" * len(commit))
        differences = []
        for path, blob in edits.items():
            new = blob or nothing
            differences.append(Difference(os.fsencode(path), ABSENT, new.mode, new.id))
        return self._store.commit(self._store.overlay(commit, differences), "Variant")
