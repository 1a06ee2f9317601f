"""Finding the reviews that were made earlier."""

from syncmill.model import Run, run_of
from syncmill.model.votes import Vote
from syncmill.state.project import Project


def latest_review_of(project: Project, candidate_id: str) -> Run | None:
    """Return the run of the newest finished review of a candidate. Its `review` has the findings."""
    for run in project.run_store.reviews():
        if run.review and run.review.has_result and run.review.change.candidate == candidate_id:
            return run
    return None


def confirmed_so_far(project: Project, candidate_id: str | None) -> list[Vote]:
    """List the confirmed findings that bear on a candidate, oldest first.

    They are those of its own reviews, those of a rival whose tests it fails, and all that it was made to fix.
    """
    subject = project.run_store.get(run_of(candidate_id)) if candidate_id else None
    if subject is None:
        return []
    votes = [vote for vote in subject.votes if subject.strategy == "fix" or candidate_id in vote.failures]
    voted = {vote.review for vote in votes}
    for run in reversed(project.run_store.reviews()):
        if run.review and run.review.change.candidate == candidate_id and run.id not in voted:
            votes += [Vote(run.id, finding) for finding in run.review.confirmed]
    return votes
