"""Where a run starts: the files that a run is measured from, and those that its agents start with."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Run, RunRequest, run_of
from syncmill.runs.applied_work import AppliedWork, without_changes_to
from syncmill.runs.own_edits import collect_edits, overlooked_edit
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.revision import snapshot_of
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.text import name_some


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
    notices: tuple[str, ...] = ()
    """What the user should know about these files."""


def from_checkout(store: Store) -> StartPoint:
    """Start from the checkout as it is now."""
    now = snapshot(store)
    if not now.unreadable:
        return StartPoint(now.commit, now.head)
    notice = f"these cannot be read, so the run goes without what they hold now: {name_some(now.unreadable)}"
    return StartPoint(now.commit, now.head, notices=(notice,))


def as_requested(store: Store, request: RunRequest) -> StartPoint:
    """Start from the commit that a resolved request names, or else from the checkout."""
    if request.base_commit is None:
        return from_checkout(store)
    base, lacking = snapshot_of(store, request.base_commit)
    if not lacking:
        return StartPoint(base, request.base_commit)
    notice = f"these submodules lack the commits that {request.base} needs, so they are empty: {name_some(lacking)}"
    return StartPoint(base, request.base_commit, notices=(notice,))


def continuing_on_base(store: Store, request: RunRequest, parent: Run, candidate: Candidate) -> StartPoint:
    """Start a follow-up from the commit that it names, plus the earlier result, whatever the checkout holds."""
    point = as_requested(store, request)
    merge = merge_trees(store, parent.base, point.base, candidate.commit, (request.base or "base", candidate.id))
    return point._replace(
        start=store.commit(merge.tree, f"Carried over from {candidate.id}", point.base),
        carries=(candidate.id, *parent.carries),
        conflicts=tuple(merge.conflicts),
    )


def on_top_of(project: Project, store: Store, candidates: Sequence[str]) -> StartPoint:
    """Start from the checkout as it is now, plus what each of these candidates itself changed, in this order."""
    now = from_checkout(store)
    present = AppliedWork(project)
    missing = []
    for name in candidates:
        for run, candidate in _with_parents(project, name):
            if candidate.id not in present:
                missing.append((run, candidate))
    if not missing:
        return now

    notices = list(now.notices)
    for run, candidate in missing:
        collect_edits(project, run.id, warn=notices.append)
        if edit := overlooked_edit(project, run):
            notices.append(f"this builds on {candidate.id} without your edits in {edit.id}, which you did not select")

    tree = now.base
    conflicts: list[bytes] = []
    for run, candidate in missing:
        base = still_to_merge_from(store, present, run.start or run.base, candidate)
        merge = merge_trees(store, base, tree, candidate.commit, ("earlier work", candidate.id))
        tree = merge.tree
        conflicts += merge.conflicts
    return now._replace(
        start=store.commit(tree, "Earlier work", now.base),
        carries=tuple(candidate.id for _, candidate in reversed(missing)),
        conflicts=tuple(dict.fromkeys(conflicts)),
        notices=tuple(notices),
    )


def merge_base(project: Project, store: Store, run: Run) -> str:
    """Return what to merge a run's result from: its base, plus the work that it carries and that is applied by now."""
    base = run.base
    work = AppliedWork(project)
    merged_already: set[str] = set()
    for name in run.carries:
        presence = None if name in merged_already else work.presence(name)
        found = _stored(project, name) if presence is not None else None
        if presence is None or found is None:
            continue
        earlier, candidate = found
        in_checkout = without_changes_to(store, presence.missing, earlier.base, candidate.commit)
        merge = merge_trees(store, earlier.base, base, in_checkout)
        # In a conflict, the base has the user's own rework of that part.
        base = without_changes_to(store, merge.conflicts, base, merge.tree)
        if not presence.missing:
            merged_already.update(earlier.carries)
    return base


def still_to_merge_from(store: Store, work: AppliedWork, base: str, candidate: Candidate) -> str:
    """Return what to merge a candidate from, so that a part of it which is in the checkout is left as it is there."""
    presence = work.presence(candidate.id)
    if presence is None or not presence.missing.issubset(map(os.fsencode, candidate.files)):
        return base
    return without_changes_to(store, presence.missing, base, candidate.commit)


def branch_change(project: Project, run: Run) -> list[str]:
    """Say so if another branch is checked out than the one that a run began on."""
    now = project.checkout.branch()
    if run.started_on in (None, now):
        return []
    return [f"Run {run.id} began on {branch_in_words(run.started_on)}, and you are now on {branch_in_words(now)}."]


def branch_in_words(branch: str | None) -> str:
    return "a detached HEAD" if branch == "HEAD" else f"the branch {branch}"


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
