"""What a forge tells us, in the same shape for every forge.

A `title` or `body` is exactly as someone else wrote it. Give an agent the `text`, as `Quoted`, and pass anything for
a terminal through `printable`.
"""

from typing import Literal

from msgspec import Struct

from syncmill.forges.visible import visible_markdown

PullState = Literal["open", "closed", "merged"]
CheckState = Literal["pending", "passed", "failed", "skipped"]


class Repository(Struct, frozen=True):
    """A repository on the forge."""

    default_branch: str
    is_private: bool


class Issue(Struct, frozen=True):
    """An issue, without its comments."""

    number: int
    title: str
    body: str
    url: str
    author: str
    is_open: bool

    @property
    def text(self) -> str:
        """The body, without what its page would not show."""
        return visible_markdown(self.body)


class Comment(Struct, frozen=True):
    """A comment on an issue, on a pull request, or on a line of one; or the summary of a review."""

    id: str
    """Unique among all the kinds of comment on one issue or pull request."""
    author: str
    is_from_writer: bool
    """Whether the forge confirmed that its author has write access. No other comment may instruct an agent."""
    body: str
    url: str = ""
    path: str | None = None
    line: int | None = None
    diff_hunk: str = ""
    """The part of the diff that it was made on, where the forge keeps that."""

    @property
    def text(self) -> str:
        """The body, without what its page would not show."""
        return visible_markdown(self.body)


class PullRequest(Struct, frozen=True):
    """A pull request, which GitLab calls a merge request."""

    number: int
    title: str
    """Without the prefix by which Gitea and GitLab mark a draft."""
    body: str
    url: str
    author: str
    state: PullState
    is_draft: bool
    base_branch: str
    head_branch: str
    head_commit: str
    """It can lag a moment behind a push."""
    head_repository: str | None
    """The path of the repository that holds `head_branch`, such as `ada/calc`. None if that was deleted."""
    is_from_fork: bool
    head_ref: str
    """The ref of the forge's own repository from which the head can be fetched, even that of a fork."""

    def is_from(self, repository: str, branch: str) -> bool:
        return self.head_branch == branch and (self.head_repository or "").casefold() == repository.casefold()


class Check(Struct, frozen=True):
    """The latest result of one CI job or commit status."""

    name: str
    state: CheckState
    description: str = ""
    url: str = ""
    log_path: str | None = None
    """Where in the forge's API its log is. An outside CI system has none there."""


class LineComment(Struct, frozen=True):
    """A comment to post on a line of a file, as it is at a pull request's head."""

    path: str
    line: int
    body: str
