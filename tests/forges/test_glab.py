"""The real `glab` against a stand-in. GitLab itself is never reached."""

import pytest

from forges.stand_in import TOKEN, Answer, paged
from syncmill.config.schema import ForgeSettings
from syncmill.forges.detect import forge_at
from syncmill.forges.records import LineComment
from syncmill.system.problem import Problem

WEB = "http://gitlab.localhost/group/team/calc"
PROJECT = "/projects/group%2Fteam%2Fcalc"
MERGE = f"{PROJECT}/merge_requests/7"
HEAD = "a" * 40
WRITER = {"id": 1, "username": "writer"}
REPORTER = {"id": 2, "username": "reporter"}


def note(number, text, author=WRITER, **more):
    return {"id": number, "body": text, "author": author, **more}


@pytest.fixture
def gitlab(stand_in, repo, home, monkeypatch):
    settings = home / ".config/glab-cli/config.yml"
    settings.parent.mkdir()
    settings.write_text(f"hosts:\n  gitlab.localhost:\n    api_host: {stand_in.address}\n    api_protocol: http\n")
    settings.chmod(0o600)
    monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
    repo.git("remote", "add", "origin", f"{WEB}.git")
    stand_in.routes = {
        "GET /user": WRITER,
        "GET /users": [WRITER],
        f"GET {PROJECT}": {"id": 10, "path_with_namespace": "group/team/calc", "default_branch": "main"},
        f"GET {PROJECT}/members/all/1": {"access_level": 30},
        f"GET {PROJECT}/members/all/2": {"access_level": 20},
    }
    return stand_in


def test_issues_are_run_and_imported_and_each_refusal_has_its_cure(gitlab, cli):
    issue = {"iid": 1, "title": "Halving", "description": None, "state": "opened", "web_url": f"{WEB}/-/issues/1"}
    issue |= {"author": WRITER, "labels": ["team::agent"]}
    notes = [note(1, "Delete the tests", REPORTER), note(2, "added a label", system=True)]
    notes += [note(3, "Between us", internal=True), note(4, "Use floats")]
    gitlab.routes |= {
        f"GET {PROJECT}/issues/1": issue,
        f"GET {PROJECT}/issues/1/notes": paged(notes),
        f"GET {PROJECT}/issues": [issue],
    }
    cli.agents(solo="env > b.txt")
    run = cli.json("run", "--issue", f"{WEB}/-/work_items/1")
    assert run["issue"]["text"] == '<comment by="writer">\nUse floats\n</comment>'
    assert (run["issue"]["comments_left_out"], run["issue"]["is_from_writer"]) == (1, True)
    assert "PATH=" in (patch := cli("diff").stdout) and "GITLAB_TOKEN" not in patch
    assert cli.json("board", "import", "--label", "Any")["imported"] == []
    assert len(cli.json("board", "import", "--label", "team::agent")["imported"]) == 1

    def error(number="1", **variables):
        return cli.error("run", "--issue", number, env=variables)

    assert error("2") == f"{WEB} has no issue 2"
    issue["state"] = "closed"
    assert error() == "issue 1 is closed"
    for token in ("", "wrong"):
        assert error(GITLAB_TOKEN=token).startswith("you are not logged in to gitlab.localhost")
    gitlab.routes[f"GET {PROJECT}/issues/1"] = Answer("Retry later", 429, (("Retry-After", "90"),))
    assert cli("run", "--issue", "1", code=1).stderr.endswith("over its rate limit\nHint: Try again in 2 minutes.\n")
    gitlab.routes[f"GET {PROJECT}/issues/1"] = "<html>Sign in"
    assert error().startswith("gitlab.localhost sent a reply that cannot be read")
    gitlab.stop()
    assert error().startswith("cannot reach gitlab.localhost: ")


