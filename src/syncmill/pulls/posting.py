"""Posting a review's findings on the lines of its pull request."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.engine.briefing import shortened
from syncmill.forges.common import with_comments_appended
from syncmill.forges.forge import Forge
from syncmill.forges.records import LineComment
from syncmill.model import Run
from syncmill.model.findings import Finding, Origin
from syncmill.pulls.inert import code, inert_markdown, quoted
from syncmill.pulls.posting_marks import MARK_START, REVIEW_MARK, Mark, mark_for, marks_in
from syncmill.runs.screen import Screen
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count

_SUMMARY_CHARACTERS = 1500
_CODE_CHARACTERS = 2500
_POSTED_CHARACTERS = 55_000
"""All the comments may have to join the summary, and GitHub takes 65,536 characters for that."""
_ORIGINS: dict[Origin, str] = {
    "regression": " It passes without this change.",
    "old_fault": " It fails without this change too, so the fault is older.",
    "new_code": " It needs code that this change adds.",
    "unknown": "",
}


def post_findings(project: Project, forge: Forge, run: Run) -> str:
    """Post the findings that a pull request does not have yet, and say what was done. Refuted ones are left out."""
    review = run.review
    assert review and review.change.pull is not None
    if all(reviewer.problem for reviewer in review.reviewers):
        return "Nothing was posted, since there is no review."
    pull = forge.pull_request(review.change.pull)
    if pull.state != "open":
        raise Problem(f"pull request {pull.number} is {pull.state}", "Nothing was posted.")
    user = forge.user()
    # Anyone could copy a mark, to keep a finding from being posted.
    earlier = [comment.body for comment in forge.review_comments(pull) if comment.author == user]
    known = [mark for body in earlier for mark in marks_in(body)]

    head = review.change.head or pull.head_commit
    writer = _Writer(project, run, shows_output=not review.change.is_strangers)
    standing = [finding for finding in review.findings if finding.standing != "refuted"]
    new = [finding for finding in standing if not any(map(writer.mark(finding).repeats, known))]
    if not new and any(REVIEW_MARK in body for body in earlier):
        return f"Nothing new was posted, since {pull.url} has this review already."

    posted: list[Finding] = []
    on_lines: list[LineComment] = []
    elsewhere: list[str] = []
    room = _POSTED_CHARACTERS
    for finding in new:
        body = writer.comment(finding)
        room -= len(body) + len(writer.mark(finding).text("listed"))
        if room < 0:
            break
        posted.append(finding)
        if writer.line_text(finding) is None:
            elsewhere.append(f"{code(writer.screen(finding.place))}:\n\n{body}")
        else:
            on_lines.append(LineComment(finding.file, finding.line, body))

    reviewers = ", ".join(dict.fromkeys(reviewer.agent for reviewer in review.reviewers))
    opening = inert_markdown(f"Reviewed at {head:.12} by {reviewers} with syncmill. {review.in_words}")
    remarks = _remarks(len(review.findings) - len(standing), len(standing) - len(new))
    summary = "\n\n---\n\n".join([_with_marks(f"{opening}{remarks}", [*map(writer.mark, posted)]), *elsewhere])
    if pull.head_commit != head:  # its lines may have moved since
        summary, on_lines = with_comments_appended(summary, on_lines), []
    forge.post_review(replace(pull, head_commit=head), summary, on_lines)
    done = f"Posted {count(len(posted), 'finding')} to {pull.url}"
    if len(posted) < len(new):
        done += f"; `syncmill review {run.id} --post` posts the other {len(new) - len(posted)}"
    return done


def _remarks(refuted: int, repeated: int) -> str:
    remarks = " A finding whose test passed is refuted, and is not shown." if refuted else ""
    if repeated:
        remarks += f" An earlier review here has {count(repeated, 'finding')} of these."
    return remarks


def _with_marks(text: str, marks: Sequence[Mark]) -> str:
    """Mark a summary with all that is posted, since the forge does not list a comment once it is resolved."""
    return "\n".join([text, "", REVIEW_MARK, *(mark.text("listed") for mark in marks)])


class _Writer:
    """Writes one review's findings for other people to read."""

    def __init__(self, project: Project, run: Run, *, shows_output: bool) -> None:
        self.screen = Screen(project, {run.checkout, *map(str, project.checkouts)}, is_remote=run.is_remote)
        self._trees = Trees(Store(project))
        self._commit = run.base
        self._shows_output = shows_output
        """False for a stranger's code, which could print whatever it can read here."""

    def line_text(self, finding: Finding) -> str | None:
        """Return the line that a finding is about, if there is such a line."""
        text = self._trees.text(self._trees.files(self._commit).get(finding.file))
        lines = text.removesuffix("\n").split("\n") if text else []
        return lines[finding.line - 1] if 0 < finding.line <= len(lines) else None

    def mark(self, finding: Finding) -> Mark:
        summary = self.screen.summary(finding.summary)
        return mark_for(finding.file, self.line_text(finding) or "", summary, is_confirmed=finding.confirmed)

    def comment(self, finding: Finding) -> str:
        summary = quoted(shortened(self.screen.summary(finding.summary), _SUMMARY_CHARACTERS))
        finders = inert_markdown(", ".join(dict.fromkeys([finding.agent, *finding.also_by])))
        if not finding.confirmed:
            parts = [f"**Opinion** of {finders}, which no test confirms:", summary]
        else:
            parts = [
                f"**Confirmed** by a failing test, from {finders}:",
                summary,
                f"The test is {code(self.screen(finding.test or ''))}.{_ORIGINS[finding.origin]}",
                self._block(finding.source),
                self._block(finding.output) if self._shows_output else "",
            ]
        return "\n\n".join([*filter(None, parts), self.mark(finding).text("finding")])

    def _block(self, text: str) -> str:
        """Write a text as a block of code, in which a forge acts on nothing, so that it can be copied as it is."""
        shown = shortened(self.screen.output(text).strip("\n"), _CODE_CHARACTERS).replace(MARK_START, "<!-- ")
        fence = "`" * max(3, *(len(ticks) + 1 for ticks in ["", *re.findall("`+", shown)]))
        return f"{fence}\n{shown}\n{fence}" if shown else ""
