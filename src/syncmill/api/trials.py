"""The actions that open a candidate's files for the user, list the open directories, and release them."""

from msgspec.structs import asdict

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.model import Candidate
from syncmill.runs.find import find_candidate, find_named
from syncmill.runs.own_edits import collect_edits
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import path_name
from syncmill.views.trials import ReleasedView, TrialView, trial_view
from syncmill.workspaces.trials import Trials


def candidate_to_try(project: Project, name: str | None) -> Candidate:
    """Find a candidate, or a run's result, once the user's edits to that run are saved."""
    run, candidate_name = find_named(project, name)
    return find_candidate(project, run, candidate_name)


class OpenCandidate(Action[TrialView], frozen=True):
    """Give a candidate's files a directory that stays until it is released, with their dependencies ready."""

    name: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> TrialView:
        from syncmill.runs.trying import trial_for  # slow to import

        return trial_view(trial_for(project, candidate_to_try(project, self.name), progress, keep=True))


class ListTrials(Action[list[TrialView]], frozen=True):
    """List the directories that are open, newest first, and save the edits in them."""

    def perform(self, project: Project, progress: LineProgress) -> list[TrialView]:
        collect_edits(project)
        return [trial_view(trial) for trial in Trials(project).all()]


class ReleaseTrials(Action[list[ReleasedView]], frozen=True):
    """Remove the directories of a candidate, of a run, or `every` one. Their edits are saved first."""

    name: str | None = None
    every: bool = False

    def perform(self, project: Project, progress: LineProgress) -> list[ReleasedView]:
        from syncmill.runs.trying import release  # slow to import

        chosen = Trials(project).all()
        if not self.every:
            run, candidate_name = find_named(project, self.name)
            chosen = Trials(project).all(run.id)
            name = f"run {run.id}"
            if candidate_name:
                name = find_candidate(project, run, candidate_name).id
                chosen = [trial for trial in chosen if name in (trial.opened, trial.holds)]
            if not chosen:
                raise Problem(f"{name} has no open directory", "`syncmill open --list` shows those that are open.")
        released = []
        for trial in chosen:
            if trial.session:
                progress.say(f"{trial.directory} stays until `syncmill session close {trial.session}`.")
                continue
            ended, rescued = release(project, trial)
            released.append(ReleasedView(**asdict(trial_view(ended)), rescued=path_name(rescued) if rescued else None))
        return released
