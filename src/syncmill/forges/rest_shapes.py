"""The JSON that GitHub and Gitea have in common, since Gitea's API is modelled on GitHub's."""

from msgspec import Struct

from syncmill.forges.records import Issue, PullRequest, PullState, Repository


class UserJson(Struct):
    login: str


def login_of(user: UserJson | None) -> str:
    """Name an account. A deleted one has no name."""
    return user.login if user else ""


class RepositoryJson(Struct):
    default_branch: str
    private: bool = False

    def record(self) -> Repository:
        return Repository(self.default_branch, self.private)


class PermissionJson(Struct):
    permission: str

    @property
    def may_write(self) -> bool:
        return self.permission in ("write", "admin", "owner")


class LabelJson(Struct):
    name: str


class IssueJson(Struct):
    number: int
    title: str
    state: str
    html_url: str
    body: str | None = None
    user: UserJson | None = None
    labels: list[LabelJson] | None = None
    pull_request: dict[str, object] | None = None

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels or ())

    def record(self) -> Issue:
        return Issue(self.number, self.title, self.body or "", self.html_url, login_of(self.user), self.state == "open")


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
