"""Choosing some of a candidate's hunks, and the trees that hold just those."""

from collections.abc import Sequence
from functools import cached_property

from syncmill.model import Candidate, Run
from syncmill.model.review import HunkChoice, Part
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.patches import FilePatch, file_patches, with_hunks
from syncmill.snapshots.pathspecs import changed_under
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

Hunks = frozenset[HunkChoice] | None
"""Some of a candidate's hunks. None is all of them, so that a whole apply need not read the patch."""


class Parts:
    """One candidate's patch, to take hunks from."""

    def __init__(self, project: Project, store: Store, run: Run, candidate: Candidate) -> None:
        self._folder = project.subfolder
        self._store = store
        self._base = run.base
        self._candidate = candidate

    @cached_property
    def patches(self) -> list[FilePatch]:
        return file_patches(self._store, self._base, self._candidate.commit)

    @cached_property
    def _all(self) -> frozenset[HunkChoice]:
        return frozenset(hunk.choice for patch in self.patches for hunk in patch.hunks)

    def choose(self, part: Part) -> Hunks:
        """Find the hunks that a part names. Refuse a path or a hunk that is not in the result."""
        if part == Part():
            return None
        if unknown := [f"{hunk.file}:{hunk.number}" for hunk in part.hunks if hunk not in self._all]:
            raise Problem(
                f"{self._candidate.id} has no hunk {name_some(unknown)}",
                f"`syncmill diff {self._candidate.id} --json` lists its hunks.",
            )
        wanted = self._under(part.paths).union(part.hunks) if part.paths or part.hunks else self._all
        chosen = wanted - self._under(part.exclude)
        if not chosen:
            raise Problem(f"that leaves nothing of {self._candidate.id} to apply", "Exclude less.")
        return None if chosen == self._all else chosen

    def _under(self, pathspecs: Sequence[str]) -> frozenset[HunkChoice]:
        if not pathspecs:
            return frozenset()

        def matching(*some: str) -> set[bytes]:
            return changed_under(self._store, self._base, self._candidate.commit, some, self._folder)

        # A misspelt exclusion would let the very file through that it was to keep out.
        if idle := [pathspec for pathspec in pathspecs if not matching(pathspec)]:
            raise Problem(
                f"{self._candidate.id} changes nothing in {name_some(idle)}",
                f"Paths start from the folder that you are in. `syncmill diff {self._candidate.id} --stat` lists them.",
            )
        paths = matching(*pathspecs)
        return frozenset(hunk.choice for patch in self.patches if patch.paths & paths for hunk in patch.hunks)

    def together(self, some: Hunks, more: Hunks) -> Hunks:
        if some is None or more is None or some | more == self._all:
            return None
        return some | more

    def left_by(self, hunks: Hunks) -> list[FilePatch]:
        """List the files that have other hunks than these."""
        if hunks is None:
            return []
        return [patch for patch in self.patches if any(hunk.choice not in hunks for hunk in patch.hunks)]

    def on(self, base: str, hunks: Hunks) -> str:
        """Return a base with these hunks. It is the run's own, or that with work which the result carries."""
        store = self._store
        if hunks is None:
            return self._candidate.commit
        if not hunks:
            return base
        part = with_hunks(store, self._base, self.patches, hunks)
        merge = merge_trees(store, self._base, base, part)
        # Where the carried work and the result meet, the result's version already has both.
        if split := [patch.name for patch in self.left_by(hunks) if patch.paths.intersection(merge.conflicts)]:
            raise Problem(f"those hunks cannot be told from earlier work in {name_some(split)}", "Take the whole file.")
        whole = [entry for entry in store.differences(merge.tree, part) if entry.path in merge.conflicts]
        return store.commit(store.overlay(merge.tree, whole), "Part")
