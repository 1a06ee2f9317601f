"""GitLab, through `glab`."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlencode

from msgspec.structs import asdict

from syncmill.config.schema import ForgeKind
from syncmill.forges import gitlab_shapes as shapes
from syncmill.forges.common import (
    finding,
    finding_repository,
    lines_in,
    with_aggregate,
    with_comments_appended,
    without_draft_prefix,
)
from syncmill.forges.problems import Refused
from syncmill.forges.program_api import ProgramApi
from syncmill.forges.records import Check, Comment, Issue, LineComment, PullRequest, PullState, Repository
from syncmill.forges.remotes import Remote

_QUIET = {"GLAB_NO_PROMPT": "1", "GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false"}
_DRAFT = re.compile(r"Draft:|\[Draft\]|\(Draft\)", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^([ \t]*)(?=/\w+(?:\s|$))", re.MULTILINE)
_SECTION_MARK = re.compile(r"^section_(?:start|end):\d+:\S+$", re.MULTILINE)
_STATES: dict[str, PullState] = {"opened": "open", "locked": "open", "merged": "merged"}


class GitLab:
    """A project on GitLab. `Forge` describes the methods.

    All go through `glab api`, since its other commands take a description only as an argument, for anyone to see.
    """

    kind: ForgeKind = "gitlab"

    def __init__(self, remote: Remote, push_remote: Remote, root: Path) -> None:
        self.remote = remote
        self.push_remote = push_remote
        self._api = ProgramApi("glab", remote.location, root, _QUIET)
        self._project = _project_path(remote)

    def repository(self) -> Repository:
        project = self._read_project()
        return Repository(project.default_branch or "main", project.visibility != "public")

    def _read_project(self) -> shapes.ProjectJson:
        with finding_repository(self.remote):
            return self._api.get(self._project, shapes.ProjectJson)

    def user(self) -> str:
        return self._api.get("user", shapes.User).username

    def has_write_access(self, login: str) -> bool:
        if not login:
            return False
        try:
            users = self._api.get(f"users?{urlencode({'username': login})}", list[shapes.User])
        except Refused:
            return False
        return any(self._may_write(user.id) for user in users if user.username.casefold() == login.casefold())

    def _may_write(self, user_id: int) -> bool:
        try:  # `all` includes those who are members through a group
            return self._api.get(f"{self._project}/members/all/{user_id}", shapes.Member).may_write
        except Refused:
            return False

    def issue(self, number: int) -> Issue:
        with finding(f"issue {number}", self.remote):
            return self._api.get(f"{self._project}/issues/{number}", shapes.IssueJson).record()

    def issue_comments(self, number: int) -> list[Comment]:
        notes = self._api.get_all(f"{self._project}/issues/{number}/notes", shapes.Note, sort="asc")
        return self._comments(notes, f"{self.remote.web_url}/-/issues/{number}")

    def issues_with_label(self, label: str) -> list[Issue]:
        with finding_repository(self.remote):
            found = self._api.get_all(f"{self._project}/issues", shapes.IssueJson, state="opened", labels=label)
        # To the filter, `None` and `Any` are not names.
        issues = [issue.record() for issue in found if label.casefold() in map(str.casefold, issue.labels)]
        return sorted(issues, key=lambda issue: issue.number)

    def pull_request(self, number: int) -> PullRequest:
        return self._record(self._merge_request(number))

    def _merge_request(self, number: int) -> shapes.MergeRequest:
        with finding(f"merge request {number}", self.remote):
            return self._api.get(f"{self._project}/merge_requests/{number}", shapes.MergeRequest)

    def find_pull_request(self, branch: str) -> PullRequest | None:
        path = f"{self._project}/merge_requests"
        with finding_repository(self.remote):
            found = self._api.get_all(path, shapes.MergeRequest, state="opened", source_branch=branch)
        return next((pull for pull in map(self._record, found) if pull.is_from(self.push_remote.path, branch)), None)

    def create_pull_request(self, branch: str, base: str, title: str, body: str, *, draft: bool = True) -> PullRequest:
        fields: dict[str, str | int] = {
            "source_branch": branch,
            "target_branch": base,
            "title": _title(title, is_draft=draft),
            "description": _inert(body),
        }
        if self.push_remote.path != self.remote.path:
            fields["target_project_id"] = self._read_project().id
        path = f"{_project_path(self.push_remote)}/merge_requests"
        return self._record(self._api.post(path, fields, shapes.MergeRequest))

    def update_pull_request(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields = {}
        if title is not None:
            fields["title"] = _title(title, is_draft=pull.is_draft)
        if body is not None:
            fields["description"] = _inert(body)
        if fields:
            self._api.request("PUT", f"{self._project}/merge_requests/{pull.number}", fields)

    def _record(self, found: shapes.MergeRequest) -> PullRequest:
        is_from_fork = found.source_project_id != found.target_project_id
        return PullRequest(
            number=found.iid,
            title=without_draft_prefix(found.title, _DRAFT),
            body=found.description or "",
            url=found.web_url,
            author=found.author.username if found.author else "",
            state=_STATES.get(found.state, "closed"),
            is_draft=found.draft,
            base_branch=found.target_branch,
            head_branch=found.source_branch,
            head_commit=found.sha or "",
            head_repository=self._fork(found.source_project_id) if is_from_fork else self.remote.path,
            is_from_fork=is_from_fork,
            head_ref=f"refs/merge-requests/{found.iid}/head",
        )

    def _fork(self, project_id: int | None) -> str | None:
        if project_id is None:
            return None
        try:
            return self._api.get(f"projects/{project_id}", shapes.ProjectJson).path_with_namespace
        except Refused:
            return None

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        discussions = self._api.get_all(f"{self._project}/merge_requests/{pull.number}/discussions", shapes.Discussion)
        notes = [note for discussion in discussions for note in discussion.notes if not note.resolved]
        return self._comments(notes, pull.url)

    def _comments(self, notes: Sequence[shapes.Note], page: str) -> list[Comment]:
        # An agent could repeat an internal note where everyone can read it.
        spoken = [note for note in notes if note.body and not (note.system or note.internal)]
        writers = set(filter(self._may_write, {note.author.id for note in spoken if note.author}))
        comments = []
        for note in spoken:
            author = note.author or shapes.User()
            place = note.position or shapes.Position()
            comments.append(
                Comment(
                    f"note-{note.id}",
                    author.username,
                    author.id in writers,
                    note.body or "",
                    f"{page}#note_{note.id}",
                    place.new_path,
                    place.new_line,
                )
            )
        return comments

    def checks(self, pull: PullRequest) -> list[Check]:
        pipeline = self._merge_request(pull.number).head_pipeline
        if pipeline is None:
            return []
        # That of a fork's branch runs in the fork.
        project = f"projects/{pipeline.project_id}" if pipeline.project_id else self._project
        if not self._tests(pipeline, project, pull.head_commit):
            return []
        jobs = self._api.get_all(f"{project}/pipelines/{pipeline.id}/jobs", shapes.Job)
        return with_aggregate([job.record(project) for job in jobs], pipeline.record()) or [pipeline.record()]

    def _tests(self, pipeline: shapes.Pipeline, project: str, commit: str) -> bool:
        """True if a pipeline runs on this commit, or on its merge with the target branch."""
        if pipeline.sha == commit or not pipeline.ref.endswith(("/merge", "/train")):
            return pipeline.sha == commit
        path = f"{project}/repository/commits/{quote(pipeline.sha, safe='')}"
        return commit in self._api.get(path, shapes.Commit).parent_ids

    def check_log(self, check: Check) -> str | None:
        log = self._api.log(check.log_path)
        return log and _SECTION_MARK.sub("", log)

    def post_review(self, pull: PullRequest, summary: str, comments: Sequence[LineComment] = ()) -> None:
        path = f"{self._project}/merge_requests/{pull.number}"
        placed = self._post_on_lines(path, pull, comments) if comments else []
        summary = with_comments_appended(summary, [comment for comment in comments if comment not in placed])
        self._api.request("POST", f"{path}/notes", {"body": _inert(summary)})

    def _post_on_lines(self, path: str, pull: PullRequest, comments: Sequence[LineComment]) -> list[LineComment]:
        """Start a thread for each comment whose line the diff shows, and return those comments."""
        refs = self._merge_request(pull.number).diff_refs
        if refs is None or refs.head_sha != pull.head_commit:  # after a push, the lines are others
            return []
        files = {file.new_path: file for file in self._api.get_all(f"{path}/diffs", shapes.ChangedFile)}
        placed = []
        for comment in comments:
            file = files.get(comment.path)
            lines = lines_in(file.diff) if file else {}
            if file is None or comment.line not in lines:
                continue
            position = asdict(refs) | {"position_type": "text", "old_path": file.old_path, "new_path": file.new_path}
            position["new_line"] = comment.line
            if old_line := lines[comment.line]:  # a line that is not changed needs both of its numbers
                position["old_line"] = old_line
            try:
                self._api.request("POST", f"{path}/discussions", {"body": _inert(comment.body), "position": position})
            except Refused:
                continue
            placed.append(comment)
        return placed

    def git_variables(self) -> dict[str, str]:
        return self._api.git_variables()


def _project_path(remote: Remote) -> str:
    return f"projects/{quote(remote.path, safe='')}"


def _title(title: str, *, is_draft: bool) -> str:
    return f"Draft: {title}" if is_draft else title


def _inert(text: str) -> str:
    """Escape each line such as `/merge` or `/approve`, which GitLab would carry out in the user's name."""
    return _QUICK_ACTION.sub(r"\1\\", text.replace("\r", ""))
