"""The JSON that Gitea gives for comments and pull requests."""

from msgspec import Struct

from syncmill.forges.records import PullRequest, PullState
from syncmill.forges.rest_shapes import UserJson, login_of


class CommentJson(Struct):
    id: int
    body: str | None = None
    html_url: str = ""
    user: UserJson | None = None


class NamedRepositoryJson(Struct):
    full_name: str


class BranchJson(Struct):
    ref: str
    sha: str
    label: str | None = None
    repo: NamedRepositoryJson | None = None

    @property
    def repository(self) -> str | None:
        return self.repo.full_name if self.repo else None


class PullJson(Struct):
    number: int
    title: str
    state: str
    html_url: str
    head: BranchJson
    base: BranchJson
    body: str | None = None
    user: UserJson | None = None
    draft: bool = False
    merged_at: str | None = None

    def record(self) -> PullRequest:
        state: PullState = "open" if self.state == "open" else "closed"
        return PullRequest(
            number=self.number,
            title=self.title,
            body=self.body or "",
            url=self.html_url,
            author=login_of(self.user),
            state="merged" if self.merged_at else state,
            is_draft=self.draft,
            base_branch=self.base.ref,
            head_branch=self.head.ref,
            head_commit=self.head.sha,
            head_repository=self.head.repository,
            is_from_fork=self.head.repository != self.base.repository,
            head_ref=f"refs/pull/{self.number}/head",
        )
