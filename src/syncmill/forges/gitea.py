"""Gitea and Forgejo."""

import re
from collections.abc import Sequence
from urllib.parse import quote, urljoin

from msgspec import Struct
from msgspec.structs import replace

from syncmill.config.schema import ForgeKind
from syncmill.forges.common import (
    finding,
    finding_repository,
    git_settings_as_variables,
    not_an_issue,
    without_draft_prefix,
)
from syncmill.forges.gitea_api import GiteaApi
from syncmill.forges.gitea_shapes import CommentJson, PullJson
from syncmill.forges.problems import Refused
from syncmill.forges.records import Check, CheckState, Comment, Issue, LineComment, PullRequest, Repository
from syncmill.forges.remotes import Remote
from syncmill.forges.rest_shapes import (
    IssueJson,
    PermissionJson,
    RepositoryJson,
    UserJson,
    login_of,
)

_DRAFT = re.compile(r"WIP:|\[WIP\]", re.IGNORECASE)
_CHECK_STATES: dict[str, CheckState] = {
    "success": "passed",
    "warning": "passed",
    "failure": "failed",
    "error": "failed",
    "skipped": "skipped",
}


class _Review(CommentJson):
    state: str = ""
    dismissed: bool = False
    comments_count: int = 0


class _LineComment(CommentJson):
    path: str = ""
    position: int = 0
    """The line in the new file, or 0 for a comment on a removed line."""
    original_position: int = 0
    diff_hunk: str = ""
    resolver: UserJson | None = None


class _Status(Struct):
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class _Statuses(Struct):
    statuses: list[_Status] | None


class _Job(Struct):
    id: int
    html_url: str = ""


class _Jobs(Struct):
    jobs: list[_Job] | None


class _Team(Struct):
    id: int
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        return self.permission in ("admin", "owner") or (self.units_map or {}).get("repo.code") in ("write", "admin")


