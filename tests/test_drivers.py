"""The built-in drivers, fed with what the real CLIs printed."""

import asyncio
import json
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from syncmill.agents.ask import ask
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest, Driver, Quoted, Reply
from syncmill.agents.failures import diagnose, reset_time
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation, Failure, Usage

RECORDINGS = Path(__file__).with_name("recordings")
AGENTS = ("claude", "codex", "kimi-code", "gemini", "opencode", "qwen")
NOW = datetime(2026, 12, 31, 12, tzinfo=UTC).timestamp()

every_agent = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture
def make(tmp_path):
    def make(agent, *prompt, settings=None, directory=Path("/repo"), **options) -> Driver:
        settings = settings or AgentSettings()
        request = CallRequest(prompt or ["Work"], directory, {"HOME": str(tmp_path)}, settings, tmp_path, **options)
        return Agent(agent, settings).driver(request)

    return make


def program_of(driver: Driver) -> str:
    return type(driver).__name__.lower()


def recorded(driver: Driver, case: str, stream: str) -> list[str]:
    path = RECORDINGS / program_of(driver) / f"{case}.{stream}"
    return path.read_text("utf-8").splitlines() if path.exists() else []


def replay(driver: Driver, case: str, exit_code: int = 0) -> Reply:
    for line in recorded(driver, case, "stderr"):
        driver.on_stderr(line)
    for line in recorded(driver, case, "stdout"):
        driver.on_stdout(line.encode())
    driver.conclude(exit_code)
    return driver.reply


def feed(driver: Driver, stream: str, line: str) -> None:
    if stream == "stdout":
        driver.on_stdout(line.encode())
    else:
        driver.on_stderr(line)


def begin_work(driver: Driver) -> None:
    lines = iter(recorded(driver, "success-edit", "stdout"))
    while "hello.txt" not in driver.reply.activity:
        driver.on_stdout(next(lines).encode())


@pytest.mark.parametrize(
    ("agent", "session", "usage", "activities"),
    [
        (
            "claude",
            "2647be4e-ea7d-490e-809a-e3aa27fb780b",
            Usage(1500, 1200, 60, 0.00264),
            ["Write hello.txt", "Bash cat hello.txt"],
        ),
        (
            "codex",
            "01a2c989-6983-7311-bba4-5855029f1f16",
            Usage(1500, 1200, 60),
            ["edit hello.txt", "shell cat hello.txt"],
        ),
        ("kimi-code", "session_bcd12739-c913-4316-84be-8c6eacc37dcb", None, ["Write hello.txt", "Bash cat hello.txt"]),
        (
            "gemini",
            "e0d51c05-809d-4f33-a4f7-8280e4cbbae2",
            Usage(1500, 1200, 60),
            ["write_file hello.txt", "run_shell_command cat hello.txt"],
        ),
        (
            "opencode",
            "ses_d36723234ffeKeaNWD1vgDbfw0",
            Usage(1500, 1200, 60),
            ["thinking", "write hello.txt", "bash cat hello.txt"],
        ),
        (
            "qwen",
            "9902ae57-c5ec-4207-8cd6-5593fa568bf8",
            Usage(1500, 1200, 60),
            ["write_file hello.txt", "run_shell_command cat hello.txt"],
        ),
    ],
)
def test_a_successful_edit(make, agent, session, usage, activities):
    driver, seen = make(agent), {}
    reply = driver.reply
    for line in recorded(driver, "success-edit", "stdout"):
        assert not reply.finished
        driver.on_stdout(line.encode())
        seen[reply.activity] = None
    driver.conclude(0)
    assert (reply.text, reply.session, reply.usage) == ("Created hello.txt.", session, usage)
    assert (reply.finished, reply.failure, reply.refused) == (True, None, [])
    assert list(filter(None, seen)) == [*activities, "Created hello.txt."]


@pytest.mark.parametrize(
    ("agent", "earlier", "usage", "totals"),
    [
        ("claude", Usage(cost_usd=0.00088), Usage(1000, 800, 40, 0.00176), Usage(cost_usd=0.00264)),
        ("codex", Usage(500, 400, 20), Usage(1000, 800, 40), Usage(1500, 1200, 60)),
        ("gemini", Usage(500, 400, 20), Usage(1000, 800, 40), None),
        ("opencode", Usage(500, 400, 20), Usage(1000, 800, 40), None),
        ("qwen", Usage(1000, 800, 40), Usage(1000, 800, 40), Usage(2000, 1600, 80)),
    ],
)
def test_a_resumed_call_is_not_charged_for_its_parent(make, agent, earlier, usage, totals):
    reply = replay(make(agent, resume=Conversation("parent", 1, earlier), fork=True), "resume")
    assert (reply.text, reply.usage, reply.totals) == ("Created second.txt.", usage, totals)


