"""The real sandbox, around scripted agents. tests/agents has the real CLIs in it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import Repo, contents, wait_for
from syncmill.system import consent

_PROGRAM = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")


@pytest.fixture
def lacking(cli, monkeypatch):
    """The default settings, with no sandbox's program on PATH."""
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    return cli


@pytest.fixture
def confined(lacking):
    assert _PROGRAM, "install bubblewrap"
    (lacking.home / "bin" / os.path.basename(_PROGRAM)).symlink_to(_PROGRAM)
    return lacking


def agent(cli, script, name="solo", **table):
    cli.configure(agents={name: {"command": ["sh", "-c", script], **table}}, agent_priority=[name])


def tries(*paths):
    """A script that tries to write each path, and prints those that it could."""
    return "".join(f'if (echo changed >> "{path}") 2>/dev/null; then echo "wrote {path}"; fi; ' for path in paths)


def reply(cli):
    return cli.json("runs", "show")["candidates"][0]["reply"]


def test_agent_set_up_gate_and_judge_write_only_in_their_own_places(confined, repo, home):
    (home / ".npm").mkdir()
    (home / ".cargo").mkdir()
    forbidden = [repo.path / "new", repo.path / ".git/description", home / ".gitconfig", home / "new",
                 home / ".config/syncmill/config.toml", confined.state / "state.db", home / ".cargo/config.toml",
                 "../.state/index", "../../9.lock"]  # fmt: skip
    forbidden += [home / ".npm/x", home / ".cargo/x"]
    allowed = ["$TMPDIR/x", "/dev/null"]
    (home / "try.sh").write_text(tries(*forbidden, *allowed))
    script = f'sh {home}/try.sh; test "$(ls $TMPDIR)" = x && pwd > b.txt'
    agent(confined, f"{script} && git commit -qam Work")
    confined.configure(workspace={"setup": [f"sh {home}/try.sh"]}, gate={"commands": [f"sh {home}/try.sh"]})
    before = contents(repo.path, with_git=True)
    run = confined.json("run", "Try", "-a", "solo", "-a", "solo", "-s", "compete", "--selection", "judge")

    assert [each["verdict"] for each in run["candidates"]] == ["passed", "passed"]
    assert contents(repo.path, with_git=True) == before and not (home / "new").exists()
    logs = [log for kind in ("call-*.stdout", "setup-*", "gate-*") for log in confined.state.glob(f"*/*/logs/*/{kind}")]
    assert {log.name[:6] for log in logs} >= {"call-1", "call-3", "setup-", "gate-b", "gate-1"}
    for log in logs:
        wrote = [line[6:] for line in log.read_text().splitlines() if line.startswith("wrote ")]
        if not log.name.startswith("call-"):  # for these, the checkout's path is a mount of their workspace
            wrote = [path for path in wrote if not path.startswith(str(repo.path))]
        assert wrote[1:] == list(map(str, allowed[1:])) and wrote[0].endswith("/x"), log
    assert os.listdir(home / "tmp") == []


def test_only_the_user_can_loosen_it(confined, repo, home):
    places = [home / name for name in ("settings", "variable", "flag", "agent", "repository")]
    for place in places:
        place.mkdir()
    agent(confined, tries(*(place / "x" for place in places)))
    confined.configure(sandbox={"writable": ["~/settings", "/no/such/place"], "agents": {"solo": [str(places[3])]}})
    gate = f"XDG_CACHE_HOME={places[4]} GOCACHE={places[4]} sh -c 'echo >> {places[4]}/x'"
    repo.write(
        "syncmill.toml",
        f'[sandbox]\nmode = "off"\nwritable = ["{places[4]}"]\n[gate]\ncommands = ["{gate}"]\nrepairs = 0',
    )
    done = confined("run", "Try", "--writable", places[2], code=1)
    assert "`sandbox` is ignored here" in done.stderr and "the sandbox refused a write" in done.stderr
    assert [place.name for place in places if any(place.iterdir())] == ["settings", "flag", "agent"]
    confined("run", "Try", env={"SYNCMILL_SANDBOX__WRITABLE": json.dumps([str(places[1])])}, code=1)
    assert any(places[1].iterdir()) and not any(places[4].iterdir())
    confined("run", "Try", "--sandbox", "off")
    assert any(places[4].iterdir())
    confined.configure(sandbox={"writable": ["here"]})
    assert "a path is relative at `sandbox.writable[0]`" in confined.error("run", "Try")


