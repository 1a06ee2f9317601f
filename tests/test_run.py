import re
import shutil
import subprocess

import pytest

from harness import SYNCMILL, wait_for


def test_the_whole_output_of_a_run(cli):
    cli.agents(broken="echo 'no luck' >&2; exit 3", good="echo more >> b.txt; echo Added a line.")
    cli.gate("grep -q more b.txt")
    done = cli("run", "Add a line")
    run_id = cli.json("runs", "list")[0]["id"]
    assert re.sub(r"\d\.\ds", "0.0s", done.stdout).replace(run_id, "k3f9") == (
        "Run k3f9: pending your review (route, 0.0s)\n"
        "\n"
        "   CANDIDATE  AGENT   VERDICT  SIZE          TIME  TOKENS  COST\n"
        "   k3f9-1     broken  failed   no changes    0.0s  -       unknown\n"
        "*  k3f9-2     good    passed   1 file +1 -0  0.0s  -       unknown\n"
        "\n"
        "Before any change, `grep -q more b.txt` failed (exit 1).\n"
        "No per-test results from `grep -q more b.txt`: the exit code decides.\n"
        "k3f9-1 broken: failed: exit 3: no luck\n"
        "good says:\n"
        "  Added a line.\n"
        "\n"
        "Next: syncmill diff k3f9, then syncmill apply k3f9\n"
    )
    assert done.stderr.startswith(f"Run {run_id}: route with broken, good\n")
    assert f"[{run_id}-2 good] passed\n" in done.stderr


def test_route_stops_at_the_first_usable_result(cli):
    cli.agents(one="touch x", two="touch y")
    run = cli.json("run", "Work")
    assert (run["strategy"], run["winner"], cli.prompts("two")) == ("route", f"{run['id']}-1", [])
    fields = {"agent": "one", "status": "completed", "verdict": "unchecked", "files": ["x"], "cost_usd": None}
    assert fields.items() <= run["candidates"][0].items()


def test_compete_runs_all_at_once_apart_and_prefers_priority_to_speed(cli):
    meet = "touch ~/{0} {0}; while test ! -e ~/{1}; do sleep 0.02; done"
    cli.agents(slow=meet.format("slow", "fast") + "; sleep 0.5", fast=meet.format("fast", "slow"))
    run = cli.json("run", "-s", "compete", "Work", "-t", "30")
    assert [each["files"] for each in run["candidates"]] == [["slow"], ["fast"]]
    assert run["winner"] == run["candidates"][0]["id"]


def test_naming_and_excluding_agents(cli):
    cli.agents(one="touch x", two="touch y", three="touch z")
    assert cli.json("run", "--dry-run", "-x", "two", "Work")["agents"] == ["one", "three"]
    run = cli.json("run", "-s", "compete", "-a", "two", "-a", "two", "Work")
    assert [each["agent"] for each in run["candidates"]] == ["two", "two"]
    assert cli.error("run", "-a", "tow", "Work") == "unknown agent 'tow'"
    assert cli.error("run", "-a", "one", "-x", "one", "Work") == "no agent is left after `--exclude`"


def test_a_dry_run_starts_nothing(cli, repo):
    cli.agents(one="touch x", two="touch y")
    cli.gate("touch ~/gated")
    assert cli("run", "--dry-run", "-s", "compete", "-t", "60", "Work").stdout == (
        f"Checkout:   {repo.path}\n"
        "Strategy:   compete (every agent tries at once; keep the best result)\n"
        "Agent:      one (up to 60 s a call)\n"
        "Agent:      two (up to 60 s a call)\n"
        "Gate:       touch ~/gated\n"
        "Sandbox:    off\n"
        "Selection:  evidence\n"
        "Most calls: 4\n"
    )
    assert (cli.prompts("one"), cli.workspaces(), cli.json("runs", "list")) == ([], [], [])


