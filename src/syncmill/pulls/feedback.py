"""Gathering what a pull request has been told: its reviewers' comments, and its failed checks."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from syncmill.engine.briefing import shortened
from syncmill.forges.forge import Forge
from syncmill.forges.records import Check, Comment, PullRequest
from syncmill.forges.visible import visible_characters
from syncmill.model.request import Feedback
from syncmill.pulls.posting_marks import asks_for_nothing
from syncmill.system.secrets import mask
from syncmill.system.text import count, one_line

_COMMENT_CHARACTERS = 10_000
_ALL_COMMENTS_CHARACTERS = 100_000
_LOG_CHARACTERS = 12_000
_MARGIN = 16_000
"""How far beyond a cut to look for a secret that lies across it."""
_LOGS = 8
_CODE_LINES = 6
_FRAME = re.compile(r"<(?=\s*/?\s*(?:comment|check|code)\b)", re.IGNORECASE)
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
# In a log of Actions, pages of cleaning up follow this line.
_STEP_FAILED = re.compile(r"^##\[error\].*", re.MULTILINE)


class Told(NamedTuple):
    """How a pull request stands at its `head_commit`."""

    pull: PullRequest
    new: list[Comment]
    """The unresolved comments of people with write access, which no run has dealt with."""
    old: list[Comment]
    """Those that one has."""
    left_out: int
    """How many comments come from other people."""
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.state == "failed"]

    @property
    def needs_work(self) -> bool:
        return bool(self.new or self.failed)

    @property
    def in_words(self) -> str:
        return f"{count(len(self.new), 'new comment')} and {count(len(self.failed), 'failed check')}{self.leaving_out}"

    @property
    def leaving_out(self) -> str:
        if not self.left_out:
            return ""
        return f", leaving out {count(self.left_out, 'comment')} from people without write access"


def read_told(forge: Forge, pull: PullRequest, settled: Collection[str]) -> Told:
    """Read a pull request's comments and checks. `settled` has the ids of the comments that were dealt with."""
    comments = [comment for comment in forge.review_comments(pull) if comment.text]
    from_writers = [comment for comment in comments if comment.is_from_writer]
    requests = [comment for comment in from_writers if not asks_for_nothing(comment.body)]
    return Told(
        pull,
        new=[comment for comment in requests if comment.id not in settled],
        old=[comment for comment in requests if comment.id in settled],
        left_out=len(comments) - len(from_writers),
        checks=forge.checks(pull),
    )


def task_for(told: Told) -> str:
    """Word the task, for a user who gave none. It also becomes the subject of the commit."""
    if told.new and told.failed:
        return f"Address the review and the failed checks of pull request {told.pull.number}."
    if told.new:
        return f"Address the review of pull request {told.pull.number}."
    return f"Make the checks of pull request {told.pull.number} pass."


def feedback_for(forge: Forge, told: Told, settled: Collection[str], secrets: Collection[str]) -> Feedback:
    """Write out the new comments and the failed checks. Comments that do not fit stay new, for the next round."""
    framed: list[str] = []
    taken: list[Comment] = []
    for comment in told.new:
        if sum(map(len, framed)) > _ALL_COMMENTS_CHARACTERS:
            break
        # A reply such as "still wrong" means nothing without its thread.
        if not _on_the_same_line(comment, taken):
            framed += [_framed(earlier, secrets, is_old=True) for earlier in _on_the_same_line(comment, told.old)]
        framed.append(_framed(comment, secrets, is_old=False))
        taken.append(comment)

    checks = []
    for place, check in enumerate(told.failed):
        log = forge.check_log(check) if place < _LOGS else None
        checks.append(_framed_check(check, log, secrets))
    return Feedback(
        told.pull.number,
        told.pull.url,
        comments="\n\n".join(framed),
        checks="\n\n".join(checks),
        seen=(*sorted(settled), *(comment.id for comment in taken)),
    )


def _on_the_same_line(comment: Comment, others: Sequence[Comment]) -> list[Comment]:
    return [other for other in others if comment.path and (other.path, other.line) == (comment.path, comment.line)]


def _framed(comment: Comment, secrets: Collection[str], *, is_old: bool) -> str:
    attributes = _attributes(
        by=comment.author, file=comment.path, line=comment.line, status="dealt with earlier" if is_old else None
    )
    parts = [f"<comment{attributes}>"]
    if comment.diff_hunk:
        code = "\n".join(visible_characters(comment.diff_hunk).splitlines()[-_CODE_LINES:])
        parts.append(f"<code>\n{shortened(_inside(code, secrets), _COMMENT_CHARACTERS)}\n</code>")
    parts += [shortened(_inside(comment.text, secrets), _COMMENT_CHARACTERS), "</comment>"]
    return "\n".join(parts)


def _framed_check(check: Check, log: str | None, secrets: Collection[str]) -> str:
    parts = [f"<check{_attributes(name=check.name)}>"]
    if check.description:
        parts.append(shortened(_inside(visible_characters(check.description), secrets), _COMMENT_CHARACTERS))
    parts.append(_end_of(log, secrets) if log else "(Its log is not available.)")
    return "\n".join([*parts, "</check>"])


def _end_of(log: str, secrets: Collection[str]) -> str:
    """Return the part of a log that leads up to its failure."""
    text = _TIMESTAMP.sub("", log)
    end = max((found.end() for found in _STEP_FAILED.finditer(text)), default=len(text))
    ending = _inside(text[:end][-_LOG_CHARACTERS - _MARGIN :], secrets).strip()
    return ending if len(ending) <= _LOG_CHARACTERS else f"[only the end is shown]\n{ending[-_LOG_CHARACTERS:]}"


def _inside(text: str, secrets: Collection[str]) -> str:
    """Mask a text, and keep it from closing its frame to go on as someone else's."""
    return _FRAME.sub("&lt;", mask(text, secrets))


def _attributes(**values: object) -> str:
    words = {name: re.sub('["<>]', "_", one_line(str(value))) for name, value in values.items() if value}
    return "".join(f' {name}="{word}"' for name, word in words.items())
