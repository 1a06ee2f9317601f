"""Trials: the directories in which you try candidates."""

from msgspec import Struct

from syncmill.workspaces.trials import Trial


class TrialView(Struct, frozen=True):
    """A directory with a candidate's files and their dependencies."""

    run: str
    """The run's id."""
    candidate: str
    """The candidate that it was opened for."""
    edits: str | None
    """The candidate that holds your edits there, if you have made any."""
    path: str
    """The directory."""
    kept: bool
    """True if it stays until you release it. False if only `exec` has used it."""
    session: str | None
    """The session that works there, if any."""


class TriedView(TrialView, frozen=True):
    """A directory after a command, a shell or an editor has run in it."""

    exit_code: int
    """That program's exit code."""


class ReleasedView(TrialView, frozen=True):
    """A directory that has been removed."""

    rescued: str | None
    """The folder with what it held that is in no candidate, such as files that git ignores."""


def trial_view(trial: Trial) -> TrialView:
    return TrialView(
        run=trial.run,
        candidate=trial.opened,
        edits=trial.holds if trial.holds != trial.opened else None,
        path=trial.directory,
        kept=trial.is_kept,
        session=trial.session,
    )