def test_codex_starting_a_new_thread_in_place_of_a_resume_is_a_lost_session(make):
    reply = replay(make("codex", resume=Conversation("not-a-uuid", 1)), "success-edit")
    assert reply.failure == Failure("session", "no conversation not-a-uuid")


def test_kimi_counts_only_this_calls_usage_from_its_session_files(make, tmp_path):
    def record(tokens):
        usage = {"inputOther": tokens, "inputCacheRead": 40, "inputCacheCreation": 2, "output": 5}
        return json.dumps({"type": "usage.record", "usage": usage}) + "\n"

    main, helper = (tmp_path / f"session/agents/{name}/wire.jsonl" for name in ("main", "helper"))
    for directory in (main.parent, helper.parent, tmp_path / ".kimi-code"):
        directory.mkdir(parents=True)
    entry = {"sessionId": "s1", "sessionDir": str(tmp_path / "session"), "workDir": "/repo"}
    (tmp_path / ".kimi-code/session_index.jsonl").write_text(json.dumps(entry) + "\n")
    main.write_text(record(9000))
    resumed, fresh = make("kimi-code", resume=Conversation("s1", 1)), make("kimi-code")
    for driver in (resumed, fresh):
        asyncio.run(driver.prepare(["kimi"]))

    main.write_text(record(9000) + record(100) + record(7000).rstrip())
    helper.write_text(record(10))
    for driver in (resumed, fresh):
        driver.conclude(143)

    assert (resumed.reply.session, resumed.reply.usage) == ("s1", Usage(194, 80, 10))
    assert (fresh.reply.session, fresh.reply.usage) == (None, None)


@pytest.mark.parametrize(
    ("agent", "refused"),
    [
        ("claude", ["Write"]),
        ("codex", ["apply_patch"]),
        ("kimi-code", ["Write", "Bash"]),
        ("gemini", ["write_file", "run_shell_command"]),
        ("opencode", ["write"]),
        ("qwen", ["write_file", "run_shell_command"]),
    ],
)
def test_a_refused_edit_is_seen_behind_a_clean_exit(make, agent, refused):
    reply = replay(make(agent), "permission-denied")
    assert (reply.refused, reply.failure) == (refused, None)


