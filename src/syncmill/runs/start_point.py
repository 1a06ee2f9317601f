"""A footing: the files that a run is measured from, and those that its agents start with."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Run, run_of
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project


class StartPoint(NamedTuple):
    base: str
    head: str | None
    start: str | None = None
    """If it is not the base. A result then includes the difference."""
    carries: tuple[str, ...] = ()
    """The candidates that make up that difference, the latest first."""
    conflicts: tuple[bytes, ...] = ()
    """Paths that have conflict markers in `start`."""


def from_checkout(store: Store) -> StartPoint:
    return StartPoint(*snapshot(store))


def _stored(project: Project, name: str) -> tuple[Run, Candidate] | None:
    run = project.run_store.get(run_of(name))
    return (
        next(((run, each) for each in project.run_store.candidates(run.id) if each.id == name), None) if run else None
    )


def in_checkout(project: Project) -> set[str]:
    """The candidates that are applied, themselves or as part of a later result."""
    applied = [run for run in project.run_store.runs("applied") if not run.branch]
    return {name for run in applied for name in (run.applied or "", *run.carries)}


def _with_parents(project: Project, name: str) -> list[tuple[Run, Candidate]]:
    """A follow-up, after the candidates that it continues."""
    if not (found := _stored(project, name)):
        return []
    run = found[0]
    return [*(_with_parents(project, run.carries[0]) if run.parent and run.carries else ()), found]


def on_top_of(project: Project, store: Store, candidates: Sequence[str]) -> StartPoint:
    """The checkout as it is now, plus what each of these candidates itself changed, in this order."""
    now, present = from_checkout(store), in_checkout(project)
    missing = [each for name in candidates for each in _with_parents(project, name) if each[1].id not in present]
    tree, conflicts = now.base, dict[bytes, None]()
    for run, candidate in missing:
        merge = merge_trees(store, run.start or run.base, tree, candidate.commit, ("earlier work", candidate.id))
        tree, conflicts = merge.tree, conflicts | dict.fromkeys(merge.conflicts)
    if not missing:
        return now
    carries = tuple(candidate.id for _, candidate in reversed(missing))
    return now._replace(start=store.commit(tree, "Earlier work", now.base), carries=carries, conflicts=tuple(conflicts))


def merge_base(project: Project, store: Store, run: Run) -> str:
    """Once work that a run carries is applied, the run is only what it changed on top of that."""
    base, merged, present = run.base, set[str](), in_checkout(project) if run.carries else set()
    for name in run.carries:
        if name in present - merged and (found := _stored(project, name)):
            earlier, candidate = found
            base = merge_trees(store, earlier.base, base, candidate.commit).tree
            merged.update(earlier.carries)
    return base
