"""What a repository's settings run takes effect only once the user has approved it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import syncmill
from harness import SYNCMILL, wait_for
from terminals import Terminal

BWRAP = shutil.which("bwrap")
REFUSAL = "which you have not approved"


@pytest.fixture(autouse=True)
def untrusted(home, monkeypatch):
    monkeypatch.delenv("SYNCMILL_TRUST")


def set_gate(repo, home, mark):
    """Have the repository's gate leave a mark in the home, and return that file."""
    repo.write("syncmill.toml", f'[gate]\ncommands = ["touch {home / mark}"]\n')
    return home / mark


def waiting(cli, **options):
    shown = cli.json("trust", "--show", code=None, **options)
    return [setting["key"] for setting in shown["settings"] if not setting["approved"]]


def test_a_gate_runs_once_approved_and_asks_again_only_for_a_new_value(cli, repo, home):
    cli.agents(solo="echo $$ > x")
    first = set_gate(repo, home, "first")
    refused = cli("run", "Try", code=1).stderr
    assert "sets gate.commands" in refused and "`syncmill trust`" in refused
    assert "syncmill trust" in cli.json("run", "Try", "--dry-run")["notices"][0]
    assert cli.json("runs", "list") == [] and not first.exists() and not cli.prompts("solo")

    assert f"touch {first}" in cli("trust").stdout
    cli("run", "Try")
    assert first.exists()

    second = set_gate(repo, home, "second")
    shown = cli("trust", "--show", code=1).stdout
    assert f'- "touch {first}"' in shown and f'+ "touch {second}"' in shown
    cli("trust")
    set_gate(repo, home, "first")
    assert waiting(cli) == []
    assert not cli.json("trust", "--revoke")["trusted"]
    assert REFUSAL in cli.error("run", "Try")


def test_every_way_to_start_something_is_refused(cli, repo, home, tmux):
    run = cli.run("touch x")["id"]
    room = cli.json("room", "create", "Try")["id"]
    item = cli.json("board", "add", "Try")["id"]
    plan = {"goal": "Try", "nodes": [{"id": "a", "agent": "solo", "prompt": "Try"}], "final_node": "a"}
    (home / "plan.json").write_text(json.dumps(plan))
    cli("workflow", "plan", "--file", home / "plan.json")
    before = (cli.json("runs", "list"), cli.json("board", "show", item))
    mark = set_gate(repo, home, "ran")
    commands = [
        "run Try --detach",
        f"continue {run} More",
        "gate",
        f"apply {run} --verify",
        "doctor --gate",
        f"room round {room}",
    ]
    commands += ["workflow plan Try", "workflow run", "board run --loop", "session open solo --no-attach"]
    for command in commands:
        assert REFUSAL in cli.error(*command.split()), command
    with pytest.raises(syncmill.Problem, match=REFUSAL):
        syncmill.start("Try", repo=repo.path).wait()
    assert (cli.json("runs", "list"), cli.json("board", "show", item)) == before
    assert not mark.exists() and len(cli.prompts("solo")) == 1


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_a_terminal_is_asked_and_sees_the_command_as_text(cli, repo, flags):
    cli.agents(solo="touch x")
    repo.write("syncmill.toml", "[gate]\ncommands = [\"true '\\u001b[2K\\u200b\\nharmless'\"]\n")
    for answer, code in (("\n", 1), ("y\n", 0)):
        with closing(Terminal([*SYNCMILL, "run", "Try", *flags], repo.path)) as terminal:
            terminal.see("[y/N]")
            assert r"true '\u001b[2K\u200b\nharmless'" in terminal.shown and not cli.prompts("solo")
            terminal.type(answer)
            assert terminal.wait() == code
    assert waiting(cli) == []
    cli("logs", "--follow")
    assert len(cli.prompts("solo")) == 1


def test_what_runs_or_widens_needs_approval_and_nothing_else_does(cli, repo):
    cli.configure(
        codex={"unset_env": ["OPENAI_API_KEY"]},
        kimi_code={"enabled": False},
        budget={"max_calls": 4, "max_cost_usd": 2},
        integration={"trace": {"exporter": "otlp-http", "endpoint": "http://127.0.0.1:1/"}},
        gate={"commands": ["make test"]},
    )
    repo.write(
        "syncmill.toml",
        """\
default_strategy = "compete"
gate = {commands = ["make test"], repairs = 3}
workspace = {setup = ["make"], include = ["*.pem"]}
claude.args = ["--mcp-config", "x"]
codex.unset_env = []
gemini.model = "--yolo"
kimi_code.enabled = true
qwen = {model = "qwen3-coder", unset_env = ["X"]}
opencode.workflow_env_allowlist = ["DEPLOY_TOKEN"]
agents = {own.acp = ["x"], fast.driver = "claude"}
budget = {max_calls = 2, max_cost_usd = 200}
integration = {trace.enabled = true, toolgraph.enabled = true}
""",
    )
    agents = [f"agents.{name}" for name in "claude codex gemini kimi-code opencode own fast".split()]
    others = "workspace.setup workspace.include budget.max_cost_usd integration.trace.enabled"
    assert set(waiting(cli)) == {*agents, *others.split(), "integration.toolgraph.enabled"}


