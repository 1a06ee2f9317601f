"""What a review was of, and who took part."""

from msgspec import Struct

from syncmill.model.findings import Review


class ReviewerView(Struct, frozen=True):
    """One agent's part in a review."""

    agent: str
    """Its name."""
    candidate: str | None
    """The id of the candidate that holds all that it wrote."""
    problem: str
    """Why it gave no review that could be read. Empty if it gave one."""
    is_author: bool
    """True if the same agent wrote the change, in another conversation."""


class ReviewView(Struct, frozen=True):
    """What was reviewed, and by whom."""

    subject: str
    """The change, in words."""
    candidate: str | None
    """The id of the candidate that was reviewed, if it was one."""
    pull: int | None
    """The number of the pull request that was reviewed, if it was one."""
    reviewers: tuple[ReviewerView, ...]
    """Empty until the review has ended."""
    complete: bool
    """True if every reviewer gave a review that could be read."""
    tests_candidate: str | None
    """The id of a candidate that holds only the confirmed tests, for `diff`, `exec` and `apply`."""


def review_view(review: Review) -> ReviewView:
    change = review.change
    reviewers = (ReviewerView(each.agent, each.candidate, each.problem, each.is_author) for each in review.reviewers)
    return ReviewView(
        change.title, change.candidate, change.pull, tuple(reviewers), review.is_whole, review.tests_candidate
    )
