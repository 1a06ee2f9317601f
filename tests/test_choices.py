"""What a run chooses for itself: models, efforts, attachments, its base, and a task from the editor."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

import syncmill
from harness import SYNCMILL, wait_for, writes
from syncmill.agents.choice import Choice, read_choice, write_choice
from terminals import Terminal

PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)
BEDROCK = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
ARN = "arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-v2:1"
RECORDS_ITS_CHOICE = 'echo "$SYNCMILL_MODEL,$SYNCMILL_EFFORT" >> choice'


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("x", Choice()),
        ("x:opus", Choice("opus")),
        ("x:high", Choice("high")),
        ("x:opus:high", Choice("opus", "high")),
        ("x::high", Choice(None, "high")),
        ("x::fast", Choice(None, "fast")),
        ("x:p/m::fast", Choice("p/m", "fast")),
        ("x:ollama/qwen3:8b", Choice("ollama/qwen3:8b")),
        ("x:ollama/qwen3:8b:low", Choice("ollama/qwen3:8b", "low")),
        ("x:llama3:latest", Choice("llama3:latest")),
        ("x:mistral:medium:", Choice("mistral:medium")),
        (f"x:{BEDROCK}", Choice(BEDROCK)),
        (f"x:{ARN}:max", Choice(ARN, "max")),
        (f"x:{ARN.removesuffix(':1')}", Choice(ARN.removesuffix(":1"))),
    ],
)
def test_a_choice_is_read_and_written(text, choice):
    assert read_choice(text) == choice
    assert write_choice("x", choice) == text


def flag(call, name):
    arguments = call["arguments"]
    return arguments[arguments.index(name) + 1] if name in arguments else None


def test_two_models_of_one_cli_compete_and_repairs_and_follow_ups_keep_theirs(cli):
    cli.fake_claude("if [ -e first ]; then echo $$ >> mended; else echo $$ > first; fi")
    cli.configure(claude={"model": "usual", "effort": "medium"})
    cli.gate("test -e mended")
    options = ("-s", "compete", "-a", "claude:opus:high", "-a", "claude", "--model", BEDROCK)
    plan = cli.json("run", *options, "Do it", "--dry-run")
    assert [(made["model"], made["effort"]) for made in plan["attempts"]] == [("opus", "high"), (BEDROCK, "medium")]
    assert "claude (model opus, high effort, up to" in cli("run", *options, "Do it", "--dry-run").stdout

    done = cli("run", *options, "Do it")
    assert f"compete with claude:opus:high, claude:{BEDROCK}" in done.stderr and "opus, high" in done.stdout
    asked = sorted((flag(call, "--model"), flag(call, "--effort")) for call in cli.claude_calls())
    assert asked == [("opus", "high"), ("opus", "high"), (BEDROCK, "medium"), (BEDROCK, "medium")]
    run = cli.json("runs", "show")
    opus = next(made for made in run["candidates"] if made["step"] == "compete/1")
    assert (opus["requested_model"], opus["effort"], opus["repairs"]) == ("opus", "high", 1)
    for command in (["compare"], ["conversations", "show"]):
        shown = cli(*command).stdout
        assert "opus" in shown and "high" in shown

    cli("continue", opus["id"], "Go on")
    cli("continue", "Think less", "--effort", "low")
    cli("continue", "Be quick", "--model", "haiku")
    cli("run", "-a", "claude", "Another task", "--gate", "true")
    asked = [(flag(call, "--model"), flag(call, "--effort")) for call in cli.claude_calls()[4:]]
    assert asked == [("opus", "high"), ("opus", "low"), ("haiku", "low"), ("usual", "medium")]


def test_a_choice_that_cannot_hold_is_refused_before_anything_starts(cli, repo):
    cli.fake_claude("true")
    cli.agents(mine="true")
    cli.configure(
        agents={"pinned": {"driver": "claude", "args": ["--model=opus"]}},
        gemini={"command": ["true"], "driver": "gemini"},
    )
    repo.write("large.bin", "x" * (20 << 20) + "x")
    refusals = {
        ("-a", "claude", "-a", "mine", "--model", "opus"): "`--model` would go to different CLIs: claude, mine",
        ("-a", "claude:opus:hgih"): "'hgih' is no effort",
        ("-a", "claude:"): "'claude:' names no model and no effort",
        ("-a", "claude:--bare"): "'--bare' cannot name a model",
        ("-a", "claude", "--effort", ""): "'' cannot name an effort",
        ("-a", "gemini::max"): "gemini has no effort 'max'",
        ("-a", "pinned:haiku"): "the `args` of pinned hold `--model`, which would overrule this run's model",
        ("--base", "mian"): "'mian' names no commit in this repository",
        ("--base", "HEAD:a.txt"): "'HEAD:a.txt' names no commit in this repository",
        ("--base=--all",): "'--all' names no commit in this repository",
        ("--attach", "gone.png"): "gone.png: No such file or directory",
        ("--attach", "src"): "src: it is not a file",
        ("--attach", "large.bin"): "large.bin: a task's attachments may take 20 MiB in all",
    }
    for options, cause in refusals.items():
        assert cli.error("run", "Do it", *options).endswith(cause)
    assert cli.json("runs", "list") == []


def test_an_acp_server_that_offers_no_choice_refuses_a_runs_own_and_ignores_a_setting(cli, home):
    cli.configure(
        agents={"other": {"acp": [sys.executable, str(Path(__file__).with_name("fake_acp.py"))], "model": "m"}}
    )
    reply = {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Done"}}}
    turn = [{"sh": "touch done"}, reply, {"result": {"stopReason": "end_turn"}}]
    (home / "acp-script.json").write_text(json.dumps({"session/prompt": turn}))
    for choice, what in (("other:big", "model"), ("other::low", "effort")):
        (made,) = cli.json("run", "-a", choice, "Do it", code=1)["candidates"]
        assert made["failure"]["message"].startswith(f"offers no choice of {what}") and not made["files"]
    assert cli.json("run", "-a", "other", "Do it")["state"] == "pending"


def test_a_question_and_its_follow_up_take_the_same_choices(cli, repo):
    cli.agents(solo='echo "$SYNCMILL_MODEL $SYNCMILL_EFFORT $(cat b.txt "$SYNCMILL_ATTACHMENTS")"')
    repo.write("b.txt", "edited\n")
    asked = cli.json("ask", "Why", "--model", "big", "--effort", "low", "--attach", "b.txt", "--base", "HEAD")
    for run in (asked, cli.json("continue", "And then")):
        assert run["candidates"][0]["reply"] == "big low b\nedited"


def test_a_rooms_members_keep_their_models(cli):
    cli.agents(solo='echo "$SYNCMILL_MODEL,$SYNCMILL_EFFORT"; echo $$ > work')
    room = cli.json("room", "create", "Do it", "-a", "solo:big:high", "-a", "solo:qwen3:8b")["id"]
    cli("room", "round", room)
    assert sorted(made["reply"] for made in cli.json("runs", "show")["candidates"]) == ["big,high", "qwen3:8b,"]


def test_a_limit_on_one_model_leaves_the_others_free(cli):
    cli.agents(solo='[ "$SYNCMILL_MODEL" != opus ] || { echo "You\'ve hit your Opus limit"; exit 1; }; touch done')
    run = cli.json("run", "-a", "solo:opus", "-a", "solo:sonnet", "Do it")
    assert [(made["model"], made["status"]) for made in run["candidates"]] == [
        ("opus", "failed"),
        ("sonnet", "completed"),
    ]
    assert "solo rests until" in cli.error("run", "--model", "opus", "Do it")
    assert cli.json("run", "--model", "sonnet", "Do it")["state"] == "pending"


def test_a_resume_keeps_the_choices_the_attachments_and_the_base(cli, repo, home):
    cli.agents(
        solo=f'[ -e ~/go ] || {{ touch ~/began; sleep 60; }}; {RECORDS_ITS_CHOICE}; cp "$SYNCMILL_ATTACHMENTS" seen'
    )
    repo.git("branch", "release")
    (home / "log.txt").write_text("the log\n")
    process = cli.background("run", "Do it", "-a", "solo:big:low", "--attach", home / "log.txt", "--base", "release")
    wait_for((home / "began").exists)
    os.kill(process.pid, signal.SIGINT)
    process.communicate()
    (home / "log.txt").unlink()
    repo.git("branch", "-D", "release")
    (home / "go").touch()

    assert cli.json("runs", "resume")["base_ref"] == "release"
    cli("apply")
    assert (repo.read("choice"), repo.read("seen")) == ("big,low\n", "the log\n")


def test_attachments_are_copies_outside_the_patch_that_go_with_the_work_and_with_the_run(cli, repo, home):
    lists_them = 'for path in $SYNCMILL_ATTACHMENTS; do echo "$(basename $path) $(wc -c < $path)"; done | tr -s " "'
    cli.agents(first=f"{lists_them}; touch one", second=f"{lists_them}; touch two")
    cli.configure(runs={"keep_last": 1})
    (home / "Screen Shot @2x").write_bytes(PNG)
    (home / "log.txt").write_text("abc")
    (home / "tmp/log.txt").write_text("abcde")
    (home / "photo.heic").write_text("?")
    names = ("Screen Shot @2x", "log.txt", "tmp/log.txt", "photo.heic")
    run = cli.json("run", "Do it", "-r", repo.path, *(f"--attach={name}" for name in names), cwd=home)
    listing = "Screen_Shot_2x.png 38\nlog-2.txt 5\nlog.txt 3\nphoto.heic 1"
    assert (run["candidates"][0]["reply"], run["candidates"][0]["files"]) == (listing, ["one"])
    assert all(path in cli.prompts("first")[0] for path in run["attachments"])
    assert any(notice.startswith("photo.heic is not in PNG") for notice in run["notices"])

    (home / "Screen Shot @2x").unlink()
    (home / "reply.txt").write_text("ab")
    taken_over = (
        syncmill.find_run(repo=repo.path).follow_up("Go on", attachments=[home / "reply.txt"], model="big").wait()
    )
    assert (taken_over.result.reply, taken_over.result.model) == (f"{listing}\nreply.txt 2", "big")
    handed_over = cli.json("continue", "-a", "second")
    assert (handed_over["candidates"][0]["reply"], handed_over["candidates"][0]["model"]) == (
        taken_over.result.reply,
        None,
    )

    cli("apply")
    cli("run", "Something else")
    assert not Path(run["attachments"][0]).exists()


def test_a_run_on_a_base_leaves_the_checkouts_own_work_out(cli, repo):
    repo.git("tag", "-a", "v1", "-m", "Release")
    released = repo.git("rev-parse", "HEAD")
    repo.commit({"later.txt": "later\n"})
    repo.replace("a.txt", "line 20\n", "mine\n")
    repo.write("untracked.txt", "mine\n")
    script = "ls > ~/saw; git rev-parse HEAD > ~/head; sed -i.old 's/^line 1$/fixed/' a.txt; rm a.txt.old"
    run = cli.run(script, "--base", "v1")
    assert (run["base_commit"], run["candidates"][0]["files"]) == (released, ["a.txt"])
    assert (cli.home / "saw").read_text().split() == ["a.txt", "b.txt", "src"]
    assert (cli.home / "head").read_text().strip() == released
    cli("apply")
    assert repo.read("a.txt").split("\n")[::19] == ["fixed", "mine"] and repo.read("later.txt") == "later\n"

    repo.git("tag", "-f", "v1", "HEAD")
    cli.agents(solo="ls > ~/saw; head -1 a.txt > more.txt")
    follow_up = cli.json("continue", "Add more")
    assert (follow_up["base_commit"], follow_up["candidates"][0]["files"]) == (released, ["a.txt", "more.txt"])
    assert (cli.home / "saw").read_text().split() == ["a.txt", "b.txt", "src"]
    cli("apply", "--branch", "backport")
    assert repo.git("rev-parse", "backport^") == released
    assert repo.git("diff", "--name-only", released, "backport").split() == ["a.txt", "more.txt"]
    cli("undo")
    repo.replace("a.txt", "fixed\n", "fixed my way\n")
    assert cli.json("apply")["files"] == ["more.txt"]
    assert (repo.read("more.txt"), repo.read("a.txt")[:12]) == ("fixed\n", "fixed my way")


def test_the_gate_on_a_base_does_not_see_staged_work(cli, repo):
    repo.write("staged.txt", "mine\n")
    repo.git("add", "staged.txt")
    run = cli.run("touch done", "--base", "HEAD", "--gate", "git diff --cached --exit-code")
    assert [check["passed"] for check in run["candidates"][0]["checks"]] == [True]


def test_a_base_has_its_submodules_at_the_commits_that_it_names(cli, repo, tmp_path):
    library = type(repo).create(tmp_path / "library")
    library.commit({"version": "1\n"})
    repo.git("submodule", "add", str(library.path), "lib")
    repo.commit()
    repo.sh("cd lib; echo 2 > version; git commit -qam Two")
    repo.commit()
    cli.run("cp lib/version built-with", "--base", "HEAD~1")
    assert cli.json("apply")["files"] == ["built-with"]
    assert (repo.read("built-with"), repo.read("lib/version")) == ("1\n", "2\n")


def test_a_bare_run_takes_its_task_from_gits_editor_and_keeps_it_if_refused(cli, repo, home):
    cli.agents(solo=writes({"done": "x"}))
    repo.git("config", "core.editor", f"sh '{home}/my editor'")

    def run_typing(script, *options):
        (home / "my editor").write_text(script)
        terminal = Terminal([*SYNCMILL, "run", "--no-monitor", *options], repo.path)
        try:
            return terminal.wait(), terminal.shown
        finally:
            terminal.close()

    code, shown = run_typing("true")
    assert (code, "the task is empty, so nothing was started" in shown) == (1, True)
    code, shown = run_typing('printf "# Title\\r\\n\\r\\nFix it\\r\\n" >> "$1"', "-a", "nobody")
    assert (code, "Your text is kept" in shown, cli.json("runs", "list")) == (1, True, [])
    assert run_typing("true")[0] == 0
    assert cli.json("runs", "show")["prompt"] == "# Title\n\nFix it"
    assert list(cli.state.glob("**/drafts/*")) == []
    assert "Give the prompt once" in cli("run", code=2).stderr
