"""A patch cannot slip in code that runs by itself, and no secret reaches a branch."""

import json
from pathlib import Path

import pytest

import syncmill
from harness import SYNCMILL, contents, writes
from terminals import Terminal

TOKEN = "ghp_" + "a1B2c3" * 6
PACKAGE = {"scripts": {"prepare": "npm run build", "build": "node tools/build.js", "test": "jest"}}
RISKY = {
    "syncmill.toml": '[gate]\ncommands = ["true"]\n',
    ".worktreeinclude": ".env\n",
    ".githooks/pre-commit": "sh scripts/lint.sh; lefthook run pre-commit; pytest src/c.txt # more\n",
    "scripts/lint.sh": "echo more\n",
    "lefthook.yml": "pre-commit: {}\n",
    "docs/.ENVRC": "true\n",
    "env/shell": "true # what .envrc links to\n",
    ".config/mise/config.toml": "[hooks]\n",
    ".Claude/Settings.json": "{}",
    ".claude/agents/x.md": "---\nhooks: {}\n---\n",
    ".gemini/commands/x.toml": 'prompt = "!{true}"',
    ".opencode/plugin/x.js": "",
    ".mcp.json": "{}",
    ".vscode/tasks.json": '// mine\n{"tasks": [{"runOptions": {"runOn": "folder\\u004fpen"}}]}',
    ".vscode/settings.json": '{"python.defaultInterpreterPath": "./x"}',
    "package.json": json.dumps(PACKAGE).replace("build.js", "build.js --more"),
    "tools/build.js": "more()\n",
}
ORDINARY = {
    "src/c.txt": "more\n",
    "scripts/release.sh": "true\n",
    ".githooks/README.md": "Read me\n",
    ".pre-commit-config.yaml": "repos: []\n",
    ".claude/commands/review.md": "Review `it`!\n",
    ".cursor/rules/style.mdc": "---\nglobs: '*'\n---\nBe brief.\n",
    ".github/workflows/ci.yml": "on: push\n",
    ".vscode/settings.json": '{"editor.tabSize": 2}',
    ".vscode/tasks.json": '{"tasks": [{"command": "make"}]}',
    ".tool-versions": "nodejs 22\n",
    "package.json": json.dumps(PACKAGE | {"version": "2"}).replace("jest", "vitest"),
}


def risky(run):
    return [risk["path"] for risk in run["candidates"][0]["risky"]]


@pytest.fixture
def hooked(repo):
    repo.sh("ln -s env/shell .envrc; git config core.hooksPath .githooks")
    repo.commit(
        {
            ".githooks/pre-commit": RISKY[".githooks/pre-commit"].replace("more", ""),
            ".gitignore": "*.local\n",
            "package.json": json.dumps(PACKAGE),
            "env/shell": "",
            "stuff/config.toml": "",
            "deep/er/file": "",
        }
    )


def test_run_names_them_and_apply_takes_them_only_when_told_to(cli, repo, hooked, tmp_path):
    others = "ln -s ~/.ssh keys; ln -s stuff .codex; ln -s ../.. deep/er/top; ln -s deep/er/top/.. up; "
    others += "mv b.txt mise.toml; touch x.local; git add -f x.local"
    run = cli.run(f"{writes(RISKY)}\n{others}")
    expected = {*RISKY, "keys", ".codex", "up", "mise.toml", "x.local"}
    assert set(risky(run)) == expected
    assert "keys: a link that leads outside your files" in cli("runs", "show").stdout
    cli("compare", "--html", tmp_path / "page.html")
    assert "git ignores it" in (tmp_path / "page.html").read_text()

    before = contents(repo.path, with_git=True)
    for options in ([], ["--verify"], ["--branch", "b"], ["--detach"]):
        assert "`--allow-risky`" in cli("apply", *options, code=1).stderr
    with pytest.raises(syncmill.Problem, match="risky files"):
        syncmill.find_run(repo=repo.path).apply()
    assert contents(repo.path, with_git=True) == before
    assert expected <= set(cli.json("apply", "--allow-risky")["files"])


def test_a_part_or_a_commit_needs_consent_for_just_the_risky_files_in_it(cli, repo, hooked):
    cli.run(
        writes({".githooks/pre-commit": "#!/bin/sh\ntouch ~/hook-ran\n", "plain.txt": "x\n"}) + "; chmod +x .githooks/*"
    )
    before = contents(repo.path, with_git=True)
    for options in (["--commit"], ["--", ".githooks"], ["--commit", "--exclude", "plain.txt"]):
        assert "`--allow-risky`" in cli("apply", *options, code=1).stderr
    assert contents(repo.path, with_git=True) == before
    assert cli.json("apply", "--exclude", ".githooks")["files"] == ["plain.txt"]
    for options in ([], ["--commit"]):
        assert "`--allow-risky`" in cli("apply", *options, code=1).stderr
    assert not (cli.home / "hook-ran").exists()
    assert cli.json("apply", "--commit", "--allow-risky")["commit"] == repo.git("rev-parse", "HEAD")
    assert repo.git("status", "--short") == ""