def test_every_gate_command_runs_and_its_output_is_saved(cli):
    cli.gate("sh -c 'echo first broke; exit 2'", "WORD=second sh -c 'echo $WORD ran'")
    run = cli.run("touch x", code=1)
    assert (run["state"], run["winner"], run["candidates"][0]["verdict"]) == ("failed", None, "failed")
    assert [check["summary"] for check in run["candidates"][0]["checks"]] == [
        "exit 2: first broke",
        "exit 0: second ran",
    ]
    assert "failed, exit 2: first broke\nfirst broke\n" in cli("logs").stdout
    assert cli.error("apply") == f"run {run['id']} is failed"


def test_the_gate_sees_only_what_would_be_applied_and_adds_nothing(cli, repo):
    repo.write(".gitignore", "hidden\n")
    cli.gate("sh -c 'test ! -e hidden && touch report'")
    (candidate,) = cli.run("touch x hidden")["candidates"]
    assert (candidate["verdict"], candidate["files"]) == ("passed", ["x"])


def test_a_run_that_changes_nothing(cli):
    run = cli.run("echo All is well.")
    assert (run["state"], cli("diff").stdout) == ("no_changes", "")
    assert cli.error("apply") == f"run {run['id']} changed nothing"


def test_a_limit_notice_is_a_failure_but_a_patch_about_limits_is_not(cli):
    cli.agents(spare="touch x")
    cli.configure(agent_priority=["claude", "spare"])
    cli.fake_claude('echo "You\'ve hit your limit · resets 3pm"')
    run = cli.json("run", "Work")
    assert (run["candidates"][0]["failure"]["kind"], run["winner"]) == ("quota", f"{run['id']}-2")
    cli.fake_claude("touch limiter.py; echo 'Rate limit reached errors are now retried.'")
    assert cli.json("run", "-a", "claude", "Work")["state"] == "pending"


def test_a_refused_edit_fails_only_if_nothing_changed(cli, home):
    (home / "deny").touch()
    cli.fake_claude("echo Created it.")
    assert cli.json("run", "Work", code=1)["candidates"][0]["failure"]["kind"] == "refused"
    cli.fake_claude("touch x")
    assert cli.json("run", "Work")["state"] == "pending"


def test_the_session_marker_is_dropped_and_keys_are_reported(cli):
    cli.fake_claude("touch x")
    variables = {"CLAUDECODE": "1", "ANTHROPIC_API_KEY": "dummy-value"}
    done = cli("run", "Work", env=variables)
    assert "claude gets ANTHROPIC_API_KEY from your environment" in done.stderr
    assert "dummy-value" not in done.stderr + done.stdout
    cli.configure(claude={"unset_env": ["ANTHROPIC_API_KEY"]})
    assert cli.json("run", "Work", env=variables)["notices"] == []
    assert [set(variables) & set(call["variables"]) for call in cli.claude_calls()] == [{"ANTHROPIC_API_KEY"}, set()]


def test_a_built_in_driver_under_another_name(cli):
    cli.fake_claude("touch x")
    cli.configure(agents={"haiku": {"driver": "claude", "model": "haiku"}})
    (candidate,) = cli.json("run", "-a", "haiku", "Work")["candidates"]
    assert (candidate["agent"], candidate["cost_usd"]) == ("haiku", 0.25)
    assert candidate["tokens"] == {"input": 500, "cached": 400, "output": 20}
    assert re.search("--model[ =]haiku", " ".join(cli.claude_calls()[0]["arguments"]))


def test_a_prompt_file_as_windows_saves_it(cli, tmp_path):
    cli.agents(solo="true")
    (tmp_path / "task.md").write_bytes("\ufeffFix café\r\nplease\r\n".encode())
    cli("run", "--prompt-file", tmp_path / "task.md")
    assert cli.prompts("solo") == ["Fix café\nplease\n"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "the prompt is empty"),
        ("Fix it".encode("utf-16"), "the prompt is not UTF-8 text"),
        (b"x" * (5 << 20), "the prompt is over 2 MiB"),
    ],
    ids=["empty", "utf-16", "huge"],
)
def test_a_bad_prompt_is_refused(cli, tmp_path, content, cause):
    cli.agents(solo="true")
    (tmp_path / "task").write_bytes(content)
    assert cli.error("run", "--prompt-file", tmp_path / "task") == cause


