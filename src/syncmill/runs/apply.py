"""Applying a candidate to the checkout as it is now, or to a new branch."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from syncmill.engine.progress import Progress
from syncmill.jobs import Job
from syncmill.journal.journal import Journal
from syncmill.model import Candidate, Run
from syncmill.runs import states
from syncmill.runs.applied_work import AppliedWork
from syncmill.runs.own_edits import require_no_overlooked_edits
from syncmill.runs.recover import changing_checkout, holding_run
from syncmill.runs.staging import stage
from syncmill.runs.start_point import merge_base
from syncmill.snapshots.branch import Draft, create_branch
from syncmill.snapshots.merge import Merge, merge_trees
from syncmill.snapshots.source import Snapshot, snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, one_line, path_name

if TYPE_CHECKING:
    from syncmill.runs.approval import Approval

_VERIFY_TRIES = 3


class Applied(NamedTuple):
    """What an apply or an undo did to the user's files."""

    run: Run
    files: list[str]
    conflicts: list[str]
    is_tested: bool = False
    """The gate has run on exactly the files that came of it."""


def where_applied(project: Project, run: Run) -> Path | None:
    """Return the checkout that a run was applied in, where it is now. None if that worktree was removed."""
    entries = [] if run.applied_in else Journal(project.database).entries(run.id)
    return project.worktrees.root_of(run.applied_in, entries[0].root if entries else run.checkout)


def is_lost(project: Project, run: Run) -> bool:
    """True if a run was applied to this checkout's files, and its work is no longer in them."""
    if not run.applied or run.branch or where_applied(project, run) not in (project.checkout.root, None):
        return False
    return run.applied not in AppliedWork(project)


def require_applicable(project: Project, run: Run, *, named: bool) -> None:
    """Refuse a run that cannot be applied. A candidate that is not the pending winner has to be named."""
    if run.state == "applied":
        if is_lost(project, run):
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
    if run.state != "pending" and not named:
        changed = [candidate.id for candidate in project.run_store.candidates(run.id) if candidate.files]
        hint = f"`syncmill apply {run.id} --candidate {changed[0]}` applies its work anyway." if changed else None
        state = "changed nothing" if run.state == "no_changes" else f"is {run.state}"
        raise Problem(f"run {run.id} {state}", hint or f"There is nothing to apply; see `syncmill logs {run.id}`.")


def apply(
    project: Project,
    candidate: Candidate,
    progress: Progress,
    *,
    verify: bool = False,
    accepted: Collection[str] = (),
    markers: bool = False,
    allow_risky: bool = False,
) -> Applied:
    """Merge a candidate into the checkout as it is now.

    The gate takes time, so it runs with the checkout free, and again if the merged result has changed by then.
    """
    store = Store(project)
    root = project.checkout.root
    verified_tree = None
    with holding_run(project, candidate.run, progress) as job, store.in_use():
        for gate_runs in range(_VERIFY_TRIES + 1):
            with changing_checkout(project, progress) as journal:
                run = _current(project, candidate)
                approval = _approval(project, store, run, candidate, allow_risky)
                ours = snapshot(store)
                merge = _merge(project, store, run, candidate, ours, markers)
                approval.require_for_checkout(ours.commit, merge.tree)
                if gate_runs == 0:
                    progress.begin(run.id, f"the apply of run {run.id}")
                if not verify or merge.tree == verified_tree:
                    _mention_missing_parent(project, run, progress)
                    with journal.plan(root) as plan:
                        stage(plan, store, ours.commit, merge.tree)
                        journal.carry_out(plan, run.id, "apply", candidate.id)
                    return Applied(
                        project.run_store.find(run.id),
                        files=[path_name(path) for path in plan.files],
                        conflicts=[path_name(path) for path in merge.conflicts],
                        is_tested=verify or _was_gated(store, candidate, merge.tree),
                    )
            if gate_runs == _VERIFY_TRIES:
                break
            if verified_tree:
                progress.say("the checkout changed while the gate ran, so it runs again")
            merged = store.commit(merge.tree, "Merged")
            _require_pass(project, store, job, candidate, ours, merged, accepted, progress)
            verified_tree = merge.tree
    raise Problem("the checkout keeps changing while the gate runs", "Nothing was changed; try again when it rests.")


