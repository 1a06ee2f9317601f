"""Mounting our general cache over the user's, for the programs that write to ~/.cache whatever the variables say.

Our links must then reach the user's files by another path, the alias. Outside a mount it is a link to their folder.
Inside it is a folder with a read-only mount for each of their entries.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.system.sandbox.caches.own_folder import OwnFolder
from syncmill.system.sandbox.mount import Mount

_ENTRIES_MAX = 500


class Cover(NamedTuple):
    """A folder of the user's caches, and ours that can be mounted over it."""

    original: Path
    ours: Path
    alias: Path
    """It is alone in its folder."""
    kept: Sequence[Path]
    """The user's caches that have a mirror elsewhere, whose links lead to their real paths."""

    def mounts(self, with_rules: Sequence[Path], hidden: Sequence[Path]) -> list[Mount]:
        """List the mounts.

        An entry that holds one of the paths `with_rules`, or a `hidden` one, stays in its place, under its rule.
        """
        if self.original in with_rules or not set(hidden).isdisjoint([self.original, *self.original.parents]):
            return []
        entries = list(os.scandir(self.original)) if self.original.is_dir() and self.ours.is_dir() else None
        if entries is None or len(entries) > _ENTRIES_MAX:
            return []
        inside = [path for path in (*with_rules, *hidden, *self.kept) if str(path).startswith(f"{self.original}/")]
        staying = {path.relative_to(self.original).parts[0] for path in inside}
        mounts = [Mount("--bind", self.ours, self.original), Mount.in_place("--tmpfs", self.alias.parent)]
        with OwnFolder.opened(self.ours) as ours:
            for entry in entries:
                path = Path(entry)
                if entry.is_symlink():
                    continue
                if entry.name not in staying:
                    mounts.append(Mount("--ro-bind-try", path, self.alias / entry.name))
                    continue
                # A mount would follow a link that a command has left there.
                if ours.target(entry.name):
                    ours.unlink(entry.name)
                mounts.append(Mount("--symlink", path, self.alias / entry.name))
                if path not in hidden:
                    mounts.append(Mount.in_place("--ro-bind-try", path))
        return mounts
