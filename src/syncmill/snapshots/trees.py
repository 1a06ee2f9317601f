"""Reading the store's trees, and making variants of them."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from syncmill.snapshots.store import ABSENT, Difference, Store

_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)


class Blob(NamedTuple):
    mode: str
    id: str


Edits = dict[str, Blob | None]
"""What some paths should be; None removes one."""


class Trees:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._listings: dict[str, dict[str, Blob]] = {}
        self._changes: dict[tuple[str, str], list[str]] = {}
        self._texts: dict[str, str] = {}

    def files(self, tree: str) -> Mapping[str, Blob]:
        if tree not in self._listings:
            rows = (os.fsdecode(row).split("\t", 1) for row in self._store.git.records("ls-tree", "-r", "-z", tree))
            self._listings[tree] = {path: Blob(summary[:6], summary.split()[2]) for summary, path in rows}
        return self._listings[tree]

    def changed(self, old: str, new: str) -> list[str]:
        if (old, new) not in self._changes:
            self._changes[old, new] = [os.fsdecode(entry.path) for entry in self._store.differences(old, new)]
        return [*self._changes[old, new]]

    def text(self, blob: Blob | None) -> str:
        """Empty unless it is a regular file. `write` gives back the same bytes, whatever they are."""
        if blob is None or not blob.mode.startswith("100"):
            return ""
        self.preload([blob])
        return self._texts[blob.id]

    def preload(self, blobs: Iterable[Blob | None]) -> None:
        """Read many with one process."""
        wanted = list(
            {blob.id for blob in blobs if blob and blob.mode.startswith("100") and blob.id not in self._texts}
        )
        batch = io.BytesIO(self._store.git("cat-file", "--batch", stdin="\n".join(wanted).encode()) if wanted else b"")
        for name in wanted:
            size = int(batch.readline().split()[2])
            self._texts[name] = batch.read(size + 1)[:-1].decode(errors="surrogateescape")

    def has_new_markers(self, old: str, new: str, path: str) -> bool:
        before, after = (len(_MARKER.findall(self.text(self.files(tree).get(path)))) for tree in (old, new))
        return after > before

    def write(self, text: str, like: Blob) -> Blob:
        return Blob(like.mode, self._store.write_blob(text.encode(errors="surrogateescape")))

    def edited(self, commit: str, edits: Edits) -> str:
        """A commit like this one, with some paths changed."""
        if not edits:
            return commit
        nothing = Blob(ABSENT, "0" * len(commit))
        differences = [Difference(os.fsencode(path), ABSENT, *(blob or nothing)) for path, blob in edits.items()]
        return self._store.commit(self._store.overlay(commit, differences), "Variant")