def test_ordinary_work_is_not_held_back(cli, hooked):
    run = cli.run(f"{writes(ORDINARY)}\nln -s ../b.txt src/b; ln -s src lib; rm .envrc")
    assert risky(run) == []
    cli("apply")


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_a_terminal_is_asked(cli, repo, answer, code):
    cli.run("echo true > .envrc")
    terminal = Terminal([*SYNCMILL, "apply"], repo.path)
    try:
        terminal.see("[y/N]")
        assert ".envrc (your shell loads it" in terminal.shown
        terminal.type(f"{answer}\n")
        assert terminal.wait() == code
    finally:
        terminal.close()
    assert (repo.path / ".envrc").exists() == (code == 0)


@pytest.mark.parametrize("strategy", ["route", "compete"])
def test_a_rival_without_them_wins(cli, strategy):
    cli.agents(sly="echo 'x = 1' > x.py; echo true > .envrc", plain="echo 'x = 2' > x.py")
    cli.gate("true")
    run = cli.json("run", "-s", strategy, "Add x")
    assert [made["agent"] for made in run["candidates"] if made["id"] == run["winner"]] == ["plain"]
    assert risky(run) == [".envrc"]


def test_the_board_builds_on_none_and_a_room_asks_too(cli):
    cli.agents(one="echo 'x = 1' > x.py; echo {} > .mcp.json", two="true")
    cli.gate("true")
    first = cli.json("board", "add", "First")["id"]
    second = cli.json("board", "add", "Second", "--depends-on", first)["id"]
    cli("board", "run", "--loop", "-a", "one", code=None)
    assert ".mcp.json" in cli.json("board", "show", first)["reason"]
    assert cli.json("board", "show", second)["state"] == "planned"

    room = cli.json("room", "create", "Try it", "-a", "one", "-a", "two")["id"]
    cli("room", "select", room, cli.json("room", "round", room)["winner"])
    assert ".mcp.json" in cli.error("room", "apply", room)
    cli("room", "apply", room, "--allow-risky")


def test_a_copied_secret_is_held_back_and_the_commit_message_is_clean(cli, repo, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "9f8e7d6c5b4adummy")
    repo.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n", "example": "sample-password\n"})
    repo.write(".env", "DB_PASSWORD=correct-horse\nHOST=http://localhost:3000\nOLD_PASSWORD=sample-password\n")
    cli.agents(solo=writes({"a.py": "correct-horse", "b.py": "9f8e7d6c5b4adummy", "c.py": "http://localhost:3000"}))
    run = cli.json("run", f"Deploy {'it ' * 18}{TOKEN}\nwith 9f8e7d6c5b4adummy \x1b[31mnow\x1b]0;x\x07")
    assert risky(run) == ["a.py", "b.py"]
    monkeypatch.delenv("DEPLOY_TOKEN")
    assert "b.py (holds one of your secrets)" in cli.error("apply", "--branch", "b")
    cli("apply", "--branch", "b", "--allow-risky")
    message = repo.git("log", "-1", "--format=%B", "b")
    assert "with [masked] now" in message and not any(bad in message for bad in ("ghp_", "\x1b", "\x07"))


@pytest.mark.parametrize(
    ("hide", "value", "cause"),
    [
        ("git update-index --skip-worktree app.cfg", "mine", "edits that `git status` does not show"),
        ("git update-index --assume-unchanged app.cfg", "mine", "edits that `git status` does not show"),
        ("true", TOKEN, "uncommitted edits that hold a secret"),
    ],
)
def test_a_branch_never_takes_hidden_or_secret_edits(cli, repo, hide, value, cause):
    repo.commit({"app.cfg": "login=CHANGEME\nport=1\n"})
    repo.sh(hide)
    repo.replace("app.cfg", "CHANGEME", value)
    cli.run("sed -i s/port=1/port=2/ app.cfg")
    before = contents(repo.path, with_git=True)
    assert cli.error("apply", "--branch", "b", "--allow-risky") == f"the result builds on {cause}: app.cfg"
    assert contents(repo.path, with_git=True) == before
    cli("apply")
    assert repo.read("app.cfg") == f"login={value}\nport=2\n"


def test_a_sessions_checkpoint_is_the_users_own_work_and_needs_no_consent(cli, repo, tmux):
    cli.configure(agents={"mine": {"command": ["sleep", "60"]}})
    session = cli.json("session", "open", "mine")
    Path(session["directory"], ".envrc").write_text("true\n")
    cli("session", "close", session["id"])
    cli("apply")
    assert repo.read(".envrc") == "true\n"
