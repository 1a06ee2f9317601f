"""What every apply shares: its terms, its outcome, and whether a run can be applied."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from syncmill.journal.journal import Entry, Journal
from syncmill.model import Candidate, Run
from syncmill.model.review import Part
from syncmill.runs.applied_work import AppliedWork
from syncmill.runs.own_edits import require_no_overlooked_edits
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import path_name


class Terms(NamedTuple):
    """What the user asks of an apply."""

    verify: bool = False
    accepted: Collection[str] = ()
    markers: bool = False
    allow_risky: bool = False
    part: Part = Part()
    commit: bool = False
    message: str | None = None


class Applied(NamedTuple):
    """What an apply or an undo did to the user's files."""

    run: Run
    files: list[str]
    conflicts: list[str]
    is_tested: bool = False
    """The gate has run on exactly the files that came of it."""
    left: tuple[str, ...] = ()
    """The files with changes that are still to be applied."""
    commit: str | None = None
    """The commit that it made or removed."""
    is_update: bool = False
    """Its branch has an earlier apply's commit too."""


def where_applied(project: Project, run: Run) -> Path | None:
    """Return the checkout that a run was applied in, where it is now. None if that worktree was removed."""
    entries = [] if run.applied_in else Journal(project.database).entries(run.id)
    return project.worktrees.root_of(run.applied_in, entries[0].root if entries else run.checkout)


def is_lost(project: Project, run: Run) -> bool:
    """True if a run was applied to this checkout's files, and its work is no longer in them."""
    if not run.applied or run.branch or where_applied(project, run) not in (project.checkout.root, None):
        return False
    presence = AppliedWork(project).presence(run.applied)
    return presence is None or bool(presence.lost)


def applies_here(project: Project, run: Run) -> list[Entry]:
    """List the applies of a run whose work is in this checkout's files, the latest first."""
    if run.state != "applied" or run.branch or where_applied(project, run) != project.checkout.root:
        return []
    return [] if is_lost(project, run) else Journal(project.database).standing(run.id)


def files_left(project: Project, run: Run) -> tuple[str, ...]:
    """Name the files with changes that are still to be applied, if the user has taken only a part of a run."""
    applies = Journal(project.database).standing(run.id) if run.state == "applied" and not run.branch else []
    return tuple(map(path_name, applies[0].taken.left)) if applies and applies[0].taken else ()


def require_applicable(
    project: Project, run: Run, *, named: bool, commit: bool = False, to_branch: bool = False
) -> None:
    """Refuse a run that cannot be applied. A candidate that is not the pending winner has to be named."""
    if run.state == "applied":
        applies = applies_here(project, run)
        has_more = bool(applies) and not to_branch and (commit or applies[0].taken is not None)
        if has_more or (run.branch and to_branch) or is_lost(project, run):
            return
        raise Problem(f"run {run.id} is already applied", f"`syncmill undo {run.id}` takes it back.")
    if run.state == "running":
        raise Problem(f"run {run.id} is still running", "Wait for it to finish.")
    if not named:
        require_no_overlooked_edits(project, run, "apply")
    if run.state == "needs_input" and not named:
        raise Problem(
            f"run {run.id} waits for your answer", f'Give it with `syncmill continue {run.id} "your answer"`.'
        )
    if run.review and not named:
        tests = run.review.tests_candidate
        hint = f"`syncmill apply {tests}` adds its confirmed tests to your files." if tests else None
        raise Problem(f"run {run.id} is a review", hint or "It confirmed no test, so there is nothing to apply.")
    if run.state != "pending" and not named:
        changed = [candidate.id for candidate in project.run_store.candidates(run.id) if candidate.files]
        hint = f"`syncmill apply {run.id} --candidate {changed[0]}` applies its work anyway." if changed else None
        state = "changed nothing" if run.state == "no_changes" else f"is {run.state}"
        raise Problem(f"run {run.id} {state}", hint or f"There is nothing to apply; see `syncmill logs {run.id}`.")


def current_run(project: Project, candidate: Candidate, *, commit: bool = False, to_branch: bool = False) -> Run:
    """Read the run again, since another apply may have held the checkout before this one."""
    run = project.run_store.find(candidate.run)
    require_applicable(project, run, named=True, commit=commit, to_branch=to_branch)
    if not candidate.files:
        raise Problem(f"{candidate.id} changed nothing", f"`syncmill runs show {run.id}` lists the other candidates.")
    if run.applied != candidate.id and applies_here(project, run):
        raise Problem(f"{run.applied} is applied, and not {candidate.id}", f"`syncmill undo {run.id}` takes it back.")
    return run


def require_pull_branch(project: Project, run: Run) -> None:
    """Refuse what a run adds to a pull request, unless the checkout has the commits that this builds on."""
    request = run.request
    if not (request.base_pull and request.base_commit):
        return
    if Git(project.checkout.root).attempt("merge-base", "--is-ancestor", request.base_commit, "HEAD").returncode:
        raise Problem(
            f"run {run.id} holds only what it adds to pull request {request.base_pull}, whose commits you do not have",
            f"`syncmill pr {run.id}` pushes it there. To apply it, switch to that branch and pull first.",
        )


def was_gated(store: Store, candidate: Candidate, tree: str) -> bool:
    """True if the candidate's own gate ran on exactly these files."""
    return bool(candidate.checks) and tree == store.tree(candidate.commit)