def test_bad_input_is_refused_before_any_agent_starts(cli, repo, tmp_path):
    assert cli.error("run", "Work") == "no agent is installed"
    assert cli.error("run", "-a", "codex", "Work") == "the agent codex is not installed: no `codex` on PATH"
    cli.agents(solo="true")
    assert cli.error("run", "Work", cwd=cli.home) == f"{cli.home} is not in a git checkout"
    assert cli.error("run", "-s", "compeet", "Work") == "unknown strategy 'compeet'"
    assert cli.error("run", "--emit-patch", "no/such/dir", "Work") == "cannot write the patch to no/such/dir"
    assert cli.error("diff") == "this project has no runs yet"
    assert cli.error("apply", "*") == "this project has no run '*'"
    cli("run", code=2)
    repo.sh("""git checkout -qb other; echo 1 > b.txt; git commit -qam 1; git checkout -q main
               echo 2 > b.txt; git commit -qam 2; ! git merge other""")
    assert cli.error("run", "Work") == f"a git merge is in progress in {repo.path}"
    (repo.path / ".git/MERGE_HEAD").unlink()
    assert cli.error("run", "Work") == f"{repo.path} has unresolved conflicts: b.txt"
    assert cli.prompts("solo") == []


def test_windows_is_refused():
    script = "import sys, click; from syncmill.__main__ import main; sys.platform = 'cygwin'; main()"
    done = subprocess.run([SYNCMILL[0], "-c", script, "run", "Work"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "Error: syncmill runs on Linux and macOS only")


def test_commands_work_from_a_subdirectory_or_with_repo(cli, repo):
    cli.run("touch top", cwd=repo.path / "src")
    cli("apply", "--repo", repo.path / "src", cwd=cli.home)
    assert (repo.path / "top").exists()


def test_text_from_an_agent_never_acts_on_the_terminal(cli):
    cli.agents(solo=r"""printf '\033]0;title\007\n' > "$(printf 'a\033[2Jb')"; printf 'x\033[31my\n'""")
    shown = [
        cli(*words, "--no-color")
        for words in (["run", "Do \x1b[5m it"], ["logs"], ["runs", "list"], ["runs", "show"], ["apply"])
    ]
    assert not any("\x1b" in done.stdout + done.stderr for done in shown)
    assert r"x\x1b[31my" in shown[0].stdout
    assert r"+\x1b]0;title\x07" in cli("diff", "--color").stdout
    assert "+\x1b]0;title\x07" in cli("diff").stdout


def test_colour_switches(cli):
    cli.run("touch x")
    for arguments, variables, coloured in [
        (["runs", "list"], {}, False),
        (["runs", "list"], {"FORCE_COLOR": "1"}, True),
        (["runs", "list"], {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
        (["--color", "runs", "list"], {"NO_COLOR": "1"}, True),
        (["runs", "list", "--no-color"], {"FORCE_COLOR": "1"}, False),
    ]:
        assert ("\x1b[" in cli(*arguments, env=variables).stdout) == coloured


def test_a_terminal_shows_live_activity(cli, repo, home):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    cli.agents(solo="echo '[bold]reading a.txt'; while test ! -e ~/go; do sleep 0.05; done; touch x")

    def tmux(*arguments):
        return subprocess.run(["tmux", "-S", "socket", *arguments], cwd=home, capture_output=True, text=True).stdout

    tmux("new-session", "-d", "-c", repo.path, "-x", "80", "-y", "24", "python3 -m syncmill run Work; sleep 60")
    try:
        wait_for(lambda: re.search(r"-1 solo +\d\.\ds +\[bold\]reading a.txt", tmux("capture-pane", "-p")))
        (home / "go").touch()
        screen = wait_for(lambda: "Next:" in (text := tmux("capture-pane", "-p")) and text)
        assert not re.search(r"\d\.\ds +\[bold\]", screen)
    finally:
        tmux("kill-server")


def test_a_program_in_the_repository_is_found_from_any_subdirectory(cli, repo):
    repo.sh("printf '#!/bin/sh\\ntouch x' > agent; chmod +x agent")
    repo.write("syncmill.toml", '[agents.mine]\ncommand = ["./agent"]')
    assert cli.json("run", "Work", cwd=repo.path / "src")["candidates"][0]["files"] == ["x"]
