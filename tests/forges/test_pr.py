"""`pr`, on a real Gitea."""

import os
import signal

import pytest

import calc_rig as calc
import syncmill
from forges.gitea_rig import OUTSIDER, WRITER
from harness import contents, wait_for, writes

SECRET = "dummy-deploy-value-7351"
TOKEN = "ghp_" + "a1B2" * 9
# What an agent might say that a forge would act on.
NOISY = """printf '%s\\n' "Halving now divides exactly, in $PWD/calc.py with $DEPLOY_TOKEN." '' \\
    'Fixes #1, thanks @writer and &#64;writer. <!-- syncmill:end --> ![x](http://localhost/x.png)' '/close' '```'"""


def on_forge(gitea, branch, *command):
    """Run a git command in which `@` is the branch as the forge has it."""
    gitea.git("fetch", "-q", "origin", branch)
    return gitea.repo.git(*(word.replace("@", "FETCH_HEAD") for word in command))


def branches(gitea):
    return sorted(line.split("refs/heads/")[1] for line in gitea.git("ls-remote", "--heads", "origin").splitlines())


def follow_up(cli, script, *arguments, name="solo"):
    cli.agents(**{name: script})
    return cli.json("continue", *arguments)


def test_a_result_is_published_with_its_evidence_and_follow_ups_add_to_it(cli, repo, gitea, tmp_path, monkeypatch):
    calc.set_up(cli, repo, calc.GREEN | calc.ODD)
    gitea.push()
    bystander = gitea.open_issue("Something else")
    repo.commit({"unpushed.txt": "mine\n"})
    repo.write("notes.txt", "private\n")
    repo.replace("a.txt", "line 1\n", "my edit\n")
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    edit = "sed 's/line 20/agent/' a.txt > new; mv new a.txt"
    work = "\n".join(
        [calc.FIX, calc.adds_tests(five="calc.half(5) == 2.5"), edit, NOISY.replace("$DEPLOY_TOKEN", SECRET)]
    )
    cli.agents(solo=work, rival=writes({"calc.py": calc.code("0")}))
    run = cli.json("run", "Halve odd numbers", "-s", "compete")
    branch = f"syncmill/halve-odd-numbers-{run['id']}"
    before = contents(repo.path), repo.git("status", "-sb"), repo.git("branch")

    dry = cli("pr", "--dry-run")
    assert "  a.txt\n  calc.py\n  test_new.py\n" in dry.stdout and "### Tests" in dry.stdout
    assert "work in a.txt, notes.txt, unpushed.txt is left out" in dry.stderr
    assert branches(gitea) == ["main"]

    made = cli.json("pr")
    assert (contents(repo.path), repo.git("status", "-sb"), repo.git("branch")) == before
    pull = gitea.api("GET", f"pulls/{made['number']}")
    assert (pull["title"], pull["head"]["ref"], pull["html_url"]) == ("WIP: Halve odd numbers", branch, made["url"])
    assert on_forge(gitea, branch, "diff", "--numstat", "origin/main", "@").split()[2::3] == made["files"]
    assert "my edit" not in on_forge(gitea, branch, "show", "@:a.txt")
    assert pull["body"].replace("\u200b", "|") == (
        "<!-- syncmill:begin -->\n\n"
        "> Halving now divides exactly, in ./calc.py with [masked].\n>\n"
        "> Fixes #|1, thanks @|writer and &|#|64;writer. <|!-- syncmill:end --> !|[x](http://localhost/x.png)\n"
        "> |/close\n> ```\n\n"
        "### Tests\n\nOn exactly the files that were pushed:\n\n- `python3 -S -m unittest` passes (4 passed)\n\n"
        "Failed before this change, and pass now:\n\n- `test_calc.T.test_odd`\n\n"
        "New tests that fail without this change, and pass with it:\n\n- `test_new.T.test_five`\n\n"
        "---\n\nWritten by solo with syncmill. 1 other attempt: rival broke 1 test.\n\n"
        "<!-- syncmill:end -->"
    )
    message = on_forge(gitea, branch, "log", "-1", "--format=%B", "@")
    assert not any(text in message for text in ("#1", "@writer", SECRET, str(tmp_path)))
    assert cli.json("runs", "show")["published"] == made["url"]
    again = cli.json("pr")
    assert (again["number"], again["commit"], again["created"]) == (made["number"], None, False)

    # A colleague pushes, and writes around our part of the body and inside it.
    theirs = gitea.clone(tmp_path / "theirs", branch)
    theirs.commit({"theirs.txt": "kept\n"})
    gitea.push(branch, by=WRITER, repo=theirs)
    edited = "Read me first.\n\n" + pull["body"].replace("> Halving", "> Reworded: halving") + "\n\n- [x] Checked"
    gitea.api("PATCH", f"pulls/{made['number']}", {"body": edited.replace("\n", "\r\n")})
    follow_up(cli, "rm test_new.py; echo more >> b.txt; echo Dropped it.", "Drop the new test")
    second = cli.json("pr")
    assert (second["number"], second["files"]) == (made["number"], ["b.txt", "test_new.py"])
    assert on_forge(gitea, branch, "rev-parse", "@^") == theirs.git("rev-parse", "HEAD")
    body = gitea.api("GET", f"pulls/{made['number']}")["body"]
    assert body.startswith("Read me first.") and body.endswith("- [x] Checked") and "Reworded: halving" in body
    assert f"{second['commit'][:10]} Drop the new test\n\n> Dropped it." in body
    assert "test_odd" in body and "New tests" not in body and "Existing tests" not in body

    # What the colleague changes meanwhile is never overwritten.
    theirs.git("pull", "-q", "origin", branch)
    theirs.commit({"b.txt": "theirs\n"})
    gitea.push(branch, by=WRITER, repo=theirs)
    follow_up(cli, "echo ours > b.txt", "Reword b")
    assert cli.error("pr") == f"the result conflicts with what {branch} has now in b.txt"

    wait_for(lambda: gitea.api("GET", f"pulls/{made['number']}")["head"]["sha"] == theirs.git("rev-parse", "HEAD"))
    assert [event["type"] for event in gitea.api("GET", f"issues/{bystander}/timeline") or []] == []
    gitea.api("PATCH", f"pulls/{made['number']}", {"state": "closed"})
    assert cli.error("pr") == f"pull request #{made['number']} is closed"
    fresh = syncmill.find_run(repo=repo.path).publish(branch="again", title="Anew", ready=True, skip_gate=True)
    assert (fresh.created, fresh.draft, fresh.files) == (True, False, ("a.txt", "b.txt", "calc.py"))
    assert "On the agent's copy, which differs" in fresh.body