@pytest.mark.parametrize(
    ("agent", "case", "exit_code", "kind", "opening"),
    [
        ("claude", "http-401", 1, "auth", "HTTP 401: authentication failed"),
        ("claude", "http-429", 1, "rate_limit", "HTTP 429: rate limit"),
        ("claude", "http-500", 1, "server", "HTTP 500: server error"),
        ("claude", "quota", 1, "quota", "Credit balance is too low"),
        ("claude", "not-logged-in", 1, "auth", "Not logged in"),
        ("claude", "resume-unknown", 1, "session", "No conversation found"),
        ("claude", "max-turns", 1, "turns", "Reached maximum number of turns (1)"),
        ("claude", "unknown-model", 1, "error", "There's an issue with the selected model"),
        ("codex", "http-401", 1, "auth", "unexpected status 401 Unauthorized"),
        ("codex", "http-429", 1, "rate_limit", "exceeded retry limit"),
        ("codex", "http-500", 1, "server", "We\u2019re currently experiencing high demand"),
        ("codex", "quota", 1, "quota", "Quota exceeded."),
        ("codex", "resume-unknown", 1, "session", "thread/resume"),
        ("codex", "unknown-model", 1, "error", "model: no-such-model"),
        ("kimi-code", "http-401", 1, "auth", "provider.auth_error: 401"),
        ("kimi-code", "http-429", 1, "rate_limit", "429 Rate limit reached."),
        ("kimi-code", "http-500", 1, "server", "500 Internal server error."),
        ("kimi-code", "quota", 1, "quota", "provider.api_error: 429 You exceeded"),
        ("kimi-code", "not-logged-in", 1, "auth", "No model configured."),
        ("kimi-code", "resume-unknown", 1, "session", 'Session "00000000'),
        ("kimi-code", "max-turns", 1, "turns", "reached the turn limit"),
        ("kimi-code", "unknown-model", 1, "error", 'Model "no-such-model" is not configured'),
        ("gemini", "http-401", 145, "auth", "[API Error: The API key is not valid.]"),
        ("gemini", "http-429", 173, "rate_limit", "Rate limit reached."),
        ("gemini", "http-500", 244, "server", "Internal server error."),
        ("gemini", "quota", 173, "quota", "You exceeded your current quota."),
        ("gemini", "not-logged-in", 41, "auth", "Please set an Auth method"),
        ("gemini", "resume-unknown", 42, "session", "Error resuming session"),
        ("gemini", "max-turns", 53, "turns", "reached the turn limit"),
        ("gemini", "unknown-model", 1, "error", "[API Error: model: no-such-model]"),
        ("opencode", "http-401", 1, "auth", "The API key is not valid."),
        ("opencode", "http-429", 1, "rate_limit", "Rate limit reached."),
        ("opencode", "http-500", 1, "server", "Internal server error."),
        ("opencode", "quota", 1, "quota", "You exceeded your current quota."),
        ("opencode", "resume-unknown", 1, "session", "Session not found"),
        ("qwen", "http-401", 1, "auth", "[API Error: 401"),
        ("qwen", "http-429", -15, "rate_limit", "[API Error: 429 Rate limit reached.]"),
        ("qwen", "http-500", 1, "server", "[API Error: 500"),
        ("qwen", "quota", -15, "quota", "[API Error: 429 You exceeded"),
        ("qwen", "not-logged-in", 1, "auth", "No auth type is selected."),
        ("qwen", "resume-unknown", 1, "session", "No saved session found"),
        ("qwen", "max-turns", 53, "turns", "reached the turn limit"),
        ("qwen", "unknown-model", 1, "error", "[API Error: 404 model: no-such-model]"),
    ],
)
def test_failures(make, agent, case, exit_code, kind, opening):
    reply = replay(make(agent), case, exit_code)
    assert (reply.failure.kind, reply.failure.message[: len(opening)]) == (kind, opening)
    assert reply.text == ""


def test_claude_records_when_a_subscription_limit_lifts(make):
    assert replay(make("claude"), "usage-limit", 1).failure == Failure(
        "quota", "You've hit your 5-hour limit · resets 6:53am (UTC)", 1798700000
    )


def test_kimi_echoing_an_error_from_a_shell_command_has_not_failed(make):
    driver = make("kimi-code")
    driver.on_stderr("error: failed to run prompt: provider.auth_error: 401")
    assert replay(driver, "success-edit").failure is None


OPENCODE_RETRY = (
    'timestamp=2026-12-31T01:39:08.021Z level=ERROR run=f7cc842a message="stream error" providerID=stub '
    'modelID=stub-model small=false agent=build mode=primary error.error="AI_APICallError: {}"'
)
QWEN_RETRY = (
    "[log_00446e] post http://127.0.0.1:35161/v1/chat/completions failed with status 429 in 42ms"
    " - retrying, 3 attempts remaining"
)


def retries(driver: Driver, case: str) -> list[tuple[str, str]]:
    """The lines in which a CLI announces its retries."""
    if program_of(driver) == "opencode":
        return [("stderr", OPENCODE_RETRY.format("Rate limit reached."))] * 5
    if program_of(driver) == "qwen":
        return [("stdout", QWEN_RETRY)] * 28
    marks = ("api_retry", "Reconnecting", "turn.step.retrying", "Retrying with backoff")
    lines = [(stream, line) for stream in ("stdout", "stderr") for line in recorded(driver, case, stream)]
    return [(stream, line) for stream, line in lines if any(mark in line for mark in marks)]


@pytest.mark.parametrize(
    ("agent", "case", "last"),
    [
        ("claude", "http-401", 2),
        ("codex", "http-401", 2),
        ("gemini", "quota", 1),
        ("claude", "http-429", 5),
        ("codex", "http-500", 3),
        ("kimi-code", "http-429", 5),
        ("gemini", "http-429", 2),
        ("opencode", "http-429", 3),
        ("qwen", "http-429", 7),
    ],
)
def test_before_any_answer_retries_are_soon_cut_short(make, agent, case, last):
    driver = make(agent)
    for stream, line in retries(driver, case)[:last]:
        assert driver.reply.failure is None
        feed(driver, stream, line)
    assert driver.reply.failure