def apply_to_branch(
    project: Project,
    candidate: Candidate,
    name: str,
    progress: Progress,
    *,
    verify: bool,
    accepted: Collection[str] = (),
    allow_risky: bool = False,
) -> Applied:
    """Commit a candidate to a new branch, and leave the checkout alone."""
    store = Store(project)
    with holding_run(project, candidate.run, progress) as job, store.in_use():
        run = _current(project, candidate)
        approval = _approval(project, store, run, candidate, allow_risky)
        message = _commit_message(approval.screened_task().strip(), candidate)

        def check(draft: Draft) -> None:
            approval.require_for_branch(draft)
            progress.begin(run.id, f"the apply of run {run.id}")
            if verify:
                before = Snapshot(store.git.resolve(f"{draft.tip}^") or run.base, run.head)
                _require_pass(project, store, job, candidate, before, draft.tip, accepted, progress)
            if draft.uncommitted:
                names = name_some(draft.uncommitted)
                progress.say(f"The branch starts with a commit of your uncommitted edits to {names}.")

        tip = create_branch(store, name, run.head, run.base, candidate.commit, message, check)
        run = states.mark_applied(project, run.id, candidate.id, name, tip)
        is_tested = verify or _was_gated(store, candidate, store.tree(tip))
    return Applied(run, list(candidate.files), [], is_tested)


def _approval(project: Project, store: Store, run: Run, candidate: Candidate, allow_risky: bool) -> "Approval":
    # Whatever only reads or retires a run does without these modules.
    from syncmill.runs.approval import Approval

    return Approval(project, store, run, candidate, allow_risky=allow_risky)


def _commit_message(task: str, candidate: Candidate) -> str:
    subject = one_line(task.partition("\n")[0], 72)
    body = "" if subject == task else f"{task[:4000]}\n\n"
    return f"{subject}\n\n{body}Written by {candidate.agent} in syncmill run {candidate.run}.\n"


def _was_gated(store: Store, candidate: Candidate, tree: str) -> bool:
    """True if the candidate's own gate ran on exactly these files."""
    return bool(candidate.checks) and tree == store.tree(candidate.commit)


def _require_pass(
    project: Project,
    store: Store,
    job: Job,
    candidate: Candidate,
    before: Snapshot,
    commit: str,
    accepted: Collection[str],
    progress: Progress,
) -> None:
    # The engine is slow to import, and a plain apply does without it.
    from syncmill.runs.verify import require_pass

    require_pass(project, store, job, candidate, before, commit, accepted, progress)


def _current(project: Project, candidate: Candidate) -> Run:
    """Read the run again, since another apply may have held the checkout before this one."""
    run = project.run_store.find(candidate.run)
    require_applicable(project, run, named=True)
    if not candidate.files:
        raise Problem(f"{candidate.id} changed nothing", f"`syncmill runs show {run.id}` lists the other candidates.")
    return run


def _merge(project: Project, store: Store, run: Run, candidate: Candidate, ours: Snapshot, markers: bool) -> Merge:
    merge = merge_trees(store, merge_base(project, store, run), ours.commit, candidate.commit, ("yours", candidate.id))
    if merge.conflicts and not markers:
        name = run.id if run.winner == candidate.id and run.state == "pending" else candidate.id
        raise Problem(
            f"your edits conflict with this result: {name_some(merge.conflicts)}",
            f"`syncmill apply {name} --markers` writes conflict markers for you to resolve.",
        )
    return merge


def _mention_missing_parent(project: Project, run: Run, progress: Progress) -> None:
    parent = project.run_store.get(run.parent) if run.parent and not run.carries else None
    if parent and (parent.state != "applied" or is_lost(project, parent)):
        progress.say(f"Run {run.id} was built on run {parent.id}, which you took back; that work is not in it.")
