"""The part of an entry that commits: it moves the checked-out branch, and the index with it."""

from pathlib import Path

from msgspec import Struct

from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


class IndexChange(Struct, frozen=True):
    """A path's mode and object in the index, before and after. An absent path has only zeros."""

    path: bytes
    before: str
    after: str


class HeadMove(Struct, frozen=True):
    """A ref that goes from one commit to another. None stands for a branch that has no commit."""

    ref: str
    old: str | None
    new: str | None
    index: tuple[IndexChange, ...]
    reason: str
    """What the reflog says."""

    def make(self, root: Path) -> None:
        """Change the index, and then the ref. Once that has moved, the entry counts as done."""
        try:
            _set_index(root, {change.path: change.after for change in self.index})
            target = (self.ref, self.new, self.old or "") if self.new else ("-d", self.ref, self.old or "")
            OwnGit(root)("update-ref", "-m", self.reason, *target)
        except GitFailed as error:
            raise Problem(
                f"git could not move {self.ref}: {one_line(error.complaint, 300)}",
                "Nothing was changed. Try again when no other git command is at work here.",
            ) from None

    def is_made(self, root: Path) -> bool:
        """True if the ref has moved, even if the user has committed more since."""
        is_forward = self.old is None or _holds(root, self.new, self.old)
        return _holds(root, self.ref, self.new) if is_forward else not _holds(root, self.ref, self.old)

    def take_back(self, root: Path) -> None:
        """Put the index back, for a move that was not made. What the user has staged since then stays."""
        rows = (row.split(b"\t", 1) for row in Git(root).records("ls-files", "-z", "--stage"))
        staged = {path: summary.decode().rpartition(" ")[0] for summary, path in rows}
        written = [
            change
            for change in self.index
            if staged.get(change.path) == (change.after if change.after.strip("0 ") else None)
        ]
        _set_index(root, {change.path: change.before for change in written})


def _holds(root: Path, history: str | None, commit: str | None) -> bool:
    if history is None or commit is None:
        return False
    return Git(root).attempt("merge-base", "--is-ancestor", commit, history).returncode == 0


def _set_index(root: Path, entries: dict[bytes, str]) -> None:
    if not entries:
        return
    git = OwnGit(root)
    lines = (f"{entry}\t".encode() + path for path, entry in entries.items())
    git("update-index", "-z", "--index-info", stdin=joined(lines))
    # Until then, git's plumbing takes these files for edited.
    git.attempt("update-index", "-q", "--refresh")
