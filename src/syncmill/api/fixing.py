"""The action that reviews a change and fixes what the review confirms."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from syncmill.agents.choice import Choice, agent_name, read_choice, write_choice
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.reviews import ReviewChange
from syncmill.model import Run, RunRequest
from syncmill.runs.find import find_named
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem

DEFAULT_ROUNDS = 2
MOST_ROUNDS = 10


class FixFindings(ReviewChange, frozen=True):
    """Review a change, unless that is done, and fix the confirmed findings. With none, the result is the review."""

    rounds: Annotated[int, Meta(ge=1, le=MOST_ROUNDS)] = DEFAULT_ROUNDS
    fixer: str | None = None
    """The agent that fixes them, in place of a candidate's own or of the lineup."""

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.reviews.fixing import fix, has_work

        request = self._request_for_the_fix(project)
        review = self._earlier_review(project)
        is_paid_now = review is None
        if review is None:
            review = super().play(project, progress)
        else:
            progress.say(f"Review {review.id} has looked at this change already.")
        if not has_work(project, review):
            return review
        request = replace(request, gate=request.gate or review.request.gate)
        cluster = open_cluster(project, request.remote)
        return fix(project, review, request, self.rounds, cluster, progress, is_review_paid_now=is_paid_now)

    def _request_for_the_fix(self, project: Project) -> RunRequest:
        """Keep the limits. The agents that were named review each fix, on the model that was chosen for them."""
        from syncmill.runs.plan import resolve

        fixers = (self.fixer,) if self.fixer else ()
        if fixers:  # a wrong name must be refused before any reviewer is paid
            resolve(project, RunRequest("Fix", agents=fixers, wait=self.request.wait))
        asked = self.request
        choice = Choice(asked.model, asked.effort)
        reviewers = tuple(write_choice(agent_name(text), read_choice(text).over(choice)) for text in asked.agents)
        return replace(
            asked, agents=fixers, reviewers=reviewers, model=None, effort=None, base=None, folder=project.subfolder
        )

    def _earlier_review(self, project: Project) -> Run | None:
        """Find the review whose findings the user has seen, and refuse a change that cannot be fixed."""
        from syncmill.reviews.fixing import require_fixable, review_with_work

        run, candidate = find_named(project, self.run) if self.run is not None else (None, None)
        if run and run.review:
            require_fixable(project, run.review.change)
            if run.state == "running":
                return None
            if not run.review.has_result:
                raise Problem(
                    f"review {run.id} ended without a result, so nothing is known to fix",
                    "Review the change again, with `--fix`.",
                )
            return run
        store = Store(project)
        with store.in_use():
            change = self._change(project, store, run, candidate)
            require_fixable(project, change)
            asks_for_more = self.request.agents or self.request.prompt or self.request.gate or self.request.team
            return None if asks_for_more else review_with_work(project, store, change)