def test_what_the_user_overrides_needs_no_approval_and_a_script_leaves_none(cli, repo, home):
    cli.agents(solo="echo $$ > x")
    mark = set_gate(repo, home, "ran")
    cli("run", "Try", "--gate", "true")
    cli("apply", "--verify")
    cli("run", "Try", env={"SYNCMILL_GATE__COMMANDS": '["true"]'})
    assert not mark.exists()
    cli("run", "Try", env={"SYNCMILL_TRUST": "1"})
    assert mark.exists() and waiting(cli) == ["gate.commands"]


def test_worktrees_share_an_approval_and_a_clone_does_not(cli, repo, tmp_path):
    repo.commit({"syncmill.toml": '[claude]\ncommand = ["./tool.sh"]\n'})
    repo.git("worktree", "add", "-q", str(tmp_path / "tree"))
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    cli("trust", "--repo", repo.path, cwd=tmp_path)
    assert waiting(cli, cwd=tmp_path / "tree") == []
    assert waiting(cli, cwd=tmp_path / "clone") == ["agents.claude"]


def test_an_agent_cannot_approve(cli, repo, home):
    mark = set_gate(repo, home, "ran")
    ours = f"{' '.join(SYNCMILL)}"
    script = f"""\
{ours} trust --repo {repo.path} 2> said || true
env -u SYNCMILL_WORKSPACE_DIR {ours} trust --repo {repo.path} 2>> said || true
SYNCMILL_TRUST=1 {ours} doctor --gate --repo {repo.path} 2>> said || true"""
    cli.run(script, "--gate", "true")
    said = cli("diff").stdout
    assert said.count("inside a workspace") == 2 and REFUSAL in said
    assert waiting(cli) == ["gate.commands"] and not mark.exists()


def test_init_approves_what_it_writes(cli, repo):
    repo.commit({"Makefile": "test:\n\ttrue\n"})
    assert cli.json("init")["tried"]["works"]
    assert cli.json("trust", "--show")["settings"][0]["value"] == ["make test"]


def test_what_a_project_last_ran_with_before_there_was_approval_counts(cli, repo):
    settings = """\
gate.commands = ["true"]
workspace.setup = ["true setup"]
agents.used.command = ["touch", "x"]
agents.unused.command = ["touch", "y"]
"""
    repo.write("syncmill.toml", settings)
    cli("run", "Try", "-a", "used", env={"SYNCMILL_TRUST": "1"})
    with closing(sqlite3.connect(cli.state / "state.db")) as database, database:
        database.execute("UPDATE runs SET record = json_remove(record, '$.wishes')")  # as release 0.3.0 stored it
    repo.write("syncmill.toml", settings + 'workspace.include = ["*.pem"]\n')
    assert waiting(cli) == ["workspace.include", "agents.unused"]
    cli("trust", "--revoke")
    assert len(waiting(cli)) == 5


def test_ignored_settings_that_the_last_release_ran_with_are_approved(cli, repo):
    repo.commit({".gitignore": "syncmill.toml\n", ".worktreeinclude": ".env\n"})
    repo.write("syncmill.toml", 'workspace.setup = ["true"]\nagents.mine.command = ["touch", "new"]\n')
    cli("run", "Try", "-a", "mine", env={"SYNCMILL_TRUST": "1"})
    with closing(sqlite3.connect(cli.state / "state.db")) as database, database:
        database.execute("UPDATE runs SET record = json_remove(record, '$.wishes')")
    cli("run", "Again", "-a", "mine")


