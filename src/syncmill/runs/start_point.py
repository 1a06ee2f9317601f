"""Where a run starts: the files that a run is measured from, and those that its agents start with."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Run, run_of
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project


class StartPoint(NamedTuple):
    """The commits that a run starts from."""

    base: str
    head: str | None
    start: str | None = None
    """What the agents start with, if it is not the base. A result then includes the difference."""
    carries: tuple[str, ...] = ()
    """The candidates that make up that difference, the latest first."""
    conflicts: tuple[bytes, ...] = ()
    """Paths that have conflict markers in `start`."""


def from_checkout(store: Store) -> StartPoint:
    """Start from the checkout as it is now."""
    return StartPoint(*snapshot(store))


def on_top_of(project: Project, store: Store, candidates: Sequence[str]) -> StartPoint:
    """Start from the checkout as it is now, plus what each of these candidates itself changed, in this order."""
    now = from_checkout(store)
    present = in_checkout(project)
    missing = []
    for name in candidates:
        for run, candidate in _with_parents(project, name):
            if candidate.id not in present:
                missing.append((run, candidate))
    if not missing:
        return now

    tree = now.base
    conflicts: list[bytes] = []
    for run, candidate in missing:
        merge = merge_trees(store, run.start or run.base, tree, candidate.commit, ("earlier work", candidate.id))
        tree = merge.tree
        conflicts += merge.conflicts
    return now._replace(
        start=store.commit(tree, "Earlier work", now.base),
        carries=tuple(candidate.id for _, candidate in reversed(missing)),
        conflicts=tuple(dict.fromkeys(conflicts)),
    )


def merge_base(project: Project, store: Store, run: Run) -> str:
    """Return what to merge a run's result from: its base, plus the work that it carries and that is applied by now."""
    if not run.carries:
        return run.base
    base = run.base
    unmerged = in_checkout(project)
    for name in run.carries:
        found = _stored(project, name) if name in unmerged else None
        if found:
            earlier, candidate = found
            base = merge_trees(store, earlier.base, base, candidate.commit).tree
            unmerged.difference_update(earlier.carries)
    return base


def in_checkout(project: Project) -> set[str]:
    """Name the candidates that are applied, themselves or as part of a later result."""
    applied = [run for run in project.run_store.runs("applied") if not run.branch]
    return {name for run in applied for name in (run.applied or "", *run.carries)}


def _with_parents(project: Project, name: str) -> list[tuple[Run, Candidate]]:
    """List the candidates that a follow-up continues, and then the follow-up."""
    found = _stored(project, name)
    if found is None:
        return []
    run, _ = found
    if run.parent and run.carries:
        return [*_with_parents(project, run.carries[0]), found]
    return [found]


def _stored(project: Project, name: str) -> tuple[Run, Candidate] | None:
    run = project.run_store.get(run_of(name))
    if run is None:
        return None
    for candidate in project.run_store.candidates(run.id):
        if candidate.id == name:
            return run, candidate
    return None
