"""Taking an issue from the forge as a run's task."""

import re

from msgspec.structs import replace

from syncmill.forges.forge import Forge
from syncmill.forges.records import Issue
from syncmill.forges.references import issue_number
from syncmill.forges.visible import visible_characters
from syncmill.model import RunRequest, TaskIssue
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.trust.forge import open_forge

_COMMENT_FRAME = re.compile(r"<(?=\s*/?\s*comment\b)", re.IGNORECASE)


def with_issue(project: Project, request: RunRequest, reference: str) -> RunRequest:
    """Make an open issue a request's task. `reference` is `12`, `#12` or the issue's address."""
    forge = open_forge(project)
    issue = forge.issue(issue_number(reference, forge.remote))
    if not issue.is_open:
        raise Problem(f"issue {issue.number} is closed", f"Reopen it at {one_line(issue.url)}, or give another number.")
    return for_issue(request, read_issue(forge, issue))


def for_issue(request: RunRequest, issue: TaskIssue) -> RunRequest:
    """Give a request an issue. Its prompt gains none of the issue's text, since a prompt is the user's word."""
    return replace(request, prompt=f"{issue.order}\n\n{request.prompt}".strip(), issue=issue)


def read_issue(forge: Forge, issue: Issue) -> TaskIssue:
    """Put together what an agent may read of an issue: its description, and what people with write access said."""
    comments = forge.issue_comments(issue.number)
    kept = [comment for comment in comments if comment.is_from_writer]
    parts = [_without_frames(issue.text)]
    parts += [f'<comment by="{comment.author}">\n{_without_frames(comment.text)}\n</comment>' for comment in kept]
    return TaskIssue(
        number=issue.number,
        url=issue.url,
        title=_without_frames(one_line(visible_characters(issue.title), 300)),
        text="\n\n".join(filter(None, parts)),
        comments=len(kept),
        comments_left_out=len(comments) - len(kept),
        is_from_writer=forge.has_write_access(issue.author),
    )


def _without_frames(text: str) -> str:
    """Keep whoever opened an issue from passing their words off as a comment."""
    return _COMMENT_FRAME.sub("&lt;", text)
