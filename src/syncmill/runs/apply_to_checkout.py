"""Merging a candidate, or a part of it, into the checkout as it is now, and perhaps committing it."""

from typing import TYPE_CHECKING

from syncmill.engine.progress import Progress
from syncmill.jobs import Job
from syncmill.journal.journal import Journal, Taken
from syncmill.model import Candidate
from syncmill.runs.apply import Applied, Terms, applies_here, current_run, is_lost, require_pull_branch, was_gated
from syncmill.runs.approval import Approval
from syncmill.runs.commit_message import default_message
from syncmill.runs.find import gate_of
from syncmill.runs.parts import Hunks, Parts
from syncmill.runs.recover import changing_checkout, holding_run
from syncmill.runs.staging import stage
from syncmill.runs.start_point import merge_base
from syncmill.snapshots.merge import Merge, merge_trees
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name

if TYPE_CHECKING:
    from syncmill.runs.commit import Commit

_VERIFY_TRIES = 3


def apply_to_checkout(project: Project, candidate: Candidate, progress: Progress, terms: Terms) -> Applied:
    """Merge a candidate into the checkout as it is now.

    The gate takes time, so it runs with the checkout free, and again if the merged result has changed by then.
    """
    from syncmill.runs.commit_hooks import run_hook

    store = Store(project)
    verified_tree = None
    with holding_run(project, candidate.run, progress) as job, store.in_use():
        for gate_runs in range(_VERIFY_TRIES + 1):
            with changing_checkout(project, progress) as journal:
                merging = _Merging(project, store, candidate, terms, progress)
                if gate_runs == 0:
                    progress.begin(candidate.run, f"the apply of run {candidate.run}")
                if not merging.needs_gate or merging.outcome == verified_tree:
                    applied = merging.write(journal)
                    break
            if gate_runs == _VERIFY_TRIES:
                raise Problem(
                    "the checkout keeps changing while the gate runs", "Nothing was changed; try again when it rests."
                )
            if verified_tree:
                progress.say("the checkout changed while the gate ran, so it runs again")
            merging.require_pass(job)
            verified_tree = merging.outcome
    if applied.commit:
        # Only now, since the hook may itself call a command that needs the run or the checkout.
        run_hook(OwnGit(project.checkout.root), "post-commit", progress)
    return applied