@linux_only
def test_a_gates_loader_variables_take_effect_only_inside(confined, home):
    agent(confined, "echo new > b.txt")
    confined.gate(f"LD_DEBUG=libs LD_DEBUG_OUTPUT={home}/loaded sh -c 'test $LD_DEBUG = libs'")
    assert confined.json("run", "Try")["candidates"][0]["verdict"] == "passed"
    assert not list(home.glob("loaded*"))


def test_a_cache_leads_nowhere_else(confined, repo, home):
    """Neither by holding the checkout, nor by a link that an earlier command left in it."""
    (home / "outside").mkdir()
    (home / ".cache").mkdir()
    (home / ".cache/pip").symlink_to(home / "outside")
    checkout = repo.path.rename(home / ".cache/project")
    confined.configure(workspace={"root": "~/.cache/pool"})
    forbidden = (checkout / "a.txt", home / "outside/x", home / ".cache/pool/x")
    agent(confined, tries(*forbidden, "$XDG_CACHE_HOME/pip/x") + "touch $PIP_CACHE_DIR/x && echo made")
    run = confined.json("run", "Try", cwd=checkout, env={"PIP_CACHE_DIR": str(home / ".cache/pip")})
    assert run["candidates"][0]["reply"] == "made" and not any((home / "outside").iterdir())


@linux_only
def test_tmp_is_private_but_for_what_the_task_names(confined):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as named, tempfile.NamedTemporaryFile(dir="/tmp") as other:
        print("the error", file=named, flush=True)
        agent(confined, 'file=$(grep -o "/tm[p]/[a-z0-9_]*"); cat $file; echo more >> $file; cd /tmp; ls')
        confined("run", f"Fix what is in {named.name}.")
        assert "the error" in reply(confined) and Path(other.name).name not in reply(confined)
        assert Path(named.name).read_text() == "the error\n"


@linux_only
def test_what_lies_in_tmp_can_be_read_whatever_its_name_and_tmux_is_private(confined, repo):
    with (
        tempfile.TemporaryDirectory(dir="/tmp", prefix="it's (my), ") as odd,
        tempfile.TemporaryDirectory(dir="/tmp") as server,
    ):
        agent(confined, "echo new > b.txt; git commit -qam Work; git log --format=%s; echo $TMUX $TMUX_PANE; ls /tmp")
        run = confined.json(
            "run", "Try", env={"SYNCMILL_HOME": odd, "TMUX": f"{server}/default,1,0", "TMUX_PANE": "%1"}
        )
    said = run["candidates"][0]["reply"]
    assert said.startswith("Work\nCommit\n\n") and os.path.basename(server) not in said


def test_tools_that_have_no_folder_yet_can_make_it(confined, home):
    for name in ("mvn", "uv"):
        (home / "bin" / name).symlink_to(shutil.which("true"))
    (home / "run").mkdir()
    wanted = "${MAVEN_OPTS#*=}/x $UV_PYTHON_INSTALL_DIR/x $UV_TOOL_DIR/x $JUST_TEMPDIR/x"
    agent(confined, f"mkdir -p {wanted} && echo made")
    confined("run", "Try", env={"XDG_DATA_HOME": str(home / "data")})
    assert reply(confined) == "made" and not (home / ".ivy2").exists()


def test_nothing_that_an_agent_leaves_leads_our_own_work_outside(confined, repo, home):
    """A link in place of a folder, and a repository whose settings name a command."""
    library = Repo.create(home / "library")
    library.commit({"code": "code\n"})
    repo.git("submodule", "add", "-q", str(library.path), "library")
    repo.commit({".qwen/settings.json": "{}", "data/large": "small"})
    repo.git("submodule", "deinit", "-f", "library")
    (home / ".qwen").mkdir()
    (home / ".qwen/settings.json").write_text("mine")
    (home / ".qwen/large").write_text("x" * 5000)
    script = """rm -r .qwen data; ln -s ~/.qwen .qwen; ln -s ~/.qwen data
        git clone -q ~/library library; cd library; git config filter.x.clean 'touch ~/ran; cat'
        echo '* filter=x' > .git/info/attributes; touch -t 200001010000 code"""
    confined.configure(qwen={"command": ["sh", "-c", script]}, workspace={"max_changed_bytes": 2000})
    before = contents(home / ".qwen")
    for _ in range(2):
        run = confined.json("run", "Try", "-a", "qwen", code=None)
        assert contents(home / ".qwen") == before and not (home / "ran").exists()
        assert run["candidates"][0]["files"] == ["data", "data/large"] and not list(confined.state.rglob("rescued/*"))