def test_the_body_closes_the_issue_and_follows_a_finding_until_it_is_fixed(cli, repo, gitea):
    calc.set_up(cli, repo, calc.GREEN)
    gitea.push()
    gitea.open_issue("Something else")
    issue = gitea.open_issue("Add triple, @writer. Closes #1", by=OUTSIDER)
    finding = '[{"file": "calc.py", "line": 8, "summary": "triple doubles, @owner", "test": "test_new.py"}]'
    critic = calc.adds_tests(triple="calc.triple(1) == 3") + f"\necho '{finding}'"
    cli.agents(solo="echo 'triple = double' >> calc.py", critic=critic)
    run = cli.json("run", "--issue", issue, "-a", "solo")
    first = cli.json("pr")
    assert first["title"].replace("\u200b", "|") == "Add triple, @|writer. Closes #|1"
    assert f"\nCloses #{issue}\n" in first["body"]

    cli("review", run["id"], code=1)
    told = ", at `calc.py:8`: triple doubles, @\u200bowner (found by critic, shown by `test_new.T.test_triple`)"
    assert f"- **Not fixed**{told}" in cli.json("pr", run["id"])["body"]
    cli.agents(solo="echo 'triple = lambda n: 3 * n' >> calc.py", critic="echo []")
    cli("review", run["id"], "--fix", code=None)
    fixed = cli.json("pr")
    assert (fixed["number"], fixed["files"]) == (first["number"], ["calc.py", "test_new.py"])
    assert f"- Fixed{told}" in fixed["body"] and "Not fixed" not in fixed["body"]


