"""What reviews have found, as a run's details and its diffs show it."""

from syncmill.tui.text import Lines, joined, line, paragraphs, word
from syncmill.views.reviewed import RunFinding
from syncmill.views.runs import RunView

_SOURCE_LINES = 30
_OUTPUT_LINES = 10


def findings(run: RunView) -> Lines:
    """Show each finding, and for a fault that is still there, its test and how that fails."""
    if not (run.reviews or run.findings):
        return []
    lines = [line()]
    if not run.review:
        for review in run.reviews:
            lines += paragraphs(review.in_words, "bold")
    for finding in run.findings:
        lines += _claim(finding)
        for text in filter(None, (finding.evidence, finding.tally)):
            lines += paragraphs(f"  {text}", "dim")
        if finding.mark == "confirmed":
            lines += _block(f"{finding.test}:", finding.source, _SOURCE_LINES, finding.review)
            lines += _block("It fails with:", finding.output, _OUTPUT_LINES, finding.review)
    return lines


def verdict_of_reviews(run: RunView, candidate: str) -> Lines:
    """Say what is known against one candidate, above its diff."""
    faults = run.faults_of(candidate)
    lines = [text for finding in faults for text in paragraphs(f"✗ {finding.place}: {finding.summary}", "red", most=3)]
    for review in run.reviews:
        if review.candidate == candidate and not faults:
            lines += paragraphs(review.in_words, "dim")
    return [*lines, line()] if lines else []


def _claim(finding: RunFinding) -> Lines:
    return [joined(word(finding.mark), line(finding.place, "bold")), *paragraphs(f"  {finding.summary}", most=6)]


def _block(title: str, text: str, most: int, review: str) -> Lines:
    if not text:
        return []
    quoted = "\n".join(f"  │ {each}" for each in text.splitlines())
    return [line(title, "dim"), *paragraphs(quoted, most=most, rest=f"`syncmill runs show {review}`")]