class Gitea:
    """A repository on Gitea or Forgejo. `Forge` describes the methods."""

    kind: ForgeKind = "gitea"

    def __init__(self, remote: Remote, push_remote: Remote) -> None:
        self.remote = remote
        self.push_remote = push_remote
        self._api = GiteaApi(remote.location)
        self._repo = f"repos/{quote(remote.path)}"

    def repository(self) -> Repository:
        with finding_repository(self.remote):
            return self._api.get(self._repo, RepositoryJson).record()

    def user(self) -> str:
        return self._api.get("user", UserJson).login

    def has_write_access(self, login: str) -> bool:
        if not login:
            return False
        try:
            path = f"{self._repo}/collaborators/{quote(login, safe='')}/permission"
            return self._api.get(path, PermissionJson).may_write
        except Refused as refusal:
            # Only a repository's administrators may ask about other people.
            return refusal.status == 403 and login in self._writers()

    def _writers(self) -> set[str]:
        """Name those with write access, as far as someone who is no administrator can tell."""
        try:
            assignable = {user.login for user in self._api.get_all(f"{self._repo}/assignees", UserJson)}
            # Those are the writers, and the members of any team that may only read.
            in_writing_team: set[str] = set()
            in_other_team: set[str] = set()
            for team in self._teams():
                members = self._api.get_all(f"teams/{team.id}/members", UserJson)
                (in_writing_team if team.may_write else in_other_team).update(user.login for user in members)
        except Refused:
            return set()
        return (assignable - in_other_team) | in_writing_team

    def _teams(self) -> list[_Team]:
        try:
            return self._api.get_all(f"{self._repo}/teams", _Team)
        except Refused as refusal:
            if refusal.status == 405:  # it belongs to a person, and not to an organisation
                return []
            raise

    def issue(self, number: int) -> Issue:
        with finding(f"issue {number}", self.remote):
            found = self._api.get(f"{self._repo}/issues/{number}", IssueJson)
        if found.pull_request is not None:
            raise not_an_issue(number)
        return found.record()

    def issue_comments(self, number: int) -> list[Comment]:
        found = self._api.get_all(f"{self._repo}/issues/{number}/comments", CommentJson)
        return self._comments(found)

    def issues_with_label(self, label: str) -> list[Issue]:
        with finding_repository(self.remote):
            # Gitea splits the filter at commas, and ignores a label that it does not know.
            query = {} if "," in label else {"labels": label}
            found = self._api.get_all(f"{self._repo}/issues", IssueJson, state="open", type="issues", **query)
        issues = [issue.record() for issue in found if issue.has_label(label)]
        return sorted(issues, key=lambda issue: issue.number)

    def pull_request(self, number: int) -> PullRequest:
        with finding(f"pull request {number}", self.remote):
            return _pull_request(self._api.get(f"{self._repo}/pulls/{number}", PullJson))

    def find_pull_request(self, branch: str) -> PullRequest | None:
        with finding_repository(self.remote):
            found = self._api.get_all(f"{self._repo}/pulls", PullJson, state="open")
        return next((pull for pull in map(_pull_request, found) if pull.is_from(self.push_remote.path, branch)), None)

    def create_pull_request(self, branch: str, base: str, title: str, body: str, *, draft: bool = True) -> PullRequest:
        head = branch if self.push_remote.path == self.remote.path else f"{self.push_remote.owner}:{branch}"
        fields = {"head": head, "base": base, "title": _title(title, is_draft=draft), "body": body}
        return _pull_request(self._api.post(f"{self._repo}/pulls", fields, PullJson))

    def update_pull_request(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields = {}
        if title is not None:
            fields["title"] = _title(title, is_draft=pull.is_draft)
        if body is not None:
            fields["body"] = body
        self._api.request("PATCH", f"{self._repo}/pulls/{pull.number}", fields)

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        path = f"{self._repo}/pulls/{pull.number}/reviews"
        reviews = [review for review in self._api.get_all(path, _Review) if review.state != "PENDING"]
        summaries = [review for review in reviews if review.state != "APPROVED" and not review.dismissed]

        on_lines: list[_LineComment] = []
        for review in reviews:
            if review.comments_count:
                on_lines += self._api.get_all(f"{path}/{review.id}/comments", _LineComment)
        # A conversation is all the comments on one line, and only its first is marked as resolved.
        threads: dict[tuple[str, int, int], list[_LineComment]] = {}
        for comment in sorted(on_lines, key=lambda comment: comment.id):
            threads.setdefault((comment.path, comment.position, comment.original_position), []).append(comment)
        unresolved = []
        for thread in threads.values():
            if thread[0].resolver is None:
                unresolved += thread

        said = self._api.get_all(f"{self._repo}/issues/{pull.number}/comments", CommentJson)
        return self._comments([*summaries, *unresolved, *said])

    def _comments(self, found: Sequence[CommentJson]) -> list[Comment]:
        spoken = [comment for comment in found if comment.body]
        authors = {login_of(comment.user) for comment in spoken}
        writers = set(filter(self.has_write_access, authors))
        comments = []
        for given in spoken:
            author = login_of(given.user)
            kind = "review" if isinstance(given, _Review) else "comment"
            comment = Comment(f"{kind}-{given.id}", author, author in writers, given.body or "", given.html_url)
            if isinstance(given, _LineComment):
                comment = replace(comment, path=given.path, line=given.position or None, diff_hunk=given.diff_hunk)
            comments.append(comment)
        return comments

    def checks(self, pull: PullRequest) -> list[Check]:
        path = f"{self._repo}/commits/{quote(pull.head_commit, safe='')}/status"
        statuses: list[_Status] = self._api.get_all_within(path, _Statuses, lambda page: page.statuses or [])
        checks = []
        for status in statuses:
            state = _CHECK_STATES.get(status.status, "pending")
            log_path = self._log_path(status.target_url, pull.head_commit) if state == "failed" else None
            url = status.target_url
            if re.match(r"/\w", url):  # as those of its own Actions are
                url = urljoin(self.remote.web_url, url)
            checks.append(Check(status.context, state, status.description, url, log_path))
        return checks

    def _log_path(self, page: str, commit: str) -> str | None:
        """Find the log of the job that has this page. Its address has the run's and the job's places, not their ids."""
        wanted = re.search(r"/actions/runs/\d+/jobs/\d+$", page)
        if not wanted:
            return None
        try:
            jobs: list[_Job] = self._api.get_all_within(
                f"{self._repo}/actions/jobs", _Jobs, lambda page: page.jobs or [], status="failure"
            )
        except Refused:  # Forgejo, and Gitea before 1.25
            return None
        job = next((job for job in jobs if job.html_url.endswith(wanted[0])), None)
        return f"{self._repo}/actions/jobs/{job.id}/logs" if job else None

    def check_log(self, check: Check) -> str | None:
        return self._api.log(check.log_path)

    def post_review(self, pull: PullRequest, summary: str, comments: Sequence[LineComment] = ()) -> None:
        on_lines = [{"path": comment.path, "new_position": comment.line, "body": comment.body} for comment in comments]
        review = {"event": "COMMENT", "commit_id": pull.head_commit, "body": summary, "comments": on_lines}
        self._api.request("POST", f"{self._repo}/pulls/{pull.number}/reviews", review)

    def git_variables(self) -> dict[str, str]:
        server = f"{self.remote.location.server}/"
        settings = [(f"http.{server}.extraHeader", f"Authorization: token {self._api.token()}")]
        # Git would send the header on to wherever it is redirected. Of several settings, the longest address wins.
        for url in dict.fromkeys([server, self.remote.url, self.push_remote.push_url]):
            if url.startswith(server):
                settings.append((f"http.{url}.followRedirects", "false"))
        return git_settings_as_variables(settings)


def _title(title: str, *, is_draft: bool) -> str:
    return f"WIP: {title}" if is_draft else title


def _pull_request(found: PullJson) -> PullRequest:
    return replace(
        found.record(),
        title=without_draft_prefix(found.title, _DRAFT),
        is_draft=found.draft or _DRAFT.match(found.title) is not None,
        # Once the branch is deleted, `ref` is the pull request's own.
        head_branch=found.head.label or found.head.ref,
    )