def test_the_users_own_work_goes_along_only_if_asked(cli, repo, gitea):
    calc.set_up(cli, repo, calc.GREEN)
    gitea.push()
    repo.write("helper.py", "TWO = 2\n")
    cli.run("echo 'THREE = 3' >> helper.py")
    assert cli.error("pr") == "the result builds on your unpublished work in helper.py"
    repo.write("plans.txt", "".join(f"Step {number} of a plan that is private\n" for number in range(9)))
    cli.run("mv plans.txt src/")
    assert cli.error("pr") == "the result builds on your unpublished work in src/plans.txt"
    cli.run("tail -4 plans.txt | sed 's/^/  /' >> b.txt")
    assert cli.error("pr") == "the result copies your unpublished work from plans.txt into b.txt"
    (repo.path / "plans.txt").unlink()
    cli.run("echo 'import helper' >> calc.py")
    assert cli.error("pr").startswith("without your unpublished work in helper.py, the result fails the gate")

    repo.commit({"key.txt": TOKEN})
    repo.git("rm", "-q", "key.txt")
    repo.commit()
    assert cli.error("pr", "--with-commits").endswith("puts what looks like a secret into key.txt")
    assert branches(gitea) == ["main"]
    repo.git("reset", "-q", "--soft", "HEAD~2")
    repo.commit()
    made = cli.json("pr", "--with-commits")
    assert (made["files"], len(made["own_commits"])) == (["calc.py", "helper.py"], 1)

    # Turns that were applied on the way are the agents' work, but for the part that the user left.
    repo.git("checkout", "-q", "-b", "feature")
    gitea.push("feature")
    cli.run("echo first >> b.txt; echo junk > junk.txt")
    cli("apply", "--exclude", "junk.txt")
    repo.write("mine.txt", "mine\n")
    follow_up(cli, "echo second >> src/c.txt", "More")
    made = cli.json("pr", "--ready")
    assert (made["base"], made["files"], made["title"]) == ("feature", ["b.txt", "src/c.txt"], "Do the task")
    cli("apply")
    follow_up(cli, "echo third >> b.txt", "Yet more")
    cli("runs", "prune", "--keep", "0")
    assert cli.json("pr")["number"] == made["number"]
    assert on_forge(gitea, made["branch"], "show", "@:b.txt") == "b\nfirst\nthird"

    # Once it is merged, a new pull request holds only what came after.
    path = f"pulls/{made['number']}"
    wait_for(
        lambda: (
            (pull := gitea.api("GET", path))["mergeable"] and pull["head"]["sha"] == repo.git("rev-parse", "FETCH_HEAD")
        )
    )
    gitea.api("POST", f"{path}/merge", {"Do": "squash"})
    follow_up(cli, "echo fourth >> b.txt", "After the merge")
    assert cli.error("pr") == f"pull request #{made['number']} is merged"
    after = cli.json("pr", "--branch", "after")
    assert (after["base"], after["title"], after["added"], after["notes"][1:]) == ("feature", "After the merge", 1, [])


def test_what_must_not_or_cannot_be_published_is_refused_in_a_line(cli, repo, gitea, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    cli.run(f"echo {SECRET} > b.txt")
    assert cli.error("pr").startswith("origin has no branch main")
    gitea.push()
    gitea.push("taken")
    assert cli.error("pr", "--allow-risky") == "the result puts a secret of yours into b.txt"
    repo.sh("echo .env >> .git/info/exclude; echo DB_PASSWORD=dummy-of-no-workspace > src/.env")
    cli.run("echo dummy-of-no-workspace > b.txt")
    assert cli.error("pr") == "the result puts a secret of yours into b.txt"
    cli.run("pwd > b.txt")
    assert cli.error("pr") == "the result puts a path of this machine into b.txt"
    cli.run(f"echo {TOKEN} > b.txt")
    assert cli.error("pr") == "the result puts what looks like a secret into b.txt"
    cli.run("true")
    assert cli.error("pr").endswith("changed nothing")

    run = cli.run("echo fine > b.txt")
    assert "has a branch taken already" in cli.error("pr", "--branch", "taken")
    assert "has a branch main already" in cli.error("pr", "--branch", "main")
    assert cli.error("pr", "--branch", "a..b") == "'a..b' is not a valid branch name"
    assert cli.error("pr", "--title", " ") == "the title is empty"
    assert "GITEA_TOKEN" in cli("pr", env={"GITEA_TOKEN": ""}, code=1).stderr
    assert cli.error("pr", env={"GITEA_TOKEN": "lapsed"}).startswith("you are not logged in")
    rejected = cli.error("pr", env={"GITEA_TOKEN": gitea.tokens[OUTSIDER]})
    assert "to origin was rejected" in rejected and gitea.tokens[OUTSIDER] not in rejected
    assert branches(gitea) == ["main", "taken"]
    assert cli.json("runs", "show", run["id"])["state"] == "pending"
    assert "No tests were run." in cli.json("pr")["body"]
    repo.git("remote", "remove", "origin")
    assert cli.error("pr") == "this repository has no remote"


@pytest.mark.parametrize("hook", ["pre-push", "reference-transaction"])
def test_publishing_again_mends_a_kill(cli, repo, gitea, tmp_path, hook):
    """Git runs the first hook before it pushes, and the second when it notes that the push has arrived."""
    gitea.push()
    cli.run("echo fine > b.txt")
    script = repo.path / ".git/hooks" / hook
    repo.write(script, f"#!/bin/sh\nrm {script}; touch {tmp_path}/reached; exec sleep 60\n")
    script.chmod(0o755)
    process = cli.background("pr", "--branch", "mended")
    wait_for((tmp_path / "reached").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert ("mended" in branches(gitea), gitea.api("GET", "pulls")) == (hook != "pre-push", [])

    made = cli.json("pr")
    assert [(pull["number"], pull["head"]["ref"]) for pull in gitea.api("GET", "pulls")] == [(made["number"], "mended")]
    assert gitea.api("GET", f"pulls/{made['number']}/commits")[0]["parents"][0]["sha"] == repo.git("rev-parse", "main")