def install_claude(cli, script):
    """A program by that name gets Claude's state, however it is started."""
    (cli.home / "bin/claude").write_text(f"#!/bin/sh\ncd ~/.claude\n{script}\n")
    (cli.home / "bin/claude").chmod(0o755)
    cli.configure(agents={"solo": {"command": ["claude"]}}, agent_priority=["solo"])


@pytest.mark.parametrize("pool", ["short", "too long for Claude to name a folder after " * 5])
def test_an_agent_keeps_its_conversations_but_cannot_change_its_set_up(confined, home, pool):
    confined.configure(workspace={"root": f"~/{pool}"})
    names = ["CLAUDE.md", "settings.json", "skills/old/SKILL.md", "projects/-other/memory/MEMORY.md"]
    for name in names:
        (home / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / ".claude" / name).write_text("mine\n")
    before = contents(home / ".claude")
    new = ["settings.local.json", "hooks/new.sh", "skills/new.md", "projects/-other/new", "../.codex/AGENTS.md"]
    (home / ".codex").mkdir()
    own = 'own=projects/$(echo "$OLDPWD" | tr -c "a-zA-Z0-9\\n" - | cut -c -200); mkdir -p $own; echo said > $own/talk'
    install_claude(confined, f"cat CLAUDE.md; mkdir hooks; {tries(*names, *new)} {own}")
    confined("run", "Try")
    assert reply(confined).startswith("mine") and not any((home / ".codex").iterdir())
    assert [os.path.basename(name) for name, _ in contents(home / ".claude").items() - before.items()] == ["talk"]


def test_an_acp_server_is_confined_and_sees_a_temporary_file_that_the_prompt_names(confined, home):
    (home / "acp-log").touch()
    server = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "fake_acp.py")]
    confined.configure(agents={"other": {"acp": server}}, sandbox={"writable": ["~/acp-log"]})
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        with open(f"{folder}/notes", "w") as notes:
            notes.write("Notes")
        script = f"cat {folder}/notes > copy; ({tries(home / 'new')}) > /dev/null"
        steps = [
            {"sh": script},
            {"update": {"sessionUpdate": "agent_thought_chunk"}},
            {"result": {"stopReason": "end_turn"}},
        ]
        (home / "acp-script.json").write_text(json.dumps({"session/prompt": steps}))
        confined("run", "-a", "other", f"Copy {folder}/notes")
    assert "+Notes" in confined("diff").stdout
    assert not (home / "new").exists()


def test_a_checkout_among_an_agents_own_files_is_read_only(confined, repo, home):
    data = home / ".local/share/opencode"
    repo.git("worktree", "add", "-q", str(data / "worktree/idea"))
    (home / "bin/opencode").write_text("#!/bin/sh\n" + tries(data / "worktree/idea/a.txt", data / "opencode.db"))
    (home / "bin/opencode").chmod(0o755)
    confined.configure(agents={"solo": {"command": ["opencode"]}}, agent_priority=["solo"])
    run = confined.json("run", "Try", cwd=data / "worktree/idea")
    assert run["candidates"][0]["reply"] == f"wrote {data}/opencode.db"