@every_agent
def test_once_work_has_begun_retries_are_waited_out(make, agent):
    driver = make(agent)
    begin_work(driver)
    for stream, line in retries(driver, "http-500" if agent == "codex" else "http-429"):
        feed(driver, stream, line)
    assert driver.reply.activity.startswith("retrying: ")
    assert driver.reply.failure is None


def test_geminis_per_minute_limit_is_no_spent_quota(make):
    lines = [
        "Attempt 1 failed: You exceeded your current quota, please check your plan and billing details.",
        "* Quota exceeded for metric: x, limit: 2",
        "Please retry in 39.5s.. Retrying after 41200ms...",
    ]
    idle, working = make("gemini"), make("gemini")
    begin_work(working)
    for line in lines * 3:
        idle.on_stderr(line)
        working.on_stderr(line)
    assert working.reply.failure is None
    assert idle.reply.failure.kind == "rate_limit"
    assert idle.reply.failure.resets_at == pytest.approx(time.time() + 41, abs=5)


def test_a_quota_that_outlasts_a_minute_ends_work_that_has_begun(make):
    driver = make("qwen")
    begin_work(driver)
    first, second = (line for line in recorded(driver, "quota", "stderr") if line.startswith("Retrying in"))
    driver.on_stderr(first)
    assert driver.reply.failure is None
    driver.on_stderr(second)
    assert driver.reply.failure.kind == "quota"


def test_a_wait_longer_than_the_silence_limit_is_not_begun(make):
    driver = make("claude")
    begin_work(driver)
    driver.on_event({"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 3.6e6})
    assert driver.reply.failure.kind == "rate_limit"
    assert driver.reply.failure.resets_at == pytest.approx(time.time() + 3600, abs=5)


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Please retry in 39.5s.", 39.5),
        ("Rate limit reached. Please try again in 250ms.", 0.25),
        ("Your quota will reset after 2h3m4s.", 7384),
        ("Try again in 4 days 3 hours 1 minute.", 356460),
        ("You've hit your limit · resets 3pm (UTC)", 3 * 3600),
        ("You've hit your limit · resets 6:30am (UTC)", 18.5 * 3600),
        ("You've hit your weekly limit · resets Jan 2, 12pm (UTC)", 48 * 3600),
        ("Quota exhausted. It will reset at 2026-12-31 21:00:00+08:00.", 3600),
        ("resets 3pm (No/Where)", None),
        ("resets Feb 31, 3pm", None),
        ("Try again later.", None),
    ],
)
def test_reset_times(message, seconds):
    assert reset_time(message, NOW) == (seconds and NOW + seconds)


def test_a_reset_time_without_a_zone_is_local():
    message = "You've hit your usage limit. Try again at Jan 3rd, 2027 3:45 PM."
    assert diagnose(message, NOW) == Failure("quota", message, datetime(2027, 1, 3, 15, 45).timestamp())


def damaged(value):
    """Copies of a JSON value, each with one part of it of another type."""
    yield from (None, -1, 1e300, "", [None], {"": []})
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: wrong} for wrong in damaged(item))
    elif isinstance(value, list) and value:
        yield from ([wrong] for wrong in damaged(value[0]))


@every_agent
def test_no_line_can_crash_a_driver_or_put_a_wrong_type_in_its_reply(make, agent):
    lines = [b"", b"banner", b'{"type": "resu', b"\xff\xfe", b"[" * 100_000, b'{"a": NaN}']
    for case in ("permission-denied", "http-429", "resume"):
        for line in recorded(make(agent), case, "stdout")[-7:]:
            lines += (json.dumps(event).encode() for event in damaged(json.loads(line)))
    for line in lines:
        driver = make(agent)
        driver.on_stdout(line)
        driver.on_stderr(line[:200].decode(errors="replace"))
        reply = driver.reply
        assert isinstance(reply.text + reply.activity + (reply.session or "") + "".join(reply.refused), str)
        assert reply.usage is None or (type(reply.usage.input) is int and reply.usage.input >= 0)


def test_a_result_cut_inside_a_surrogate_pair_is_still_read(make):
    driver = make("claude")
    driver.on_stdout(rb'{"type": "result", "result": "Done \ud83d"}')
    assert (driver.reply.finished, driver.reply.text) == (True, "Done ?")


DIFF = "@@ -1 +1 @@\n @cache\n+@cache\n+mail = 'a@b.c'  # @/etc/hosts"


