"""A review as a person reads it: the confirmed findings with their proof, and then the rest."""

import textwrap
from collections.abc import Sequence

from syncmill.cli.output import say
from syncmill.model.findings import Finding
from syncmill.views.figures import cost, duration
from syncmill.views.findings import ReviewView
from syncmill.views.runs import RunView

_SOURCE_LINES = 40
_OUTPUT_LINES = 12
_ERROR_LINES = 3
_ORIGINS = {
    "regression": "A regression: its test passes on the base.",
    "old_fault": "An old fault: its test fails on the base too.",
    "new_code": "In new code: its test needs what the base lacks.",
    "unknown": "Its test gave no result on the base.",
}
_COLORS = {"confirmed": "red", "opinion": "yellow", "refuted": "green"}


def print_review(run: RunView, review: ReviewView, *, whole: bool = False) -> None:
    """Print a review's findings and the next step. `whole` cuts no test and no output short."""
    spent = f"{duration(run.seconds)}, {cost(run)}" if run.known_cost_usd else duration(run.seconds)
    say(f"Review {run.id} of {review.subject}, by {', '.join(dict.fromkeys(run.agents))} ({spent})", bold=True)
    say()
    _print_findings(run.findings, whole=whole)
    for reviewer in review.reviewers:
        if reviewer.problem:
            say(f"{reviewer.agent} gave no review: {reviewer.problem}", fg="red")
    for notice in run.notices:
        say(f"Note: {notice}", fg="yellow")
    if review.reviewers:
        say(run.reason, bold=True)
    else:
        state = "is still running" if run.state == "running" else f"did not finish: {run.reason or run.state}"
        say(f"The review {state}", bold=True)
    if review.tests_candidate:
        say("A test can be wrong about what is wanted, so read it before you act on it.")
        apply = f"syncmill apply {review.tests_candidate} adds the tests to your files"
        on_the_forge = f"syncmill review {run.id} --post posts what pull request {review.pull} lacks"
        say(f"Next: {on_the_forge}" if review.pull else f"Next: syncmill review {run.id} --fix, or {apply}", bold=True)
    elif not review.complete:
        say(f"Next: syncmill logs {run.id}", bold=True)


def _print_findings(findings: Sequence[Finding], *, whole: bool) -> None:
    for number, finding in enumerate(findings, 1):
        reviewers = ", ".join([finding.agent, *finding.also_by])
        headline = f"{number}. {finding.standing}  {finding.place}  ({reviewers})"
        say(headline, fg=_COLORS[finding.standing], bold=finding.confirmed)
        say(f"   {finding.summary}")
        for wording in finding.also_said:
            say(f"   Also: {wording}")
        evidence = _ORIGINS[finding.origin] if finding.confirmed else f"Not confirmed: {finding.why_not}."
        say(f"   {evidence}", dim=not finding.confirmed)
        if finding.source and (finding.confirmed or whole):
            say(f"   {finding.test}:")
            _print_block(finding.source, None if whole else _SOURCE_LINES)
        if finding.confirmed:
            say("   It fails with:")
        if finding.output:
            _print_block(finding.output, None if whole else _OUTPUT_LINES if finding.confirmed else _ERROR_LINES)
        say()


def _print_block(text: str, most: int | None) -> None:
    lines = text.splitlines()
    say(textwrap.indent("\n".join(lines[:most]), "     "))
    if most is not None and len(lines) > most:
        say(f"     ({len(lines) - most} more in `syncmill runs show`)", dim=True)
