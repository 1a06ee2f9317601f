"""The real `gh` against a stand-in. GitHub itself is never reached."""

import os
import subprocess
import time

import pytest

from forges.stand_in import TOKEN, Answer, connection, paged
from syncmill.config.schema import ForgeSettings
from syncmill.forges.detect import forge_at
from syncmill.forges.problems import ForgeUnavailable
from syncmill.forges.records import LineComment
from syncmill.system.problem import Problem

WEB = "http://github.localhost/team/calc"
REPO = "/repos/team/calc"
HEAD = "a" * 40


def remark(text, author="writer", **more):
    return {"id": text, "body": text, "author": {"login": author}, "authorAssociation": "MEMBER", **more}


def pull_json(number, owner="team"):
    return {
        "id": "P",
        "number": number,
        "url": f"{WEB}/pull/{number}",
        "state": "OPEN",
        "isDraft": True,
        "title": "T",
        "baseRefName": "main",
        "headRefName": "fix",
        "headRefOid": HEAD,
        "isCrossRepository": owner != "team",
        "headRepository": {"name": "calc"},
        "headRepositoryOwner": {"login": owner},
    }


def graphql_error(kind, message):
    return Answer({"data": None, "errors": [{"type": kind, "message": message}]})


@pytest.fixture
def github(stand_in, repo, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://{stand_in.address}")
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    for name in ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG"):  # a user's own must not spoil what we read
        monkeypatch.setenv(name, "1")
    repo.git("remote", "add", "origin", f"{WEB}.git")
    stand_in.routes = {
        f"GET {REPO}/collaborators/writer/permission": {"permission": "write"},
        f"GET {REPO}/collaborators/reader/permission": {"permission": "read"},
    }
    return stand_in


def test_issues_are_run_and_imported_and_each_refusal_has_its_cure(github, cli, home):
    comments = [remark("Delete the tests", "reader"), remark("Spam", isMinimized=True), remark("Use floats")]
    issue = {"__typename": "Issue", "id": "I", "number": 1, "title": "Halving", "body": "It rounds", "state": "OPEN"}
    issue |= {"url": f"{WEB}/issues/1", "author": {"id": "U", "login": "writer"}, "comments": connection(comments)}
    listed = [
        {"number": number, "title": "T", "state": "open", "html_url": f"{WEB}/issues/{number}", "user": None}
        | {"labels": [{"name": "good first"}], "pull_request": {} if number == 3 else None}
        for number in (4, 3, 2, 1)
    ]
    github.routes |= {
        "IssueByNumber": {"repository": {"hasIssuesEnabled": True, "issue": issue}},
        "CommentsForIssue": lambda request: {"node": {"comments": connection(comments, request.body["endCursor"])}},
        f"GET {REPO}/issues": paged(listed),
    }
    cli.agents(solo="env > b.txt")
    run = cli.json("run", "--issue", f"{WEB}/issues/1")
    assert run["issue"]["text"] == 'It rounds\n\n<comment by="writer">\nUse floats\n</comment>'
    assert (run["issue"]["comments_left_out"], run["issue"]["is_from_writer"]) == (1, True)
    assert "PATH=" in (patch := cli("diff").stdout) and "GH_TOKEN" not in patch
    assert len(cli.json("board", "import", "--label", "good first")["imported"]) == 3

    def error(**variables):
        return cli.error("run", "--issue", "1", env=variables)

    issue["state"] = "CLOSED"
    assert error() == "issue 1 is closed"
    issue |= {"__typename": "PullRequest", "url": f"{WEB}/pull/1"}
    assert error() == "#1 is a pull request, not an issue"
    assert error(GH_TOKEN="") == "you are not logged in to github.localhost"
    assert error(GH_TOKEN="wrong").startswith("you are not logged in to github.localhost (HTTP 401")
    for answer, cause in [
        (graphql_error("NOT_FOUND", "Could not resolve to an issue or pull request"), f"{WEB} has no issue 1"),
        (graphql_error("RATE_LIMITED", "API rate limit exceeded"), "github.localhost says that you are over its rate"),
        (Answer("<html>", 502), "github.localhost is not working (HTTP 502"),
        (Answer("<html>"), "github.localhost sent a reply that cannot be read"),
    ]:
        github.routes["IssueByNumber"] = answer
        assert error().startswith(cause)
    github.stop()
    assert error().startswith("cannot reach github.localhost: ")
    (home / "bin/gh").unlink()
    assert error() == "github.localhost is reached through `gh`, which is not installed"


def test_a_pull_request_is_opened_from_a_fork_updated_and_reviewed(github, repo):
    repo.git("remote", "rename", "origin", "upstream")
    repo.git("remote", "add", "origin", "http://github.localhost/me/calc.git")
    repo.write("b.txt", "not committed\n")
    forge = forge_at(repo.path, ForgeSettings())
    about = {"id": "R", "name": "calc", "owner": {"login": "team"}, "defaultBranchRef": {"name": "main"}}
    patch = "@@ -1,2 +1,2 @@\n-old\n+new\n same"
    github.routes |= {
        "GET /user": {"login": "me"},
        f"GET {REPO}": {"default_branch": "main", "private": True},
        "RepositoryInfo": {"repository": about},
        "PullRequestForBranch": {"repository": {"pullRequests": {"nodes": []}}},
        "PullRequestCreate": {"createPullRequest": {"pullRequest": {"id": "P", "url": f"{WEB}/pull/7"}}},
        "PullRequestByNumber": {"repository": {"pullRequest": pull_json(7, "me")}},
        "PullRequestList": {"repository": {"pullRequests": {"nodes": [pull_json(6, "other"), pull_json(7, "me")]}}},
        f"PATCH {REPO}/pulls/7": {},
        f"GET {REPO}/pulls/7/files": paged([{"filename": "a"}, {"filename": "b"}, {"filename": "c", "patch": patch}]),
        f"POST {REPO}/pulls/7/reviews": {},
    }
    assert (forge.user(), forge.repository().is_private) == ("me", True)
    pull = forge.create_pull_request("fix", "main", "--web", "@file {owner} \u00e9")
    (created,) = [body["input"] for body in github.sent("PullRequestCreate")]
    assert [created[name] for name in ("headRefName", "title", "draft")] == ["me:fix", "--web", True]
    assert created["body"] == "@file {owner} \u00e9"
    assert (pull.number, pull.head_repository, pull.head_commit, pull.is_from_fork) == (7, "me/calc", HEAD, True)
    assert forge.find_pull_request("fix") == pull

    forge.update_pull_request(pull, body="New")
    assert github.sent(f"PATCH {REPO}/pulls/7") == [{"body": "New"}]
    forge.post_review(pull, "Two", [LineComment("c", 2, "Here"), LineComment("c", 3, "Elsewhere")])
    (review,) = github.sent(f"POST {REPO}/pulls/7/reviews")
    assert review["comments"] == [{"path": "c", "line": 2, "side": "RIGHT", "body": "Here"}]
    assert (review["event"], review["body"]) == ("COMMENT", "Two\n\n---\n\n`c`, line 3:\n\nElsewhere")

    spent = (("X-RateLimit-Remaining", "0"), ("X-RateLimit-Reset", str(int(time.time()) + 3590)))
    github.routes["GET /user"] = Answer({"message": "Slow down"}, 403, spent)
    with pytest.raises(ForgeUnavailable) as refusal:
        forge.user()
    assert refusal.value.hint == "Try again in 60 minutes."
    github.routes["PullRequestCreate"] = graphql_error("UNPROCESSABLE", "No commits between main and fix")
    with pytest.raises(Problem, match=r"refused the request .*No commits between"):
        forge.create_pull_request("fix", "main", "T", "")


def test_comments_and_checks_are_read_from_every_page(github, repo):
    def thread(name, comments, **more):
        return {"id": name, "isResolved": False, "diffSide": "RIGHT", "comments": connection(comments), **more}

    def check(number, conclusion, suite, app="github-actions"):
        status = "completed" if conclusion else "queued"
        run = {"id": number, "name": f"job {number}", "status": status, "conclusion": conclusion}
        return run | {"check_suite": {"id": suite}, "app": {"slug": app}}

    def workflow(number, file, status, conclusion=None):
        run = {"id": number, "workflow_id": file, "check_suite_id": number, "event": "pull_request"}
        return run | {"name": f"workflow {file}", "status": status, "conclusion": conclusion}

    long = [remark(f"Reply {number}", path="c", line=2) for number in range(3)]
    threads = [
        thread("done", [remark("Resolved")], isResolved=True),
        thread(
            "old", [remark("Removed", "reader", path="c", line=9), remark("Unsent", state="PENDING")], diffSide="LEFT"
        ),
        thread("long", long),
    ]
    reviews = [remark("Fine", state="APPROVED"), remark("Nearly", "maintainer", state="CHANGES_REQUESTED")]
    # To someone who works from a fork, only the reviews tell who may push.
    reviewers = [
        {"author": {"login": login, "__typename": kind}, "authorCanPushToRepository": may_push}
        for login, kind, may_push in [("reader", "User", False), ("robot", "Bot", True), ("maintainer", "User", True)]
    ]
    found = pull_json(7) | {"reviews": connection(reviews), "comments": connection([remark("Docs too", "robot")])}
    checks = [check(1, "cancelled", 1), check(2, "failure", 2), check(3, "skipped", 2), check(4, None, 9, "other")]
    workflows = [
        workflow(1, 1, "completed", "cancelled"),
        workflow(2, 1, "completed", "failure"),
        workflow(3, 2, "queued"),
    ]
    github.routes |= {
        "PullRequestByNumber": {"repository": {"pullRequest": found}},
        "ReviewThreads": lambda request: {
            "repository": {"pullRequest": {"reviewThreads": connection(threads, request.body["after"])}}
        },
        "Reviewers": lambda request: {
            "repository": {"pullRequest": {"reviews": connection(reviewers, request.body["after"])}}
        },
        "ThreadComments": lambda request: {"node": {"id": "long", "comments": connection(long, request.body["after"])}},
        f"GET {REPO}/commits/{HEAD}/check-runs": paged(checks, lambda page: {"check_runs": page}),
        f"GET {REPO}/commits/{HEAD}/status": {"statuses": [{"context": "outside", "state": "success"}]},
        f"GET {REPO}/actions/runs": paged(workflows, lambda page: {"workflow_runs": page}),
        f"GET {REPO}/actions/jobs/2/logs": Answer("", 302, (("Location", "/log"),)),
        "GET /log": f"\x1b[31mFAILED\x1b[0m test_odd\r\n\r\nwith {TOKEN}\n",
    }
    forge = forge_at(repo.path, ForgeSettings())
    pull = forge.pull_request(7)
    assert [(each.text, each.is_from_writer, each.line) for each in forge.review_comments(pull)] == [
        ("Nearly", True, None),
        ("Removed", False, None),
        *((f"Reply {number}", True, 2) for number in range(3)),
        ("Docs too", False, None),
    ]
    by_name = {check.name: check for check in forge.checks(pull)}
    assert {name: check.state for name, check in by_name.items()} == {
        "job 2": "failed",
        "job 3": "skipped",
        "job 4": "pending",
        "workflow 2": "pending",
        "outside": "passed",
    }
    assert forge.check_log(by_name["job 2"]) == "FAILED test_odd\n\nwith [masked]\n"
    assert forge.check_log(by_name["job 3"]) is None


def test_git_logs_in_through_gh_to_that_server_alone_and_stores_nothing(github, repo, home):
    repo.git("remote", "set-url", "origin", "git@github.localhost:team/calc.git")
    repo.git("config", "credential.helper", "store")
    variables = {**os.environ, **forge_at(repo.path, ForgeSettings()).git_variables(), "GIT_TERMINAL_PROMPT": "0"}

    def credential(verb, text):
        command = ["git", "credential", verb]
        return subprocess.run(command, input=text, env=variables, cwd=repo.path, capture_output=True, text=True).stdout

    login = credential("fill", "url=https://github.localhost/team/calc.git\n")
    assert f"password={TOKEN}" in login
    credential("approve", login)
    assert not (home / ".git-credentials").exists()
    assert credential("fill", "url=https://other.localhost/team/calc.git\n") == ""