@pytest.mark.parametrize(
    ("agent", "quoted"),
    [
        ("claude", "@@ -1 +1 @@\n \\@cache\n+@cache\n+mail = 'a@b.c'  # \\@/etc/hosts"),
        ("gemini", "\\@@ -1 +1 \\@@\n \\@cache\n+\\@cache\n+mail = 'a\\@b.c'  # \\@/etc/hosts"),
        ("qwen", "\\@@ -1 +1 \\@@\n \\@cache\n+\\@cache\n+mail = 'a\\@b.c'  # \\@/etc/hosts"),
        ("codex", DIFF),
        ("opencode", DIFF),
    ],
)
def test_quoted_text_is_changed_only_where_the_cli_would_expand_it(make, agent, quoted):
    task, sent, *note = make(agent, "See @mine.txt", Quoted(DIFF)).launch().stdin.split("\n\n")
    assert (task, sent) == ("See @mine.txt", quoted)
    assert len(note) == (quoted != DIFF)


@every_agent
def test_settings_and_a_slash_leading_task_reach_the_command(make, agent):
    settings = AgentSettings(model="m1", args=("--extra", "x"))
    launch = make(agent, " /clear up", settings=settings, resume=Conversation("s1", 1)).launch()
    command = " ".join(launch.arguments)
    resume = {"codex": "resume s1 -", "kimi-code": "--session s1", "opencode": "--session s1"}
    assert "--model m1" in command
    assert "--extra x" in command
    assert resume.get(agent, "--resume s1") in command
    assert (launch.stdin or launch.arguments[-1].removeprefix("--prompt=")) == "Task:  /clear up"


def test_kimi_gets_a_prompt_that_no_argument_can_hold_as_a_file(make, tmp_path):
    prompt = "start " + "é" * 70_000 + " end"
    argument = make("kimi-code", prompt).launch().arguments[-1]
    assert (tmp_path / "task.md").read_text("utf-8") == prompt
    assert str(tmp_path / "task.md") in argument
    assert len(argument.encode()) < 10_000


def ask_script(tmp_path: Path, driver: str, script: str, **settings: float) -> Reply:
    agent = Agent("fake", AgentSettings(driver=driver, command=(sys.executable, "-c", script), **settings))
    (tmp_path / "scratch").mkdir()
    request = CallRequest(["Work"], tmp_path / "workspace", dict(os.environ), agent.settings, tmp_path / "scratch")
    return asyncio.run(ask(agent, request, tmp_path / "call.log", lambda reply: None))


@pytest.mark.parametrize("linked", [False, True])
def test_hidden_settings_come_back_when_the_cli_dies_at_start(tmp_path, linked):
    (tmp_path / "workspace").mkdir()
    real = tmp_path / ("users" if linked else "workspace/.qwen")
    real.mkdir()
    (real / "settings.json").write_text("{}")
    if linked:
        (tmp_path / "workspace/.qwen").symlink_to(real)
    script = (
        "import os, sys\nsys.exit(str([os.path.exists(folder + '/settings.json') for folder in ('.qwen', '../users')]))"
    )

    reply = ask_script(tmp_path, "qwen", script)

    assert reply.failure == Failure("error", f"exit 1: {[False, linked]}")
    assert (tmp_path / "workspace/.qwen/settings.json").read_text() == "{}"
    assert (tmp_path / "workspace/.qwen").is_symlink() == linked


def test_a_timeout_is_not_disguised_by_the_clis_last_words(tmp_path):
    (tmp_path / "workspace").mkdir()
    script = """
import signal, sys, time
def last_words(*_):
    print('{"type": "result", "is_error": true, "error": {"message": "Operation cancelled."}}')
    sys.exit(1)
signal.signal(signal.SIGTERM, last_words)
time.sleep(60)
"""
    assert ask_script(tmp_path, "qwen", script, timeout_seconds=1).failure.kind == "timeout"


def test_codex_is_asked_what_it_can_do_once_and_again_when_it_changes(cli, home):
    program = home / "bin/codex"
    script = f"""#!/bin/sh
        case "$*" in *--help) echo asked >> {home}/asked; exit;; esac
        echo '{{"type":"turn.completed"}}'
    """
    for upgrade in ("", None, "# a later version\n"):
        if upgrade is not None:
            program.write_text(script + upgrade)
            program.chmod(0o755)
        cli("run", "Look", "-a", "codex")
    assert (home / "asked").read_text() == "asked\n" * 2
