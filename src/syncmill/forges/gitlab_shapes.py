"""The JSON that GitLab gives."""

from msgspec import Struct

from syncmill.forges.records import Check, CheckState, Issue

_DEVELOPER = 30
_CHECK_STATES: dict[str, CheckState] = {
    "success": "passed",
    "failed": "failed",
    "canceled": "failed",
    "skipped": "skipped",
}


class User(Struct):
    id: int = 0
    username: str = ""


class Member(Struct):
    access_level: int
    state: str = "active"

    @property
    def may_write(self) -> bool:
        return self.access_level >= _DEVELOPER and self.state == "active"


class ProjectJson(Struct):
    id: int
    path_with_namespace: str
    default_branch: str | None = None
    visibility: str = "public"


class IssueJson(Struct):
    iid: int
    title: str
    state: str
    web_url: str
    description: str | None = None
    author: User | None = None
    labels: list[str] = []

    def record(self) -> Issue:
        author = self.author.username if self.author else ""
        return Issue(self.iid, self.title, self.description or "", self.web_url, author, self.state == "opened")


class Position(Struct):
    new_path: str | None = None
    new_line: int | None = None


class Note(Struct):
    id: int
    body: str | None = None
    author: User | None = None
    system: bool = False
    internal: bool = False
    resolved: bool | None = None
    position: Position | None = None


class Discussion(Struct):
    notes: list[Note]


class DiffRefs(Struct):
    base_sha: str | None = None
    start_sha: str | None = None
    head_sha: str | None = None


class Pipeline(Struct):
    id: int
    sha: str = ""
    ref: str = ""
    status: str = ""
    project_id: int | None = None
    web_url: str = ""

    def record(self) -> Check:
        return Check("pipeline", _CHECK_STATES.get(self.status, "pending"), self.status, self.web_url)


class MergeRequest(Struct):
    iid: int
    title: str
    state: str
    web_url: str
    source_branch: str
    target_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int | None = None
    sha: str | None = None
    description: str | None = None
    author: User | None = None
    draft: bool = False
    diff_refs: DiffRefs | None = None
    head_pipeline: Pipeline | None = None


class Commit(Struct):
    parent_ids: list[str]


class Job(Struct):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    failure_reason: str | None = None
    web_url: str = ""

    def record(self, project: str) -> Check:
        """`project` is the path in the API of the one that ran it."""
        state = _CHECK_STATES.get(self.status, "pending")
        if self.allow_failure and self.status in ("failed", "canceled", "manual"):
            state = "skipped"
        return Check(self.name, state, self.failure_reason or "", self.web_url, f"{project}/jobs/{self.id}/trace")


class ChangedFile(Struct):
    old_path: str
    new_path: str
    diff: str = ""
