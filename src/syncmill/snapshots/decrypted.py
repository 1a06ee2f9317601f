"""Showing an encrypted file's change as the user's own `git diff` does.

Such a file has both a filter and a `textconv`, as under git-crypt. Its plain text is only ever returned, and never
written to the store. Give it to the user's screen or to a local agent, and to nothing that is saved or sent.
"""

import os
import re
from collections.abc import Collection, Iterator

from syncmill.snapshots.store import Store
from syncmill.system.git import Git, joined, repeat_option

_DRIVERS = r"^(diff\..+\.textconv|filter\..+\.(clean|smudge|process))$"
_DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--patch")


class Decryption:
    """The files of one change that the user's git shows through a `textconv` after a filter."""

    def __init__(self, store: Store, old: str, new: str) -> None:
        self._store = store
        self._trees = (old, new)
        self._git = store.as_user(store.checkout.root, store.directory / "no-index")
        keys = Git(store.checkout.root).attempt("config", "-z", "--name-only", "--get-regexp", _DRIVERS).stdout
        self._textconvs = set(re.findall(rb"diff\.([^\0]+)\.textconv\0", keys))
        filters = set(re.findall(rb"filter\.([^\0]+)\.\w+\0", keys))
        self.paths = self._converted(filters) if self._textconvs and filters else []

    def _converted(self, filters: Collection[bytes]) -> list[bytes]:
        changed = [entry.path for entry in self._store.differences(*self._trees)]
        # For each path and each attribute, git prints the path, the attribute and its value.
        fields = self._git.records("check-attr", "-z", "--stdin", "filter", "diff", stdin=joined(changed))
        rows = zip(fields[::6], fields[2::6], fields[5::6], strict=True)
        return [path for path, filter_name, driver in rows if filter_name in filters and driver in self._textconvs]

    def patch(self) -> bytes:
        """Return the whole change for reading, with these files last. It is no patch for `git apply`."""
        if not self.paths:
            return self._store.patch(*self._trees, "--patch")
        named = [b":(literal)" + path for path in self.paths]
        plain = self._git.attempt(
            *repeat_option("-c", self._settings()), *_DIFF, "--textconv", *self._trees, "--", *named
        )
        if plain.returncode:  # such as a key that is gone
            return self._store.patch(*self._trees, "--patch")
        others = [b":(exclude,literal)" + path for path in self.paths]
        return self._store.git(*_DIFF, "--no-textconv", *self._trees, "--", *others) + plain.stdout

    def _settings(self) -> Iterator[str]:
        yield "core.quotePath=false"
        for name in map(os.fsdecode, self._textconvs):
            # A cache of the plain text would be written to the store, with a ref to it in the user's repository.
            yield f"diff.{name}.cachetextconv=false"
            # `git-crypt diff` prints nothing for a file under 22 bytes, and git has decrypted the file by then anyway.
            if name.startswith("git-crypt"):
                yield f"diff.{name}.textconv=cat"


def readable_patch(store: Store, old: str, new: str) -> bytes:
    """Return a change for a person or a local agent to read."""
    return Decryption(store, old, new).patch()
