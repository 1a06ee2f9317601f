"""The JSON that `gh` and GitHub's GraphQL give, and our queries for it."""

from typing import TypeVar

from msgspec import Struct, field

from syncmill.forges.records import Check, CheckState, Issue, PullRequest, PullState
from syncmill.forges.rest_shapes import UserJson, login_of

_COMMENTS = """
    pageInfo { hasNextPage endCursor }
    nodes { id body url author { login } isMinimized state path line diffHunk }"""
THREADS_QUERY = f"""query ReviewThreads($owner: String!, $name: String!, $number: Int!, $after: String) {{
    repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
        reviewThreads(first: 50, after: $after) {{
            pageInfo {{ hasNextPage endCursor }}
            nodes {{ id isResolved diffSide comments(first: 100) {{ {_COMMENTS} }} }}
        }}
    }} }}
}}"""
REPLIES_QUERY = f"""query ThreadComments($id: ID!, $after: String) {{
    node(id: $id) {{ ... on PullRequestReviewThread {{ id comments(first: 100, after: $after) {{ {_COMMENTS} }} }} }}
}}"""
REVIEWERS_QUERY = """query Reviewers($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) {
        reviews(first: 100, after: $after) {
            pageInfo { hasNextPage endCursor }
            nodes { author { login __typename } authorCanPushToRepository }
        }
    } }
}"""

_CONCLUSIONS: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "skipped",
    "action_required": "pending",
    "stale": "pending",
}
_STATUSES: dict[str, CheckState] = {"success": "passed", "failure": "failed", "error": "failed"}
_PULL_STATES: dict[str, PullState] = {"OPEN": "open", "MERGED": "merged"}

Fields = TypeVar("Fields", bound=Struct)


def fields_of(shape: type[Struct]) -> str:
    """Return the `--json` option that asks gh for a shape."""
    return f"--json={','.join(shape.__struct_encode_fields__)}"


class IssueFields(Struct):
    number: int
    title: str
    body: str = ""
    url: str = ""
    state: str = "OPEN"
    author: UserJson | None = None

    def record(self) -> Issue:
        return Issue(self.number, self.title, self.body, self.url, login_of(self.author), self.state == "OPEN")


class Remark(Struct, rename="camel"):
    """A comment of any kind, or a review."""

    id: str = ""
    body: str = ""
    url: str = ""
    author: UserJson | None = None
    is_minimized: bool = False
    state: str = ""
    path: str | None = None
    line: int | None = None
    diff_hunk: str = ""


class IssueRemarks(Struct):
    comments: list[Remark] = []


class PullRemarks(IssueRemarks):
    reviews: list[Remark] = []


class _Named(Struct):
    name: str = ""


class PullFields(Struct, rename="camel"):
    number: int
    url: str
    state: str
    title: str = ""
    body: str = ""
    author: UserJson | None = None
    is_draft: bool = False
    base_ref_name: str = ""
    head_ref_name: str = ""
    head_ref_oid: str = ""
    head_repository: _Named | None = None
    head_repository_owner: UserJson | None = None
    is_cross_repository: bool = False

    def record(self, repository: str) -> PullRequest:
        """`repository` is the path of the one that takes the pull request."""
        head: str | None = repository
        if self.is_cross_repository:
            name = self.head_repository and self.head_repository.name
            head = f"{login_of(self.head_repository_owner)}/{name}" if name else None
        return PullRequest(
            number=self.number,
            title=self.title,
            body=self.body,
            url=self.url,
            author=login_of(self.author),
            state=_PULL_STATES.get(self.state, "closed"),
            is_draft=self.is_draft,
            base_branch=self.base_ref_name,
            head_branch=self.head_ref_name,
            head_commit=self.head_ref_oid,
            head_repository=head,
            is_from_fork=self.is_cross_repository,
            head_ref=f"refs/pull/{self.number}/head",
        )


class PageInfo(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class RemarkPage(Struct, rename="camel"):
    nodes: list[Remark]
    page_info: PageInfo


class Thread(Struct, rename="camel"):
    id: str
    comments: RemarkPage
    is_resolved: bool = False
    diff_side: str = "RIGHT"


class ThreadPage(Struct, rename="camel"):
    nodes: list[Thread]
    page_info: PageInfo


class _ThreadsOfPull(Struct, rename="camel"):
    review_threads: ThreadPage


class _ThreadsOfRepository(Struct, rename="camel"):
    pull_request: _ThreadsOfPull


class ThreadsData(Struct):
    repository: _ThreadsOfRepository


class RepliesData(Struct):
    node: Thread


class _Actor(Struct):
    login: str = ""
    kind: str = field(default="", name="__typename")


class _Reviewer(Struct, rename="camel"):
    author: _Actor | None = None
    author_can_push_to_repository: bool = False


class _ReviewerPage(Struct, rename="camel"):
    nodes: list[_Reviewer]
    page_info: PageInfo

    @property
    def writers(self) -> set[str]:
        """The people among them who may push. An app is left out, since a person can have the same name."""
        authors = [review.author for review in self.nodes if review.author_can_push_to_repository]
        return {author.login for author in authors if author and author.kind == "User"}


class _ReviewersOfPull(Struct):
    reviews: _ReviewerPage


class _ReviewersOfRepository(Struct, rename="camel"):
    pull_request: _ReviewersOfPull


class ReviewersData(Struct):
    repository: _ReviewersOfRepository


class _App(Struct):
    slug: str = ""


class _Output(Struct):
    title: str | None = None


class _Suite(Struct):
    id: int


class WorkflowRun(Struct):
    id: int
    workflow_id: int
    event: str
    status: str
    check_suite_id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str = ""

    def record(self) -> Check:
        return Check(
            self.name or "workflow", _state(self.status, self.conclusion), self.conclusion or "", self.html_url
        )


class WorkflowRuns(Struct):
    workflow_runs: list[WorkflowRun]


def _state(status: str, conclusion: str | None) -> CheckState:
    return _CONCLUSIONS.get(conclusion, "failed") if status == "completed" else "pending"


class CheckRun(Struct):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None
    output: _Output | None = None
    check_suite: _Suite | None = None

    @property
    def is_job(self) -> bool:
        """True if GitHub Actions runs it. The job then has the same id."""
        return self.app is not None and self.app.slug == "github-actions"

    def record(self, repository: str) -> Check:
        """`repository` is its path in the API."""
        state = _state(self.status, self.conclusion)
        description = (self.output and self.output.title) or self.conclusion or ""
        log_path = f"{repository}/actions/jobs/{self.id}/logs" if self.is_job else None
        return Check(self.name, state, description, self.html_url or "", log_path)


class CheckRuns(Struct):
    check_runs: list[CheckRun]


class Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None

    def record(self) -> Check:
        return Check(self.context, _STATUSES.get(self.state, "pending"), self.description or "", self.target_url or "")


class Statuses(Struct):
    statuses: list[Status]


class ChangedFile(Struct):
    filename: str
    patch: str = ""
