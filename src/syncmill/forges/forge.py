"""The interface that every forge has."""

from collections.abc import Sequence
from typing import Protocol

from syncmill.config.schema import ForgeKind
from syncmill.forges.records import Check, Comment, Issue, LineComment, PullRequest, Repository
from syncmill.forges.remotes import Remote


class Forge(Protocol):
    """One repository on a forge.

    Every call blocks, reads all the pages of its reply, and fails only with a `Problem`. One that may pass by itself
    is a `ForgeUnavailable`.
    """

    kind: ForgeKind
    remote: Remote
    """The repository that has the issues and takes the pull requests."""
    push_remote: Remote
    """Where the user's branches go: their fork, or else the same repository."""

    def repository(self) -> Repository: ...

    def user(self) -> str:
        """Name the account that we act as."""

    def has_write_access(self, login: str) -> bool:
        """True only if the forge confirms that this person may push to the repository."""

    def issue(self, number: int) -> Issue:
        """Read an issue, open or closed. Refuse a number that is missing, or that belongs to a pull request."""

    def issue_comments(self, number: int) -> list[Comment]:
        """List an issue's comments, oldest first."""

    def issues_with_label(self, label: str) -> list[Issue]:
        """List the open issues that have a label, oldest first."""

    def pull_request(self, number: int) -> PullRequest:
        """Read a pull request in any state. Refuse a number that is missing."""

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """Find the open pull request from a branch of `push_remote`."""

    def create_pull_request(self, branch: str, base: str, title: str, body: str, *, draft: bool = True) -> PullRequest:
        """Open a pull request from a branch that has been pushed to `push_remote`."""

    def update_pull_request(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        """Change a pull request's title or body. A draft stays a draft."""

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        """List what people have said that is not resolved or dismissed: reviews, comments on lines, and the rest.

        Replies follow the comment that they answer. The summary of a review that approves is left out.
        """

    def checks(self, pull: PullRequest) -> list[Check]:
        """List the checks of a pull request's `head_commit`. There are none until CI has noticed that commit."""

    def check_log(self, check: Check) -> str | None:
        """Return a check's whole log without colours or invisible characters, if the forge has it."""

    def post_review(self, pull: PullRequest, summary: str, comments: Sequence[LineComment] = ()) -> None:
        """Post a review that neither approves nor blocks. A comment whose line the forge refuses joins the summary."""

    def git_variables(self) -> dict[str, str]:
        """Return the variables with which git logs in to this forge, for `Git.using(**variables)`.

        They can hold the token, so only a push or a fetch may get them. They apply to the forge's own address alone.
        """
