"""The actions on a run's result: applying it, taking it back, discarding it, and settling after a crash."""

from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec.structs import replace

from syncmill.api.action import Action
from syncmill.api.cluster import call_off
from syncmill.api.progress import LineProgress
from syncmill.engine.progress import Progress
from syncmill.model import Candidate, Run
from syncmill.model.review import HunkChoice, Part
from syncmill.runs.after_apply import needs_after_apply
from syncmill.runs.apply import Applied, Terms, applies_here, require_applicable
from syncmill.runs.commit_message import first_turn
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.own_edits import overlooked_edit
from syncmill.runs.recover import changing_checkout
from syncmill.runs.start_point import branch_change
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import path_name, require_text
from syncmill.views.changes import ApplyView, ChangeView, DependenciesView, RecoveryView, UndoView, change_fields
from syncmill.views.decision import doubts_at_apply
from syncmill.views.left_out import left_out_at_apply, unseen_renames
from syncmill.views.runs import RunSummary, run_summary

if TYPE_CHECKING:
    from syncmill.snapshots.patches import FilePatch

AcceptedVerdict = Literal["no_worse", "edits_tests"]
_MESSAGE_MAX_KIB = 64


def exit_code_after(change: ChangeView) -> int:
    return 1 if change.conflicts else 0


class Apply(Action[ApplyView], frozen=True):
    """Merge a result, or a part of it, into the checkout as it is now, or commit it to a branch."""

    run: str | None = None
    candidate: str | None = None
    verify: bool = False
    accept: tuple[AcceptedVerdict, ...] = ()
    """Verify, and let these verdicts through too."""
    markers: bool = False
    branch: str | None = None
    allow_risky: bool = False
    """Take its risky files too, without asking."""
    paths: tuple[str, ...] = ()
    """Take only these, read as git reads them in the folder where the project was opened."""
    exclude: tuple[str, ...] = ()
    hunks: tuple[HunkChoice, ...] = ()
    """Take only these, and any `paths`. They are numbered as in the result's whole patch."""
    commit: bool = False
    """Also commit it on the checked-out branch, with the user's hooks."""
    message: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> ApplyView:
        self._require_consistent()
        _, candidate = self._find(project)
        return apply_candidate(
            project,
            candidate,
            progress,
            self.verify,
            self.accept,
            markers=self.markers,
            branch=self.branch,
            allow_risky=self.allow_risky,
            part=self._part,
            commit=self.commit,
            message=self.message and self.message.strip() + "\n",
        )

    @property
    def _part(self) -> Part:
        return Part(self.paths, self.exclude, self.hunks)

    def _require_consistent(self) -> None:
        if self.markers and (self.verify or self.accept or self.branch is not None):
            raise Problem("conflict markers go with neither a verification nor a branch", "Ask for only one of them.")
        if self.commit and (self.markers or self.branch is not None):
            raise Problem("a commit here goes with neither conflict markers nor a branch", "Ask for only one of them.")
        if self.message is not None:
            if not self.commit and self.branch is None:
                raise Problem("a message needs a commit", "Add `--commit` or `--branch NAME`.")
            require_text(self.message, "commit message", _MESSAGE_MAX_KIB)

    def _find(self, project: Project) -> tuple[Run, Candidate]:
        run_name, candidate_name = named_candidate(self.run, self.candidate)
        run = find_run(project, run_name)
        is_named = candidate_name is not None
        require_applicable(project, run, named=is_named, commit=self.commit, to_branch=self.branch is not None)
        return run, find_candidate(project, run, candidate_name)

    def on_offer(self, project: Project) -> "tuple[Candidate, list[FilePatch]]":
        """Return the candidate, and the hunks that this would take and that are not applied yet, to choose from."""
        from syncmill.runs.parts import Parts

        self._require_consistent()
        run, candidate = self._find(project)
        parts = Parts(project, Store(project), run, candidate)
        chosen = parts.choose(self._part)
        applies = [] if self.commit else applies_here(project, run)
        had = applies[0].taken.hunks if applies and applies[0].taken else frozenset()
        offered = []
        for patch in parts.patches:
            hunks = [hunk for hunk in patch.hunks if hunk.choice not in had and (not chosen or hunk.choice in chosen)]
            if hunks:
                offered.append(patch._replace(hunks=tuple(hunks)))
        return candidate, offered

    @staticmethod
    def exit_code(result: ApplyView) -> int:
        return exit_code_after(result)


