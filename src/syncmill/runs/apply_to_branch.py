"""Committing a candidate to a new branch, or on top of the branch that holds its earlier version."""

from syncmill.engine.progress import Progress
from syncmill.model import Candidate, Run, run_of
from syncmill.runs import states
from syncmill.runs.apply import Applied, Terms, current_run, was_gated
from syncmill.runs.approval import Approval
from syncmill.runs.commit_message import default_message
from syncmill.runs.find import find_candidate
from syncmill.runs.parts import Parts
from syncmill.runs.recover import holding_run
from syncmill.snapshots.branch import Branch, BranchCommit, Draft
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.source import Snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


def apply_to_branch(project: Project, candidate: Candidate, name: str, progress: Progress, terms: Terms) -> Applied:
    """Commit a candidate to a branch, and leave the checkout alone."""
    store = Store(project)
    with holding_run(project, candidate.run, progress) as job, store.in_use():
        run = current_run(project, candidate, to_branch=True)
        branch = Branch(store, name)
        applies = branch.applies()
        _require_ours(branch, applies, run, candidate)
        parts = Parts(project, store, run, candidate)
        hunks = parts.choose(terms.part)
        result = parts.on(run.base, hunks)
        if applies:
            draft = _update(project, store, run, applies, result, is_part=hunks is not None)
        else:
            draft = branch.draft(run.head, run.base, result)
        files = list(store.size(draft.before, draft.tip).files)
        # An apply that died may have made the commit, and not recorded it.
        is_made = bool(applies) and not files
        if is_made and (run.branch == name or applies[0].candidate != candidate.id):
            raise Problem(f"the branch {name} has this result already", f"`git log {name}` shows its commits.")

        approval = Approval(project, store, run, candidate, allow_risky=terms.allow_risky)
        approval.require_for_commit(draft)
        progress.begin(run.id, f"the apply of run {run.id}")
        if terms.verify:
            from syncmill.runs.verify import require_pass  # the engine is slow to import

            before = Snapshot(store.commit(draft.before, "Committed"), run.head)
            require_pass(project, store, job, candidate, before, draft.tip, terms.accepted, progress)
        if draft.uncommitted:
            progress.say(
                f"The branch starts with a commit of your uncommitted edits to {name_some(draft.uncommitted)}."
            )
        committed = applies[0].candidate if applies else None
        message = terms.message or default_message(
            project, run, candidate, approval.screened, files, is_part=hunks is not None, committed=committed
        )
        tip = applies[0].commit if is_made else branch.commit(draft, message, candidate.id)
        run = states.mark_applied(project, run.id, candidate.id, name, tip)
        is_tested = terms.verify or was_gated(store, candidate, store.tree(draft.tip))
    left = tuple(patch.name for patch in parts.left_by(hunks))
    return Applied(run, files, [], is_tested, left, tip, is_update=bool(applies) and not is_made)


def _require_ours(branch: Branch, applies: list[BranchCommit], run: Run, candidate: Candidate) -> None:
    """Refuse an existing branch, unless it ends with an earlier version of this result and nobody is working on it."""
    if not applies or applies[0].candidate not in (candidate.id, *run.carries):
        if branch.tip or branch.is_checked_out:
            raise Problem(
                f"the branch {branch.name} already exists",
                "Choose another name. Only a follow-up to the result on a branch can update it.",
            )
        return
    there = "Nothing was changed. With that branch checked out, `syncmill apply --commit` commits on top of it."
    if branch.is_checked_out:
        raise Problem(f"the branch {branch.name} is checked out", there)
    if branch.tip != applies[0].commit:
        raise Problem(f"the branch {branch.name} has commits that no apply made", f"{there} Or choose another name.")


def _update(
    project: Project, store: Store, run: Run, applies: list[BranchCommit], result: str, *, is_part: bool
) -> Draft:
    """Plan the commit that brings a branch up to a later result, without what the user has changed meanwhile."""
    tip = applies[0].commit
    root = Git(project.checkout.root).resolve(f"{applies[-1].commit}^") or store.git.line("mktree")
    # A part adds to the branch. A whole result replaces what is there, since it may have taken some of that out.
    merge = merge_trees(store, run.base, tip if is_part else root, result)
    earlier_run = project.run_store.get(run_of(applies[0].candidate))
    if merge.conflicts and earlier_run and not is_part:
        # The user's files have moved on from the branch's start, so only the follow-ups' own change is merged.
        earlier = find_candidate(project, earlier_run, applies[0].candidate)
        carried = merge_trees(store, earlier_run.base, run.base, earlier.commit)
        merge = carried if carried.conflicts else merge_trees(store, carried.tree, tip, result)
    if merge.conflicts:
        raise Problem(
            f"the result conflicts with what is on the branch: {name_some(merge.conflicts)}",
            "Nothing was changed. Apply it to a new branch.",
        )
    return Draft(tip, [], tip, store.commit(merge.tree, "Draft"))