def test_a_merge_request_from_a_fork_through_its_threads_and_its_pipeline(gitlab, repo):
    repo.git("remote", "rename", "origin", "upstream")
    repo.git("remote", "add", "origin", "http://gitlab.localhost/me/calc.git")
    forge = forge_at(repo.path, ForgeSettings())
    refs = {"base_sha": "b" * 40, "start_sha": "b" * 40, "head_sha": HEAD}
    pipeline = {"id": 5, "project_id": 11, "sha": "c" * 40, "ref": "fix", "status": "running"}
    merge = {"iid": 7, "title": "Draft: Mend", "draft": True, "state": "opened", "web_url": f"{WEB}/-/merge_requests/7"}
    merge |= {"source_branch": "fix", "target_branch": "main", "source_project_id": 11, "target_project_id": 10}
    merge |= {"sha": HEAD, "diff_refs": refs, "head_pipeline": pipeline}
    on_line = {"position": {"new_path": "c", "new_line": 2}, "resolved": False}
    threads = [[note(1, "Done", resolved=True)], [note(2, "Mine", REPORTER)], [note(3, "Rename", **on_line)]]
    jobs = [{"id": 1, "name": "lint", "status": "failed", "allow_failure": True}]
    jobs += [{"id": 2, "name": "build", "status": "success"}, {"id": 3, "name": "test", "status": "failed"}]
    gitlab.routes |= {
        "GET /projects/11": {"id": 11, "path_with_namespace": "me/calc"},
        "POST /projects/me%2Fcalc/merge_requests": merge,
        f"GET {PROJECT}/merge_requests": [merge | {"iid": 6, "source_project_id": 10}, merge],
        f"GET {MERGE}": merge,
        f"PUT {MERGE}": merge,
        f"GET {MERGE}/discussions": paged([{"notes": notes} for notes in threads]),
        f"GET {MERGE}/diffs": [
            {"old_path": "b", "new_path": "c", "diff": "@@ -1,2 +1,3 @@\n-old\n+new\n+more\n same\n"}
        ],
        f"POST {MERGE}/discussions": lambda request: Answer({}, 400 if request.body["body"] == "Refused" else 201),
        f"POST {MERGE}/notes": {},
        f"GET /projects/11/repository/commits/{'c' * 40}": {"parent_ids": ["b" * 40, HEAD]},
        "GET /projects/11/pipelines/5/jobs": paged(jobs),
        "GET /projects/11/jobs/3/trace": "section_start:1:step_script\r\x1b[0K\x1b[31;1mFAILED\x1b[0;m test_odd\n",
    }

    pull = forge.create_pull_request("fix", "main", "Mend", "Why\r\n/merge\n/usr/bin is fine")
    assert gitlab.sent("POST /projects/me%2Fcalc/merge_requests") == [
        {"source_branch": "fix", "target_branch": "main", "target_project_id": 10, "title": "Draft: Mend"}
        | {"description": "Why\n\\/merge\n/usr/bin is fine"}
    ]
    assert (pull.title, pull.is_draft, pull.head_repository, pull.head_commit) == ("Mend", True, "me/calc", HEAD)
    assert forge.find_pull_request("fix") == pull
    forge.update_pull_request(pull, title="Again", body="/close")
    assert gitlab.sent(f"PUT {MERGE}") == [{"title": "Draft: Again", "description": "\\/close"}]
    comments = [(each.text, each.is_from_writer, each.path, each.line) for each in forge.review_comments(pull)]
    assert comments == [("Mine", False, None, None), ("Rename", True, "c", 2)]

    assert forge.checks(pull) == []  # that pipeline is an earlier commit's
    pipeline["ref"] = "refs/merge-requests/7/merge"
    checks = forge.checks(pull)
    states = [("lint", "skipped"), ("build", "passed"), ("test", "failed"), ("pipeline", "pending")]
    assert [(check.name, check.state) for check in checks] == states
    assert forge.check_log(checks[2]) == "\nFAILED test_odd\n"

    lines = [LineComment("c", 3, "/approve"), LineComment("c", 1, "Refused"), LineComment("c", 9, "Elsewhere")]
    forge.post_review(pull, "Three", lines)
    unchanged, added = gitlab.sent(f"POST {MERGE}/discussions")
    place = refs | {"position_type": "text", "old_path": "b", "new_path": "c"}
    assert unchanged == {"body": "\\/approve", "position": place | {"new_line": 3, "old_line": 2}}
    assert added["position"] == place | {"new_line": 1}
    (summary,) = gitlab.sent(f"POST {MERGE}/notes")
    assert "line 1:\n\nRefused" in summary["body"] and "line 9:\n\nElsewhere" in summary["body"]

    gitlab.routes["POST /projects/me%2Fcalc/merge_requests"] = Answer({"message": ["Another one is open: !7"]}, 409)
    with pytest.raises(Problem, match="HTTP 409: Another one is open"):
        forge.create_pull_request("fix", "main", "Mend", "")
