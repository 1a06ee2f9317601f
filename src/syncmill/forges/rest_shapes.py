"""The JSON that GitHub and Gitea have in common, since Gitea's API is modelled on GitHub's."""

from msgspec import Struct

from syncmill.forges.records import Issue, Repository


class UserJson(Struct):
    login: str = ""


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
