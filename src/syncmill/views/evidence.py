"""What a winner was chosen on: the rivals' tests, the scores and the judge."""

from msgspec import Struct

from syncmill.model import (
    Disagreement,
    Evidence,
    Judgement,
    Score,
    Suite,
)


class SuiteView(Struct, frozen=True):
    """One candidate's new tests: a row of the test matrix."""

    author: str
    """The candidate that wrote them."""
    files: tuple[str, ...]
    """The test files."""
    counted: bool
    """True if they get a vote. Only tests that fail on the base tell a fix from no fix."""
    passed_by: tuple[str, ...]
    """The contenders that pass them."""
    shares: dict[str, float]
    """For each contender, the share of the counted tests that it passes."""
    why_not_counted: str
    """Why they get no vote. It means nothing if they are counted."""


class ScoreView(Struct, frozen=True):
    """A contender's points, by where they come from."""

    fixed: float
    """For your tests that it fixes."""
    suites: float
    """For the candidates' new tests that it passes."""
    agreement: float
    """For how like the other contenders' its patch is."""
    record: float
    """For its agent's record in this project."""
    tidiness: float
    """Zero or less: scratch files and changes to your tests count against it."""
    total: float
    """The sum."""


class DisagreementView(Struct, frozen=True):
    """A test on which candidates that all pass the gate behave differently."""

    test: str
    """The test's name."""
    author: str
    """The candidate that wrote it."""
    source: str
    """The test's code, if it was found."""
    passed_by: tuple[str, ...]
    """The candidates that pass it."""
    failures: dict[str, str]
    """What it says of each candidate that fails it."""


class EvidenceView(Struct, frozen=True):
    """What was measured to choose between the candidates."""

    contenders: tuple[str, ...]
    """The candidates that were compared."""
    suites: tuple[SuiteView, ...]
    """Their new tests, each run on every contender."""
    votes: dict[str, int]
    """For each contender, how many of the suites it passes."""
    scores: dict[str, ScoreView]
    """Each contender's points."""
    disagreement: DisagreementView | None
    """A test that splits the contenders, if there is one."""


class JudgementView(Struct, frozen=True):
    """What the agent that judged the finalists said."""

    agent: str
    """The judge."""
    labels: dict[str, str]
    """For each label that the judge saw, the candidate behind it."""
    winner: str | None
    """The candidate that it chose, if it chose one."""
    reasons: str
    """Its explanation."""


def evidence_view(evidence: Evidence) -> EvidenceView:
    return EvidenceView(
        contenders=evidence.contenders,
        suites=tuple(_suite(suite) for suite in evidence.suites),
        votes={name: evidence.votes(name) for name in evidence.contenders},
        scores={name: _score(score) for name, score in evidence.scores.items()},
        disagreement=_disagreement(evidence.disagreement) if evidence.disagreement else None,
    )


def _suite(suite: Suite) -> SuiteView:
    return SuiteView(
        author=suite.author,
        files=suite.files,
        counted=suite.counted,
        passed_by=suite.passed_by,
        shares=suite.shares,
        why_not_counted=suite.why_not_counted,
    )


def _score(score: Score) -> ScoreView:
    return ScoreView(
        fixed=score.fixed,
        suites=score.suites,
        agreement=score.agreement,
        record=score.record,
        tidiness=score.tidiness,
        total=score.total,
    )


def _disagreement(disagreement: Disagreement) -> DisagreementView:
    return DisagreementView(
        test=disagreement.test,
        author=disagreement.author,
        source=disagreement.source,
        passed_by=disagreement.passed_by,
        failures=disagreement.failures,
    )


def judgement_view(judgement: Judgement) -> JudgementView:
    return JudgementView(
        agent=judgement.agent,
        labels=dict(judgement.labels),
        winner=judgement.winner,
        reasons=judgement.reasons,
    )
