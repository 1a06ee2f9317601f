"""The actions on a run's result: applying it, taking it back, discarding it, and settling after a crash."""

from collections.abc import Collection
from typing import ClassVar, Literal

from syncmill.api.action import Action
from syncmill.api.cluster import call_off
from syncmill.api.progress import LineProgress
from syncmill.engine.progress import Progress
from syncmill.model import Candidate
from syncmill.runs.after_apply import needs_after_apply
from syncmill.runs.apply import apply, apply_to_branch, require_applicable
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.find import find_candidate, find_run, named_candidate
from syncmill.runs.recover import changing_checkout
from syncmill.runs.start_point import branch_change
from syncmill.runs.undo import last_applied, undo
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import path_name
from syncmill.views.changes import ApplyView, ChangeView, DependenciesView, RecoveryView, UndoView, change_fields
from syncmill.views.decision import doubts_at_apply
from syncmill.views.left_out import left_out_at_apply, unseen_renames
from syncmill.views.runs import RunSummary, run_summary

AcceptedVerdict = Literal["no_worse", "edits_tests"]


def exit_code_after(change: ChangeView) -> int:
    return 1 if change.conflicts else 0


class Apply(Action[ApplyView], frozen=True):
    """Merge a result into the checkout as it is now, or commit it to a new branch."""

    run: str | None = None
    candidate: str | None = None
    verify: bool = False
    accept: tuple[AcceptedVerdict, ...] = ()
    """Verify, and let these verdicts through too."""
    markers: bool = False
    branch: str | None = None
    allow_risky: bool = False
    """Take its risky files too, without asking."""

    def perform(self, project: Project, progress: LineProgress) -> ApplyView:
        if self.markers and (self.verify or self.accept or self.branch is not None):
            raise Problem("conflict markers go with neither a verification nor a branch", "Ask for only one of them.")
        run_name, candidate_name = named_candidate(self.run, self.candidate)
        run = find_run(project, run_name)
        require_applicable(project, run, named=candidate_name is not None)
        candidate = find_candidate(project, run, candidate_name)
        return apply_candidate(
            project,
            candidate,
            progress,
            self.verify,
            self.accept,
            markers=self.markers,
            branch=self.branch,
            allow_risky=self.allow_risky,
        )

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
) -> ApplyView:
    verify = verify or bool(accepted)
    if branch is None:
        applied = apply(
            project, candidate, progress, verify=verify, accepted=accepted, markers=markers, allow_risky=allow_risky
        )
    else:
        applied = apply_to_branch(
            project, candidate, branch, progress, verify=verify, accepted=accepted, allow_risky=allow_risky
        )
    doubts = doubts_at_apply(applied.run, candidate, is_tested=applied.is_tested)
    needs = needs_after_apply(project, applied.run, candidate)
    doubts += left_out_at_apply(project, applied.run, candidate)
    if branch is None:
        doubts += branch_change(project, applied.run)
        doubts += unseen_renames(project, applied.files)
    return ApplyView(
        **change_fields(applied.run, applied.files, applied.conflicts),
        agent=candidate.agent,
        tested=applied.is_tested,
        doubts=(*doubts, *needs.sentences),
        dependencies=DependenciesView(needs.packages, needs.folders, needs.commands) if needs.sentences else None,
    )


class Undo(Action[UndoView], frozen=True):
    """Take an apply back, and keep the user's later edits. With no run named, it is the last apply here."""

    needs_settings: ClassVar[bool] = False
    run: str | None = None
    markers: bool = False

    def perform(self, project: Project, progress: LineProgress) -> UndoView:
        run = find_run(project, self.run) if self.run else last_applied(project)
        undone = undo(project, run.id, progress, markers=self.markers)
        return UndoView(**change_fields(undone.run, undone.files, undone.conflicts), removed_branch=run.branch)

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
