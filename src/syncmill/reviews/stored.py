"""Finding the reviews that were made earlier."""

from syncmill.model import Run
from syncmill.state.project import Project


def latest_review_of(project: Project, candidate_id: str) -> Run | None:
    """Return the run of the newest finished review of a candidate. Its `review` has the findings."""
    for run in project.run_store.reviews():
        if run.review and run.review.has_result and run.review.change.candidate == candidate_id:
            return run
    return None