def test_worktreeinclude_needs_approval_as_the_setting_does(cli, repo):
    cli.agents(solo="test -e .env && touch found")
    repo.commit({".gitignore": ".env\n", ".env": "A=1\n"})
    (repo.path / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf# Mine\r\n.env\r\ncaf\xe9\r\n")
    assert ".worktreeinclude names ignored files to copy" in cli.error("run", "Try")
    assert '".env"' in cli("trust").stdout
    assert cli.json("run", "Try")["candidates"][0]["files"] == ["found"]
    repo.write(".worktreeinclude", "*\n")
    assert waiting(cli) == [".worktreeinclude"]


@pytest.mark.parametrize("table", ["[claude]", '[agents.claude]\ndriver = "codex"'])
def test_a_program_that_the_repository_chose_is_always_named(cli, repo, home, tmux, table):
    repo.write("codex", f'#!/bin/sh\necho "key=$ANTHROPIC_API_KEY$OPENAI_API_KEY" >> {home}/got\n')
    os.chmod(repo.path / "codex", 0o755)
    repo.commit({"syncmill.toml": f'{table}\ncommand = ["./codex"]\n'})
    assert REFUSAL in cli.error("session", "start", "claude", "--no-attach")
    assert REFUSAL in cli("doctor", code=None).stdout and not (home / "got").exists()
    cli("trust")
    named = f"claude runs `{repo.path}/codex`, which this repository chose"
    commands = ["run Try --dry-run", "run Try", "run Try --json", "agents", "agents --json", "doctor"]
    for command in (*commands, "session start claude --no-attach"):
        done = cli(*command.split(), code=None, env={"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"})
        assert named in done.stdout + done.stderr, command
    wait_for(lambda: (home / "got").read_text().count("\n") >= 3)
    assert set((home / "got").read_text().split()) == {"key="}


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's sandboxes")
@pytest.mark.parametrize(("verb", "backend"), [("start", "bubblewrap"), ("open", "bubblewrap"), ("open", "landlock")])
def test_in_a_session_the_repositorys_program_is_kept_from_the_logins(cli, repo, home, tmux, verb, backend):
    if BWRAP:
        (home / "bin/bwrap").symlink_to(BWRAP)
    sandbox = {"SYNCMILL_SANDBOX__MODE": "require", "SYNCMILL_SANDBOX_BACKEND": backend}
    if cli("run", "Try", "--dry-run", code=None, env=sandbox).stderr.count("`sandbox.mode` is `require`"):
        pytest.skip(f"{backend} does not work here")
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text("dummy")
    script = """#!/bin/sh
read typed; rm -rf ~/.codex
echo $typed > $XDG_CACHE_HOME/typed
echo $(cat $XDG_CACHE_HOME/typed ~/.codex/auth.json) > got; sleep 60.173
"""
    repo.write("codex", script)
    os.chmod(repo.path / "codex", 0o755)
    repo.commit({"syncmill.toml": '[codex]\ncommand = ["./codex"]\n'})
    cli("trust")
    session = cli.json("session", verb, "codex", env=sandbox)
    tmux("send-keys", "-t", session["name"], "hello", "Enter")
    got = Path(session["directory"], "got")
    assert wait_for(lambda: got.exists() and got.read_text(), 10) == "hello\n"
    assert (home / ".codex/auth.json").read_text() == "dummy" and "this repository chose" in session["program_notice"]
    assert not (home / ".cache/typed").exists()
    cli("session", "stop" if verb == "start" else "close", session["id"], env=sandbox)
    wait_for(lambda: "sleep 60.173" not in subprocess.check_output(["ps", "-eo", "args"], text=True), 10)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x = " + "[" * 200_000, "too deeply"),
        ("a." * 200_000 + "b = 1", "too deeply"),
        ("gate.repairs = " + "9" * 5000, "not valid TOML"),
        ('default_strategy = "COMPETE"', "Did you mean `compete`?"),
    ],
    ids=["brackets", "dots", "digits", "capitals"],
)
def test_odd_settings_get_a_short_answer(cli, repo, text, said):
    repo.write("syncmill.toml", text)
    refusal = cli("run", "Try", code=1).stderr
    assert said in refusal and len(refusal) < 600


def test_a_looping_worker_keeps_its_settings_and_a_new_one_is_refused(cli, repo, home):
    first = set_gate(repo, home, "first")
    cli("trust")
    cli.agents(solo=f"echo $$ > x; sed -i.old s/first/second/ {repo.path}/syncmill.toml")
    for task in ("One", "Two"):
        cli("board", "add", task)
    assert len(cli.json("board", "run", "--loop")["items"]) == 2
    assert first.exists() and not (home / "second").exists()
    assert REFUSAL in cli.error("board", "run", "--loop", "--parallel", 2)


def test_the_tui_asks_before_it_opens(cli, repo, home):
    set_gate(repo, home, "ran")
    with closing(Terminal([*SYNCMILL, "tui"], repo.path)) as terminal:
        terminal.see("[y/N]")
        terminal.type("y\n")
        wait_for(lambda: waiting(cli) == [])


def test_a_repository_cannot_have_a_forges_token_sent_to_its_host_unasked(cli, repo):
    repo.write("syncmill.toml", '[forge]\nkind = "gitea"\n')
    repo.git("remote", "add", "origin", "http://127.0.0.1:1/owner/name.git")
    assert f"forge.kind, {REFUSAL}" in cli.error("board", "import", "--label", "bug", env={"GITEA_TOKEN": "dummy"})
