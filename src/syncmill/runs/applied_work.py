"""Whether the work that a record calls applied is really in the checkout's files.

A stash, a `git checkout .` or another branch takes it away without telling us. The user's own later edits do not.
"""

import os
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.journal.journal import Journal
from syncmill.journal.plan import Change, Content, look
from syncmill.model import Run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git, merge_files

_Fate = Literal["there", "gone", "overwritten"]
_SAME_LINE_FILES_MAX = 20


class Presence(NamedTuple):
    """How much of an apply the checkout's files hold."""

    lost: frozenset[bytes] = frozenset()
    """The files whose change went away with the rest, as by a stash or a change of branch."""
    dropped: frozenset[bytes] = frozenset()
    """The files whose change the user took out, while keeping the rest."""
    left: frozenset[bytes] = frozenset()
    """The files with changes that were never applied, since the user took only a part."""

    @property
    def missing(self) -> frozenset[bytes]:
        """The files that a merge of the result would still have to change."""
        return self.lost | self.left


class _Written(NamedTuple):
    """What an apply did to one file."""

    change: Change
    contents: Path
    """The folder that holds both versions, by digest."""

    def fate_in(self, found: Content | None, file: Path) -> _Fate:
        """Say what has become of the change in a version of its file."""
        before = self.change.before
        after = self.change.after
        if _gist(found) == _gist(after):
            return "there"
        if _gist(found) == _gist(before):
            return "gone"
        if not (found and before and after and found.kind == before.kind == after.kind == "file"):
            return "overwritten"
        merged, is_clean = merge_files(file, self.contents / before.digest, self.contents / after.digest)
        if not is_clean:
            return "overwritten"
        if merged == file.read_bytes():
            return "there"
        # Where taking it back would change something too, a part of it is left.
        reverted, _ = merge_files(file, self.contents / after.digest, self.contents / before.digest)
        return "gone" if reverted == file.read_bytes() else "there"

    def longest_new_line(self) -> bytes:
        new_lines = self._lines(self.change.after) - self._lines(self.change.before)
        return max(sorted(line for line in new_lines if b"\0" not in line), key=len, default=b"")[:200]

    def _lines(self, content: Content | None) -> set[bytes]:
        if content is None or content.kind != "file":
            return set()
        return {line.strip() for line in (self.contents / content.digest).read_bytes().splitlines()}


def _gist(content: Content | None) -> tuple[str, bool] | None:
    """Return what git keeps of a file: its bytes, and whether it can be run."""
    return (content.digest, bool(content.mode & 0o100)) if content and content.digest else None


class AppliedWork:
    """The candidates that are wholly in this checkout, themselves or within a later result. It caches its findings."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._root = project.checkout.root
        self._journal = Journal(project.database)
        self._applies = cache(self._journal.standing)
        self._written = cache(self._read_journal)
        self._presence = cache(self._look_for)

    @cached_property
    def _runs(self) -> dict[str, Run]:
        """The runs that were applied to files, the last apply first."""
        return {run.id: run for run in self._project.run_store.applied() if not run.branch}

    def __contains__(self, candidate_id: str) -> bool:
        presence = self.presence(candidate_id)
        return presence is not None and not presence.missing

    def presence(self, candidate_id: str) -> Presence | None:
        """Say how much of a candidate is here. None if it was never applied to any files."""
        own = [run for run in self._runs.values() if run.applied == candidate_id]
        carriers = own or [run for run in self._runs.values() if candidate_id in run.carries]
        return min((self._presence(run.id) for run in carriers), key=lambda found: len(found.missing), default=None)

    def _read_journal(self, run_id: str) -> dict[bytes, _Written]:
        """Map each file to the last change that the run's applies made to it."""
        return {
            change.path: _Written(change, self._journal.contents(entry))
            for entry in reversed(self._applies(run_id))
            for change in entry.changes
            if change.is_of_a_file
        }

    def _look_for(self, run_id: str) -> Presence:
        written = self._written(run_id)
        fates = {path: self._fate(run_id, path) for path in written}
        gone = frozenset(path for path, fate in fates.items() if fate == "gone")
        # A stash or a change of branch leaves new files lying, but takes every change to an old file.
        to_old_files = [path for path in written if _gist(written[path].change.before)]
        is_kept = any(fates[path] == "there" for path in to_old_files or written)
        applies = self._applies(run_id)
        left = frozenset(applies[0].taken.left if applies and applies[0].taken else ())
        return Presence(dropped=gone, left=left) if is_kept else Presence(lost=gone, left=left)

    def _fate(self, run_id: str, path: bytes) -> _Fate:
        written = self._written(run_id)[path]
        fate = written.fate_in(look(self._root, path), self._root / os.fsdecode(path))
        if fate == "there" or self._was_built_on(run_id, written):
            return "there"
        if fate == "gone":
            return "there" if self._was_moved(written) else "gone"
        return "there" if self._was_reworked(self._runs[run_id], written) else "gone"

    def _was_built_on(self, run_id: str, written: _Written) -> bool:
        """True if a later apply found the change in its file, and is still there itself."""
        path = written.change.path
        order = list(self._runs)
        for later_id in reversed(order[: order.index(run_id)]):
            if later := self._written(later_id).get(path):
                found = later.change.before
                had_it = written.fate_in(found, later.contents / (found.digest if found else "")) != "gone"
                return had_it and path not in self._presence(later_id).lost
        return False

    def _was_moved(self, written: _Written) -> bool:
        """True if a new file is now at another path."""
        line = b"" if written.change.before else written.longest_new_line()
        if not line:
            return False
        listed = Git(self._root).attempt("grep", "-lzF", "--untracked", "-e", line).stdout.split(b"\0")[:-1]
        versions = [_gist(look(self._root, path)) for path in listed[:_SAME_LINE_FILES_MAX]]
        return _gist(written.change.after) in versions

    def _was_reworked(self, run: Run, written: _Written) -> bool:
        """True if other text stands where the change was because the user edited it, and not as another branch's."""
        worktrees = self._project.worktrees
        is_same_branch = run.applied_on in (None, self._project.checkout.branch())
        if is_same_branch and worktrees.is_here(run.applied_in, run.checkout):
            return True
        git = Git(self._root)
        pathspec = b":(literal)" + written.change.path
        if git.attempt("status", "--porcelain", "--", pathspec).stdout:
            return True
        line = written.longest_new_line()
        return bool(line and git.attempt("log", "-1", "--format=%H", b"-S" + line, "--", pathspec).stdout)


def without_changes_to(store: Store, paths: Collection[bytes], base: str, result: str) -> str:
    """Return a result's tree, with these paths as they are in its base."""
    if not paths:
        return result
    return store.overlay(result, [entry for entry in store.differences(result, base) if entry.path in paths])