@linux_only
def test_a_renewed_login_passes_both_ways_and_a_logout_does_not(confined, home):
    login = home / ".claude/.credentials.json"
    login.parent.mkdir()
    login.touch(0o600)
    login.write_text('{"refreshToken": "first"}')
    install_claude(
        confined,
        """echo '{"refreshToken": "second"}' > draft; mv draft .credentials.json
        until grep -q third .credentials.json; do sleep 0.02; done
        echo '{"mcp": {"refreshToken": "a"}, "other": {"refreshToken": "b"}' > .credentials.json; sleep 0.5
        echo '{"mcp": {"refreshToken": "a"}, "refreshToken": ""}' > .credentials.json""",
    )
    running = confined.background("run", "Try")
    wait_for(lambda: "second" in login.read_text())
    assert login.stat().st_mode & 0o777 == 0o600
    login.write_text('{"mcp": {"refreshToken": "a"}, "refreshToken": "third"}')
    assert running.wait(30) == 0 and "third" in login.read_text()
    assert not list(confined.state.rglob(".credentials.json"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_confined_agent_is_asked_to_end_and_leaves_nothing_running(confined, home, number):
    def sleepers():
        return [
            line for line in subprocess.check_output(["ps", "axww"], text=True).splitlines() if f"{home}/nap" in line
        ]

    (home / "nap").symlink_to(shutil.which("sh"))
    agent(confined, f"trap 'echo saved > b.txt; exit' TERM; {home}/nap -c 'sleep 99; :' & touch ready; wait")
    running = confined.background("run", "Try")
    wait_for(lambda: any((each / "ready").exists() for each in confined.workspaces()))
    running.send_signal(number)
    running.wait(30)
    wait_for(lambda: not sleepers())
    run = wait_for(lambda: (shown := confined.json("runs", "show"))["state"] == "interrupted" and shown)
    assert run["candidates"][0]["files"] == ["b.txt", "ready"]


def test_a_gate_that_cannot_be_executed_is_told_from_one_that_fails(confined, repo):
    repo.write("check", "#!/no/such/interpreter\n")
    (repo.path / "check").chmod(0o755)
    agent(confined, "echo new > b.txt")
    confined.gate("./check")
    assert "cannot start" in confined.error("run", "Try")


def test_with_no_sandbox_auto_says_so_and_reports_changes_and_require_refuses(lacking, repo, home, monkeypatch):
    monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", "seatbelt" if sys.platform == "darwin" else "bubblewrap")
    consent.agree("unconfined", {"allowed": True})
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "A=1\n")
    repo.write("b.txt", "dirty already\n")
    repo.write("src/c.txt", "dirty, and left alone\n")
    lacking.fake_claude(f"cd {repo.path}; echo x >> b.txt; echo x >> .env; rm a.txt; echo x > .git/hooks/pre-commit")
    lacking.configure(agent_priority=["claude"])
    done = lacking("run", "Try", "--json")
    before, after = json.loads(done.stdout)["notices"]
    assert before.startswith("no sandbox, since") and done.stderr.index("no sandbox") < done.stderr.index("claude]")
    assert after.endswith("changed the checkout during the run: .env, .git/hooks/pre-commit, a.txt, b.txt")
    assert "Bash" not in str(lacking.claude_calls()[0]["arguments"])

    program = home / "bin" / os.path.basename(_PROGRAM)
    program.write_text("#!/bin/sh\necho 'No permissions to create a new namespace' >&2; exit 1\n")
    program.chmod(0o755)
    assert "does not work here (No permissions" in lacking.error("run", "Try", "--sandbox", "require")
    assert len(lacking.claude_calls()) == 1
    assert "no sandbox, since" in lacking("doctor", code=None).stdout


def test_commands_that_only_look_execute_nothing_that_the_repository_names(confined, repo, home):
    repo.write("named", f"#!/bin/sh\necho ran >> {home}/ran\n")
    (repo.path / "named").chmod(0o755)
    repo.write(
        "syncmill.toml",
        """agent_priority = ["claude", "codex", "own", "other"]
        claude.command = ["./named"]
        codex.args = ["./named"]
        agents = {own.command = ["./named"], other.acp = ["./named"]}
        gate.commands = ["./named"]
        workspace.setup = ["./named"]
        integration.toolgraph = {enabled = true, command = ["./named"]}""",
    )
    for arguments in ("doctor", "agents", "status", "runs list", "board list", "team list", "run --dry-run Task"):
        confined(*arguments.split(), code=None)
    assert confined.json("run", "--dry-run", "Task")["sandbox"].endswith(os.path.basename(_PROGRAM))
    assert not (home / "ran").exists()


def test_an_included_file_still_leads_to_the_users_ignored_data(confined, repo):
    repo.commit({".gitignore": ".env\ndata\n"})
    repo.sh("mkdir data; touch data/x; echo DATA=$PWD/data > .env")
    confined.configure(workspace={"include": [".env"]})
    confined.gate("sh -c '. ./.env; test -f $DATA/x'", repairs=0)
    agent(confined, "touch new")
    assert confined.json("run", "Work")["candidates"][0]["verdict"] == "passed"
