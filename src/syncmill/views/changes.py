"""What became of a run's result: applied, taken back, gated again, or stopped on the way."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from syncmill.model import Run
from syncmill.views.runs import RunSummary, RunView, run_summary


class ChangeView(RunSummary, frozen=True):
    """A run, with the files that an apply or an undo of it has changed."""

    applied: str | None
    """The candidate that is now in the checkout, or on `branch`."""
    branch: str | None
    """The branch that holds it, if it was applied to one."""
    files: tuple[str, ...]
    """The files that were changed."""
    conflicts: tuple[str, ...]
    """The files that have conflicts for you to resolve."""


class DependenciesView(Struct, frozen=True):
    """What your checkout needs after an apply, besides the files."""

    packages: tuple[str, ...]
    """The packages whose declaration the result changes, as far as its manifests can be read."""
    regenerate: tuple[str, ...]
    """The generated folders whose source it changes."""
    commands: tuple[str, ...]
    """What to run for that in the checkout's root, as far as it is known."""


class ApplyView(ChangeView, frozen=True):
    """An applied run."""

    agent: str
    """The agent whose work was applied."""
    tested: bool
    """Whether the gate has run on exactly the files that came of it."""
    doubts: tuple[str, ...]
    """Whatever speaks against the result, a sentence each."""
    dependencies: DependenciesView | None = None
    """What to install or regenerate. Null if there is nothing."""
    left: tuple[str, ...] = ()
    """The files with changes that are not applied, if only a part was taken."""
    commit: str | None = None
    """The commit that was made, with `--commit` or `--branch`."""
    updated_branch: bool = False
    """Whether that commit went on top of a branch that was there already."""
    task: str = ""
    """What the work began with. For a follow-up, that is the prompt of the run that it continues."""


class UndoView(ChangeView, frozen=True):
    """A run that was taken back."""

    removed_branch: str | None
    """The branch that was removed, if it had been applied to one."""
    removed_commit: str | None = None
    """The commit that was taken off a branch which stays."""


class GateView(Struct, frozen=True):
    """A run whose gate has run again."""

    run: RunView
    """The run, with its new verdicts."""
    gated: tuple[str, ...]
    """The candidates that were asked about."""


class StoppedJob(Struct, frozen=True):
    """A job that was stopped."""

    id: str
    """Its id, which for a run's job is the run's."""
    state: str
    """The state of its run, or `stopped` if it had none."""
    subject: str
    """What it was working on."""


class RecoveryView(Struct, frozen=True):
    """What was put in order after a crash."""

    settled: tuple[str, ...]
    """A sentence for each run, apply or undo that had been interrupted."""
    kept: dict[str, str]
    """The workspaces whose files git could not save, each with the folder that holds them."""


class ClosedSession(Struct, frozen=True):
    """An isolated session that was asked to close."""

    id: str
    """Its id."""
    state: str
    """`closed`, or `open` if saving its edits was interrupted."""
    checkpoint: RunView | None
    """The run that holds its last edits, if it had any."""
    rescued: str | None
    """The folder that holds what no checkpoint does, such as ignored files."""


class EventView(Struct, frozen=True):
    """Something that happened in a run."""

    position: int
    """Later events have higher positions."""
    time: str
    """When it happened, in ISO 8601."""
    kind: str
    """What happened, such as `call.completed`, `candidate.passed` or `run.pending`."""
    subject: str
    """The run, the candidate or the step that it happened to."""


def change_fields(run: Run, files: list[str], conflicts: list[str]) -> dict[str, Any]:
    """Return the fields that an apply's view and an undo's have in common."""
    change = ChangeView(
        **asdict(run_summary(run)),
        applied=run.applied,
        branch=run.branch,
        files=tuple(files),
        conflicts=tuple(conflicts),
    )
    return asdict(change)
