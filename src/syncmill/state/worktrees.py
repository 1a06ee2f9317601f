"""Telling a project's checkouts apart, by names that stay the same when one is moved."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from syncmill.system.checkout import Checkout
from syncmill.system.text import path_name

_MAIN = "main"


def _name_of_linked(git_dir: Path) -> str:
    # Git uses a folder's name again for a later worktree, and writes `commondir` once for each.
    return f"{path_name(git_dir.name)}@{(git_dir / 'commondir').stat().st_mtime_ns}"


class Worktrees:
    """A repository's checkouts, as one of them sees them."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    @cached_property
    def here(self) -> str:
        """The name of this checkout."""
        checkout = self._checkout
        return _MAIN if checkout.git_dir == checkout.common_dir else _name_of_linked(checkout.git_dir)

    def root_of(self, name: str | None, old_root: str) -> Path | None:
        """Return where a checkout is now, or None if it was removed.

        Release 0.3.0 stored no name, so the root that it had then decides. If that is gone, the repository has moved.
        """
        if name == self.here or (name is None and old_root == str(self._checkout.root)):
            return self._checkout.root
        roots = self._roots()
        if name is not None:
            return roots.get(name)
        return Path(old_root) if Path(old_root) in roots.values() else roots[_MAIN]

    def is_here(self, name: str | None, old_root: str) -> bool:
        return self.root_of(name, old_root) == self._checkout.root

    def _roots(self) -> dict[str, Path]:
        common_dir = self._checkout.common_dir
        roots = {_MAIN: common_dir.parent if common_dir.name == ".git" else common_dir}
        for git_dir in common_dir.glob("worktrees/*"):
            with suppress(OSError):
                pointer = git_dir / os.fsdecode((git_dir / "gitdir").read_bytes().rstrip(b"\n"))
                roots[_name_of_linked(git_dir)] = pointer.resolve(strict=True).parent
        roots[self.here] = self._checkout.root
        return roots
