"""What reviews have said of a run's candidates, as the run shows it."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import asdict

from syncmill.model import Run, RunState, run_of
from syncmill.model.findings import Finding
from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.views.spending import spending_fields

Mark = Literal["confirmed", "fixed", "avoided", "refuted", "opinion"]

_ORIGINS = {
    "regression": "it passes before the change",
    "old_fault": "it fails before the change too",
    "new_code": "it tests new code",
}


class RunFinding(Finding, frozen=True, kw_only=True):
    """A finding, with how a run's candidates do on its test."""

    review: str
    """The id of the review that made it."""
    candidate: str | None
    """The candidate that was reviewed, if it was one."""
    mark: Mark
    """Its `standing`, unless the run's result passes its test: a fix has `fixed` it, and a rival has `avoided` it."""
    passed_by: tuple[str, ...] = ()
    """The run's candidates that pass its test."""
    failures: dict[str, str] = field(default_factory=dict)
    """What its test says of each candidate that does not."""

    @property
    def evidence(self) -> str:
        """Who found it and what its test showed, in a line."""
        found_by = f"found by {', '.join((self.agent, *self.also_by))}"
        if self.candidate:
            found_by += f" in {self.candidate}"
        if not self.confirmed:
            return "; ".join(filter(None, (found_by, self.why_not)))
        fails = "fails on it" if self.mark == "confirmed" else "failed in that review"
        return "; ".join(filter(None, (found_by, f"{self.test} {fails}", _ORIGINS.get(self.origin))))

    @property
    def tally(self) -> str:
        """Which candidates pass its test and which fail it, where one was tried besides the one reviewed."""
        if not (set(self.passed_by) | set(self.failures)) - {self.candidate}:
            return ""
        sides = {"passed by": self.passed_by, "failed by": self.failures}
        return "; ".join(f"{side} {', '.join(names)}" for side, names in sides.items() if names)


class ReviewSummary(Struct, frozen=True):
    """A review of one of a run's candidates."""

    id: str
    """The id of the review's own run."""
    state: RunState
    """Where that run stands. It is `no_changes` once the review has ended."""
    candidate: str | None
    """The candidate that it reviews, if it reviews one."""
    reviewers: tuple[str, ...]
    """The agents that were asked."""
    problems: tuple[str, ...]
    """Which reviewers gave no review that can be read, and why."""
    confirmed: int
    """How many of its findings are confirmed."""
    unconfirmed: int
    """How many are not."""
    calls: int
    """How many calls it made. They are not among those of the run."""
    cost_usd: float | None
    """Its cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate."""

    @property
    def in_words(self) -> str:
        subject = f" of {self.candidate}" if self.candidate else ""
        return f"Review {self.id}{subject} by {', '.join(self.reviewers)}: {self._outcome}"

    @property
    def _outcome(self) -> str:
        if self.state == "running":
            return "still running"
        if self.confirmed or self.unconfirmed:
            found = f"{self.confirmed} of {count(self.confirmed + self.unconfirmed, 'finding')} confirmed"
            return "; ".join((found, *self.problems))
        return "; ".join(self.problems) or ("no findings" if self.state == "no_changes" else self.state)


def reviews_of(project: Project, run: Run) -> list[Run]:
    """List the run itself if it is a review, or else the reviews of its candidates, oldest first.

    A later review takes an earlier one's place, unless that one has confirmed something.
    """
    if run.review:
        return [run]
    latest: dict[str, Run] = {}
    listed = []
    for other in reversed(project.run_store.reviews()):
        candidate = other.review.change.candidate if other.review else None
        if candidate is None or run_of(candidate) != run.id:
            continue
        # One that came to nothing must not hide what an earlier one found.
        if candidate not in latest or other.state == "running" or (other.review and other.review.has_result):
            latest[candidate] = other
            listed.append(other)
    last = {review.id for review in latest.values()}
    return [other for other in listed if other.id in last or (other.review and other.review.confirmed)]


def review_summary(project: Project, run: Run) -> ReviewSummary:
    assert run.review
    calls = project.run_store.calls(run.id)
    spent = spending_fields(calls)
    confirmed = len(run.review.confirmed)
    return ReviewSummary(
        id=run.id,
        state=run.state,
        candidate=run.review.change.candidate,
        reviewers=run.agents,
        problems=tuple(f"{one.agent}: {one.problem}" for one in run.review.reviewers if one.problem),
        confirmed=confirmed,
        unconfirmed=len(run.review.findings) - confirmed,
        calls=len(calls),
        cost_usd=spent["cost_usd"],
        known_cost_usd=spent["known_cost_usd"],
        cost_estimated=spent["cost_estimated"],
    )


def run_findings(run: Run, reviews: list[Run]) -> tuple[RunFinding, ...]:
    """List the findings that bear on a run. Those that its result is shown to have come first."""
    subjects = {review.id: review.review.change.candidate for review in reviews if review.review}
    found = []
    for vote in run.votes:
        mark: Mark = "confirmed"
        if (run.applied or run.winner) in vote.passed_by:
            mark = "fixed" if run.strategy == "fix" else "avoided"
        found.append(
            RunFinding(
                **asdict(vote.finding),
                review=vote.review,
                candidate=subjects.get(vote.review),
                mark=mark,
                passed_by=tuple(name for name in vote.passed_by if run_of(name) == run.id),
                failures={name: why for name, why in vote.failures.items() if run_of(name) == run.id},
            )
        )
    voted = {vote.review for vote in run.votes}
    for review in reviews:
        subject = subjects.get(review.id)
        earlier = {(other.candidate, other.source) for other in found if other.confirmed}
        for finding in review.review.findings if review.review else ():
            if not (finding.confirmed and (review.id in voted or (subject, finding.source) in earlier)):
                found.append(RunFinding(**asdict(finding), review=review.id, candidate=subject, mark=finding.standing))
    return tuple(sorted(found, key=lambda finding: (finding.mark != "confirmed", not finding.confirmed)))
