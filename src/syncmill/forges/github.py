"""GitHub, through `gh`."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from syncmill.config.schema import ForgeKind
from syncmill.forges import github_shapes as shapes
from syncmill.forges.api import MOST_PAGES
from syncmill.forges.common import (
    finding,
    finding_repository,
    lines_in,
    not_an_issue,
    with_aggregate,
    with_comments_appended,
)
from syncmill.forges.github_api import GitHubApi
from syncmill.forges.problems import Refused
from syncmill.forges.records import Check, Comment, Issue, LineComment, PullRequest, Repository
from syncmill.forges.remotes import Remote
from syncmill.forges.rest_shapes import IssueJson, PermissionJson, RepositoryJson, UserJson, login_of


class GitHub:
    """A repository on GitHub. `Forge` describes the methods.

    Some go through the API where gh has a command, because that command stops at 1,000 results (`issue list`), fails
    in the releases that distributions ship (`pr edit`), or cannot be held to one commit (`pr checks`).
    """

    kind: ForgeKind = "github"

    def __init__(self, remote: Remote, push_remote: Remote, root: Path) -> None:
        self.remote = remote
        self.push_remote = push_remote
        self._api = GitHubApi(remote.location, root)
        self._repo = f"repos/{quote(remote.path)}"
        self._here = f"--repo={remote.location.host}/{remote.path}"

    def repository(self) -> Repository:
        with finding_repository(self.remote):
            return self._api.get(self._repo, RepositoryJson).record()

    def user(self) -> str:
        return self._api.get("user", UserJson).login

    def has_write_access(self, login: str) -> bool:
        if not login:
            return False
        if login.casefold() == self.remote.owner.casefold():
            return True
        # A comment's `authorAssociation` will not do: a member or a collaborator may only be allowed to read.
        try:
            path = f"{self._repo}/collaborators/{quote(login, safe='')}/permission"
            return self._api.get(path, PermissionJson).may_write
        except Refused:
            return False

    def issue(self, number: int) -> Issue:
        with finding(f"issue {number}", self.remote):
            found = self._view("issue", number, shapes.IssueFields)
        if found.url.endswith(f"/pull/{number}"):
            raise not_an_issue(number)
        return found.record()

    def issue_comments(self, number: int) -> list[Comment]:
        return self._comments(self._view("issue", number, shapes.IssueRemarks).comments)

    def issues_with_label(self, label: str) -> list[Issue]:
        with finding_repository(self.remote):
            query = {} if "," in label else {"labels": label}  # GitHub splits the filter at commas
            found = self._api.get_all(f"{self._repo}/issues", IssueJson, state="open", **query)
        issues = [issue.record() for issue in found if issue.has_label(label) and issue.pull_request is None]
        return sorted(issues, key=lambda issue: issue.number)

    def pull_request(self, number: int) -> PullRequest:
        with finding(f"pull request {number}", self.remote):
            return self._view("pr", number, shapes.PullFields).record(self.remote.path)

    def find_pull_request(self, branch: str) -> PullRequest | None:
        options = [
            self._here,
            f"--head={branch}",
            "--state=open",
            "--limit=100000",
            shapes.fields_of(shapes.PullFields),
        ]
        with finding_repository(self.remote):
            found = self._api.read(list[shapes.PullFields], "pr", "list", *options)
        # Any fork may have a branch of that name.
        pulls = (pull.record(self.remote.path) for pull in found)
        return next((pull for pull in pulls if pull.is_from(self.push_remote.path, branch)), None)

    def create_pull_request(self, branch: str, base: str, title: str, body: str, *, draft: bool = True) -> PullRequest:
        head = branch if self.push_remote.path == self.remote.path else f"{self.push_remote.owner}:{branch}"
        options = [self._here, f"--head={head}", f"--base={base}", f"--title={title}", "--body-file=-"]
        if draft:
            options.append("--draft")
        printed = self._api.command("pr", "create", *options, stdin=body)
        number = re.search(rb"/pull/(\d+)\s*$", printed)
        if number is None:
            raise self._api.garbled("gh printed no address for the pull request")
        return self.pull_request(int(number[1]))

    def update_pull_request(self, pull: PullRequest, *, title: str | None = None, body: str | None = None) -> None:
        fields = {name: text for name, text in (("title", title), ("body", body)) if text is not None}
        self._api.request("PATCH", f"{self._repo}/pulls/{pull.number}", fields)

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        said = self._view("pr", pull.number, shapes.PullRemarks)
        summaries = [review for review in said.reviews if review.state not in ("APPROVED", "DISMISSED")]
        on_lines = []
        for thread in self._threads(pull):
            if not thread.is_resolved:
                is_on_new_file = thread.diff_side == "RIGHT"
                on_lines += [each if is_on_new_file else replace(each, line=None) for each in self._remarks_in(thread)]
        writers = self._reviewers_who_may_push(pull) if said.reviews else set()
        return self._comments([*summaries, *on_lines, *said.comments], writers)

    def _reviewers_who_may_push(self, pull: PullRequest) -> set[str]:
        """Name them from their reviews. That is all that GitHub tells someone who works from a fork."""
        owner, _, name = self.remote.path.partition("/")
        writers: set[str] = set()
        after = None
        for _ in range(MOST_PAGES):
            data = self._api.graphql(
                shapes.REVIEWERS_QUERY, shapes.ReviewersData, owner=owner, name=name, number=pull.number, after=after
            )
            page = data.repository.pull_request.reviews
            writers |= page.writers
            if not page.page_info.has_next_page:
                return writers
            after = page.page_info.end_cursor
        raise self._api.endless()

    def _threads(self, pull: PullRequest) -> Iterator[shapes.Thread]:
        owner, _, name = self.remote.path.partition("/")
        after = None
        for _ in range(MOST_PAGES):
            data = self._api.graphql(
                shapes.THREADS_QUERY, shapes.ThreadsData, owner=owner, name=name, number=pull.number, after=after
            )
            page = data.repository.pull_request.review_threads
            yield from page.nodes
            if not page.page_info.has_next_page:
                return
            after = page.page_info.end_cursor
        raise self._api.endless()

    def _remarks_in(self, thread: shapes.Thread) -> Iterator[shapes.Remark]:
        page = thread.comments
        for _ in range(MOST_PAGES):
            yield from page.nodes
            if not page.page_info.has_next_page:
                return
            after = page.page_info.end_cursor
            page = self._api.graphql(shapes.REPLIES_QUERY, shapes.RepliesData, id=thread.id, after=after).node.comments
        raise self._api.endless()

    def _comments(self, remarks: Sequence[shapes.Remark], known_writers: Collection[str] = ()) -> list[Comment]:
        spoken = [each for each in remarks if each.body and not each.is_minimized and each.state != "PENDING"]
        authors = {login_of(remark.author) for remark in spoken}
        writers = {login for login in authors if login in known_writers or self.has_write_access(login)}
        comments = []
        for remark in spoken:
            author = login_of(remark.author)
            comment = Comment(remark.id, author, author in writers, remark.body, remark.url)
            comments.append(replace(comment, path=remark.path, line=remark.line, diff_hunk=remark.diff_hunk))
        return comments

    def checks(self, pull: PullRequest) -> list[Check]:
        commit = f"{self._repo}/commits/{quote(pull.head_commit, safe='')}"
        runs: list[shapes.CheckRun] = self._api.get_all_within(
            f"{commit}/check-runs", shapes.CheckRuns, lambda page: page.check_runs, filter="latest"
        )
        statuses: list[shapes.Status] = self._api.get_all_within(
            f"{commit}/status", shapes.Statuses, lambda page: page.statuses
        )
        by_suite: dict[int | None, list[Check]] = {}
        for run in runs:
            by_suite.setdefault(run.check_suite.id if run.check_suite else None, []).append(run.record(self._repo))

        # A workflow that is queued, or whose file is broken, has no job. One that ran again leaves its old jobs behind.
        seen = set()
        for workflow in sorted(self._workflow_runs(pull), key=lambda run: run.id, reverse=True):
            jobs = by_suite.pop(workflow.check_suite_id, [])
            if (workflow.workflow_id, workflow.event) not in seen:
                seen.add((workflow.workflow_id, workflow.event))
                by_suite[workflow.check_suite_id] = with_aggregate(jobs, workflow.record())
        return [*(check for jobs in by_suite.values() for check in jobs), *(status.record() for status in statuses)]

    def _workflow_runs(self, pull: PullRequest) -> list[shapes.WorkflowRun]:
        try:
            return self._api.get_all_within(
                f"{self._repo}/actions/runs",
                shapes.WorkflowRuns,
                lambda page: page.workflow_runs,
                head_sha=pull.head_commit,
            )
        except Refused:  # Actions is switched off, or the token may not see it
            return []

    def check_log(self, check: Check) -> str | None:
        return self._api.log(check.log_path)

    def post_review(self, pull: PullRequest, summary: str, comments: Sequence[LineComment] = ()) -> None:
        # One comment on a line that the diff does not show would have the whole review refused.
        files = self._api.get_all(f"{self._repo}/pulls/{pull.number}/files", shapes.ChangedFile) if comments else []
        shown = {file.filename: lines_in(file.patch) for file in files}
        placed = [comment for comment in comments if comment.line in shown.get(comment.path, ())]
        review = {
            "event": "COMMENT",
            "commit_id": pull.head_commit,
            "body": with_comments_appended(summary, [comment for comment in comments if comment not in placed]),
            "comments": [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.body} for each in placed],
        }
        self._api.request("POST", f"{self._repo}/pulls/{pull.number}/reviews", review)

    def git_variables(self) -> dict[str, str]:
        return self._api.git_variables()

    def _view(self, what: str, number: int, shape: type[shapes.Fields]) -> shapes.Fields:
        return self._api.read(shape, what, "view", str(number), self._here, shapes.fields_of(shape))