def apply_candidate(
    project: Project,
    candidate: Candidate,
    progress: Progress,
    verify: bool,
    accepted: Collection[str],
    *,
    markers: bool = False,
    branch: str | None = None,
    allow_risky: bool = False,
    part: Part | None = None,
    commit: bool = False,
    message: str | None = None,
) -> ApplyView:
    # Whatever only takes back or retires a run does without these modules.
    from syncmill.runs.apply_to_branch import apply_to_branch
    from syncmill.runs.apply_to_checkout import apply_to_checkout

    terms = Terms(verify or bool(accepted), accepted, markers, allow_risky, part or Part(), commit, message)
    if branch is None:
        applied = apply_to_checkout(project, candidate, progress, terms)
    else:
        applied = apply_to_branch(project, candidate, branch, progress, terms)
    doubts = doubts_at_apply(applied.run, candidate, is_tested=applied.is_tested or bool(applied.left))
    if applied.left and not applied.is_tested:
        doubts.append("This part was not tested on its own. Run your tests, or apply with `--verify`.")
    needs = needs_after_apply(project, applied.run, _as_taken(candidate, applied))
    doubts += left_out_at_apply(project, applied.run, candidate)
    if edit := overlooked_edit(project, applied.run):
        doubts.append(
            f"Your own edits in {edit.id} are not in it. `syncmill diff {candidate.id} {edit.id}` shows them."
        )
    if branch is None:
        doubts += branch_change(project, applied.run)
        doubts += unseen_renames(project, applied.files)
    return ApplyView(
        **change_fields(applied.run, applied.files, applied.conflicts),
        agent=candidate.agent,
        tested=applied.is_tested,
        doubts=(*doubts, *needs.sentences),
        dependencies=DependenciesView(needs.packages, needs.folders, needs.commands) if needs.sentences else None,
        left=applied.left,
        commit=applied.commit,
        updated_branch=applied.is_update,
        task=first_turn(project, applied.run, candidate.id, None)[0].titled_prompt,
    )


def _as_taken(candidate: Candidate, applied: Applied) -> Candidate:
    """Narrow a candidate to the files of the part that was applied, since the rest calls for no install yet."""
    if not applied.left:
        return candidate
    from syncmill.workspaces.dependencies.declarations import is_lock_file  # slow to import

    return replace(
        candidate,
        files=tuple(applied.files),
        new_dependencies=candidate.new_dependencies and any(map(is_lock_file, applied.files)),
    )


class Undo(Action[UndoView], frozen=True):
    """Take an apply back, and keep the user's later edits. With no run named, it is the last apply here."""

    needs_settings: ClassVar[bool] = False
    run: str | None = None
    markers: bool = False

    def perform(self, project: Project, progress: LineProgress) -> UndoView:
        from syncmill.runs.undo import last_applied, undo

        run = find_run(project, self.run) if self.run else last_applied(project)
        undone = undo(project, run.id, progress, markers=self.markers)
        return UndoView(
            **change_fields(undone.run, undone.files, undone.conflicts),
            removed_branch=None if undone.is_update else run.branch,
            removed_commit=undone.commit,
        )

    @staticmethod
    def exit_code(result: UndoView) -> int:
        return exit_code_after(result)


class Discard(Action[RunSummary], frozen=True):
    """Retire a result that is not wanted, and end whatever its run left with workers."""

    run: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> RunSummary:
        from syncmill.runs.prune import discard  # it needs the pool, which is slow to import

        run = discard(project, find_run(project, self.run).id, progress)
        call_off(project, [run.id], progress.say)
        return run_summary(run)


class Recover(Action[RecoveryView], frozen=True):
    """Settle whatever a crash interrupted, or else list or delete the workspaces that were kept after one."""

    needs_settings: ClassVar[bool] = False
    run: str | None = None
    only_list: bool = False
    unwanted: str | None = None
    """The name of a kept workspace to delete."""

    def perform(self, project: Project, progress: LineProgress) -> RecoveryView:
        from syncmill.workspaces.capture.edits import rescued_workspaces  # slow to import

        if self.run:
            project.run_store.find(self.run)
        kept = {path.name: path for path in sorted(rescued_workspaces(Store(project)).glob("*"))}
        report = _Collected()
        if self.unwanted is not None:
            if self.unwanted not in kept:
                raise Problem(f"no workspace {self.unwanted!r} is kept", "`syncmill recover --list` names them.")
            files.remove(kept.pop(self.unwanted))
            report.say(f"Deleted the workspace {self.unwanted}.")
        elif not self.only_list:
            with changing_checkout(project, report):
                for run in recover_dead_runs(project):
                    report.say(f"Run {run.id} was interrupted; its edits are kept. See `syncmill runs show {run.id}`.")
        return RecoveryView(tuple(report.lines), {name: path_name(path) for name, path in kept.items()})


class _Collected(Progress):
    """Keeps what it is told, for a result."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, text: str) -> None:
        self.lines.append(text)