class _Merging:
    """An apply that is worked out against the files as they are at this moment, and approved, but not yet written."""

    def __init__(self, project: Project, store: Store, candidate: Candidate, terms: Terms, progress: Progress) -> None:
        self._project = project
        self._store = store
        self._candidate = candidate
        self._terms = terms
        self._progress = progress
        self._run = run = current_run(project, candidate, commit=terms.commit)
        require_pull_branch(project, run)
        self._applies = applies_here(project, run)
        self._earlier = self._applies[0] if self._applies else None
        self._parts = Parts(project, store, run, candidate)
        self._chosen = self._parts.choose(terms.part)
        self._taken = self._parts.together(self._had, self._chosen)
        if self._taken == self._had and not terms.commit:
            raise Problem(f"that part of run {run.id} is already applied", f"`syncmill apply {run.id}` takes the rest.")

        self._approval = Approval(project, store, run, candidate, allow_risky=terms.allow_risky)
        self._ours = snapshot(store, is_limited=False)
        base = merge_base(project, store, run)
        self._merge = self._merge_into_files(base)
        self._commit = self._plan_commit(base) if terms.commit else None
        self._approval.require_for_checkout(self._ours.commit, self._merge.tree)
        if self._commit:
            self._approval.require_for_commit(self._commit.draft)
        self.outcome = self._commit.tree if self._commit else self._merge.tree
        """The tree that the user gets: the commit's, or that of their files."""
        self._left_out = self._work_it_may_need()
        self.needs_gate = terms.verify or bool(self._left_out)

    @property
    def _had(self) -> Hunks:
        """What earlier applies have put in the files."""
        if self._earlier is None:
            return frozenset()
        return self._earlier.taken.hunks if self._earlier.taken else None

    def _merge_into_files(self, base: str) -> Merge:
        run = self._run
        name = self._candidate.id
        old, new = (self._parts.on(base, hunks) for hunks in (self._had, self._taken))
        merge = merge_trees(self._store, old, self._ours.commit, new, ("yours", name))
        if merge.conflicts and not self._terms.markers:
            name = run.id if run.winner == name and run.state == "pending" else name
            raise Problem(
                f"your edits conflict with this result: {name_some(merge.conflicts)}",
                f'`syncmill continue {name} "Merge with my edits"` has the agent merge them. '
                f"`syncmill apply {name} --markers` writes conflict markers for you to resolve.",
            )
        return merge

    def _plan_commit(self, base: str) -> "Commit":
        from syncmill.runs.commit import Commit

        if self._applies and all(entry.head for entry in self._applies):
            # The earlier parts are committed, perhaps in the form that a hook gave them.
            rest = (self._parts.on(base, self._had), self._parts.on(base, self._taken))
            return Commit(self._store, self._run, self._ours, [rest])
        # Work that the result carries belongs in the commit, unless that has been committed by now.
        bases = dict.fromkeys((self._run.base, base))
        changes = [(start, self._parts.on(start, self._chosen)) for start in bases]
        return Commit(self._store, self._run, self._ours, changes)

    def _work_it_may_need(self) -> list[bytes]:
        """List the uncommitted work that a result passed with, and that its commit lacks. Only the gate can tell."""
        has_passed = self._candidate.verdict == "passed" and gate_of(self._project, self._run)
        return self._commit.left_out() if self._commit and self._chosen is None and has_passed else []

    def require_pass(self, job: Job) -> None:
        from syncmill.runs.verify import require_pass  # the engine is slow to import

        before, tree = self._commit.to_test() if self._commit else (self._ours, self._merge.tree)
        accepted = self._terms.accepted if self._terms.verify else ("no_worse", "edits_tests")
        names = name_some(self._left_out, 5)
        if names:
            self._progress.say(f"The commit goes without your uncommitted work in {names}, so the gate runs on it.")
        merged = self._store.commit(tree, "Merged")
        try:
            require_pass(self._project, self._store, job, self._candidate, before, merged, accepted, self._progress)
        except Problem as problem:
            if not names:
                raise
            raise Problem(
                f"without your uncommitted work in {names}, {problem.cause}",
                f"Commit that work first, or apply without `--commit`. {problem.hint}",
            ) from None

    def write(self, journal: Journal) -> Applied:
        self._mention_missing_parent()
        ours, merged, head = self._ours.commit, self._merge.tree, None
        if self._commit:
            ours, merged, head = self._commit.make(journal, merged, self._message(self._commit), self._progress)
        left = self._parts.left_by(self._taken)
        left_paths = tuple(path for patch in left for path in patch.paths)
        taken = None if self._taken is None else Taken(self._taken, left_paths)
        follows = self._earlier.id if self._earlier else None
        with journal.plan(self._project.checkout.root) as plan:
            stage(plan, self._store, ours, merged)
            journal.carry_out(plan, self._run.id, "apply", self._candidate.id, follows=follows, taken=taken, head=head)
        is_as_planned = not self._commit or self._commit.tree == self.outcome
        if not is_as_planned:
            self._progress.say("Your pre-commit hook changed the result, and the commit has its version.")
        return Applied(
            self._project.run_store.find(self._run.id),
            files=self._commit.files if self._commit else [path_name(path) for path in plan.files],
            conflicts=[path_name(path) for path in self._merge.conflicts],
            is_tested=is_as_planned and (self.needs_gate or was_gated(self._store, self._candidate, self.outcome)),
            left=tuple(patch.name for patch in left),
            commit=head.new if head else None,
        )

    def _message(self, commit: "Commit") -> str:
        return self._terms.message or default_message(
            self._project,
            self._run,
            self._candidate,
            self._approval.screened,
            commit.files,
            is_part=self._chosen is not None,
        )

    def _mention_missing_parent(self) -> None:
        run = self._run
        parent = self._project.run_store.get(run.parent) if run.parent and not run.carries else None
        if parent and not run.request.base_pull and (parent.state != "applied" or is_lost(self._project, parent)):
            self._progress.say(
                f"Run {run.id} was built on run {parent.id}, which you took back; that work is not in it."
            )
