"""The action that reviews a change."""

from msgspec.structs import replace

from syncmill.api.action import Misuse
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.model import Run, RunRequest
from syncmill.model.findings import Change
from syncmill.runs.find import find_candidate, find_named
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem


class ReviewChange(RunAction, frozen=True):
    """Have agents review a run's candidate, the work since the request's `base`, or else the uncommitted work.

    The request's prompt, which may be empty, says what to look at most. The id of a review gives that review again.
    """

    request: RunRequest
    run: str | None = None

    def __post_init__(self) -> None:
        if self.run is not None and self.request.base is not None:
            raise Misuse("Review a run or the changes since --base, not both.")

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.reviews.review import review

        run, candidate = find_named(project, self.run) if self.run is not None else (None, None)
        if run and run.kind.is_review:
            if run.state == "running":
                raise Problem(f"review {run.id} is still running", f"`syncmill wait {run.id}` prints its findings.")
            return run
        request = replace(self.request, folder=project.subfolder)
        if run:
            request = replace(request, gate=request.gate or run.request.gate)
        store = Store(project)
        store.tell = progress.say
        with store.in_use():
            change = self._change(project, store, run, candidate)
            return review(project, change, request, open_cluster(project, request.remote), progress)

    def _change(self, project: Project, store: Store, run: Run | None, candidate: str | None) -> Change:
        from syncmill.reviews import changes

        if run:
            return changes.candidate_change(project, run, find_candidate(project, run, candidate))
        if self.request.base is not None:
            return changes.branch_change(project, store, self.request.base)
        return changes.uncommitted_change(project, store)
