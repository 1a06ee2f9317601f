"""`sync hooks`. The timers' programs are stand-ins, and the real ones are not on the PATH."""

import json
import os
import plistlib
import shlex
import subprocess
import sys
import tomllib

import pytest

from harness import writes

CLAUDE, KIMI = ".claude/settings.json", ".kimi-code/config.toml"
THEIRS = '{"hooks": [{"type": "command", "command": "say done"}]}'
CRONTAB = """case $1 in
-l) cat ~/table 2>/dev/null || { echo 'no crontab for mara' >&2; exit 1; };;
-) cat > ~/table;;
esac"""


def stand_in(home, name, script='echo "$@" >> ~/calls'):
    home.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
    (home.path / "bin" / name).chmod(0o755)


def handler(home, tool, *options):
    [[group]] = json.loads(home.sync("hooks", tool, *options).stdout)["hooks"].values()
    return group["hooks"][0]


def fire(command, stdin="", **variables):
    environment = {"HOME": os.environ["HOME"], "KF_RULE_CACHE_DIR": os.environ["KF_RULE_CACHE_DIR"], **variables}
    done = subprocess.run(["/bin/sh", "-c", command], input=stdin, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    return done.stderr


def test_printed_hooks_have_timeouts_in_each_tools_unit_and_name_the_trust_step(small):
    before = small.files()
    assert (handler(small, "claude")["timeout"], handler(small, "gemini")["timeout"]) == (120, 120_000)
    assert tomllib.loads(small.sync("hooks", "kimi").stdout)["hooks"][0]["timeout"] == 120
    assert "until you trust it" in small.sync("hooks", "codex").stderr
    assert [each["tool"] for each in small.cli.json("sync", "hooks")["snippets"]] == ["claude", "codex", "gemini"]
    assert "~/.codex/hooks.json" in small.sync("hooks", "--install", "--dry-run").stdout
    assert small.files() == before


def test_a_hook_syncs_and_never_holds_up_its_agent(small):
    small.sync("hooks", "claude", "--install")
    command = handler(small, "claude")["command"]
    fire(command, PATH=os.environ["PATH"], AGENT_SYNC_ACTIVE="1")
    assert "British" not in small.read(".codex/AGENTS.md")
    fire(command, PATH=os.environ["PATH"])
    small.sync("status")
    small.write(".config/syncmill/config.toml", "nonsense")
    assert "config.toml" in fire(command)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CLAUDE, "{}\n"),
        (CLAUDE, '\ufeff{\r\n\t// mine\r\n\t"hooks": {"Stop": []},\r\n}'),
        (CLAUDE, f'{{"hooks": {{"Stop": [\n  {THEIRS} // mine\n]}}}}'),
        (CLAUDE, f'{{"hooks": {{"Stop": [{THEIRS}, ], "SessionEnd": [{THEIRS}]}}}}'),
        (KIMI, '# mine\r\n[[hooks]]\r\nevent = "Stop"\r\ncommand = "say done"\r\n[models.a]\r\nb = 1'),
        (KIMI, "hooks = []  # mine\n\n[models.a]\nb = 1\n"),
    ],
)
def test_installing_and_removing_gives_the_bytes_back(small, name, text):
    tool = name[1:].partition("/")[0]
    small.write(name, text)
    small.sync("hooks", tool, "--install", "--lessons")
    small.sync("hooks", tool, "--install")
    before, after = small.read(name).split("# syncmill hook")
    assert "capture" not in before and before.count("deterministic") == 1 and "say done" not in after.partition("]")[0]
    small.sync("hooks", tool, "--remove")
    assert (small.path / name).read_bytes() == text.encode()


def test_a_file_that_was_made_for_a_hook_goes_with_it(small):
    small.sh("mkdir -p .qwen .kimi-code .config/opencode")
    before = small.files()
    assert len(small.cli.json("sync", "hooks", "--install")["files"]) == 6
    small.sync("hooks", "--install", "--lessons")
    small.sync("hooks", "--remove")
    assert small.files() == before


def test_revert_takes_every_hook_back_and_keeps_later_edits(mara):
    before = mara.files()
    assert len(mara.cli.json("sync", "hooks", "--install")["files"]) == 6
    assert mara.cli.json("sync", "hooks", "--install")["files"] == []
    mara.replace(".codex/hooks.json", '"Stop": [', f'"Stop": [{THEIRS},')
    mara.sync("revert")
    assert json.loads(mara.read(".codex/hooks.json")) == {"hooks": {"Stop": [json.loads(THEIRS)]}}
    (mara.path / ".codex/hooks.json").unlink()
    assert mara.files() == before and not (mara.path / ".config/opencode/plugins").exists()


def test_a_file_that_is_broken_or_not_ours_is_named_and_the_others_go_on(small):
    theirs = {
        CLAUDE: '{"hooks": ',
        ".gemini/settings.json": '{"hooks": []}',
        ".config/opencode/plugins/syncmill.js": "//",
    }
    small.sh(writes(theirs))
    done = small.cli.json("sync", "hooks", "--install", code=1)
    assert [each["tool"] for each in done["files"]] == ["codex"] and len(done["problems"]) == 3
    assert {name: small.read(name) for name in theirs} == theirs
    small.sync("hooks", "--install", "--remove", code=2)


def test_lessons_are_kept_once_masked_and_in_their_project(small):
    small.sync("hooks", "claude", "--install", "--lessons")
    command = handler(small, "claude", "--lessons")["command"]
    small.ledger.write(".env", "DB_PASS=plainwordsonly\n")
    reply = "Done.\n**Lesson:** seed first.\nLesson: log in with plainwordsonly or ghp_" + "a1" * 18
    for directory in (small.ledger.path, small.ledger.path, small.path):
        turn = json.dumps({"cwd": str(directory), "last_assistant_message": reply})
        assert fire(command, turn, PATH=os.environ["PATH"]) == ""
    assert sorted(small.notes(small.ledger)) == ["Lesson: log in with [masked] or [masked]", "Lesson: seed first."]
    assert small.notes(small.blog) == [] and not small.holding("seed first")
    assert not small.holding("ghp_a1", with_state=True)
    assert small.cli.error("sync", "capture", "claude", stdin="[1]") == "this is not what an agent tells a hook"


def test_the_cron_line_runs_in_crons_bare_environment_and_the_other_lines_stay(small):
    stand_in(small, "crontab", CRONTAB)
    small.sync("hooks", "cron", "--install")
    small.append("table", "@daily backup\n")
    small.sync("hooks", "cron", "--install", env={"CODEX_HOME": str(small.path / "100% mine")})
    theirs, ours = small.read("table").splitlines()
    assert theirs == "@daily backup" and "%" not in ours.replace(r"\%", "")
    small.write("100% mine/AGENTS.md", "")
    fire(ours.removeprefix("0 9 * * * ").replace(r"\%", "%"))
    assert "British" in small.read("100% mine/AGENTS.md")
    assert (
        "ok      hooks      crontab" in small.sync("doctor", env={"CODEX_HOME": str(small.path / "100% mine")}).stdout
    )
    small.write("table", f"{theirs}\n0 9 * * * /usr/bin/env PATH=/bin /gone/syncmill sync >/dev/null # syncmill hook\n")
    assert "crontab: its program is missing: /gone/syncmill" in small.sync("doctor", code=1).stdout
    small.sync("revert")
    assert small.read("table") == "@daily backup\n"


def test_a_crontab_that_cannot_be_read_is_not_replaced(small):
    stand_in(small, "crontab", '[ "$1" = - ] && cat > ~/table; echo "permission denied" >&2; exit 1')
    assert "permission denied" in small.sync("hooks", "cron", "--install", code=1).stdout
    assert not (small.path / "table").exists()


def test_systemd_and_launchd_timers_are_started_and_stopped(small):
    assert "no `systemctl` here" in small.sync("hooks", "systemd", "--install", code=1).stdout
    stand_in(small, "systemctl")
    stand_in(small, "launchctl")
    small.sync("hooks", "systemd", "--install")
    small.sync("hooks", "launchd", "--install")
    plist = small.path / "Library/LaunchAgents/syncmill.sync.plist"
    start = small.read(".config/systemd/user/syncmill-sync.service").partition("ExecStart=")[2].partition("\n")[0]
    for argv in (shlex.split(start), plistlib.loads(plist.read_bytes())["ProgramArguments"]):
        assert str(small.path) not in "".join(argv) and sys.prefix not in "".join(argv)
        small.write(".codex/AGENTS.md", "")
        assert fire(shlex.join(argv)) == "" and "British" in small.read(".codex/AGENTS.md")
    (small.path / ".config/systemd/user/syncmill-sync.timer").unlink()
    assert "timer is missing; run `syncmill sync hooks systemd --install`" in small.sync("doctor", code=1).stdout
    small.sync("hooks", "systemd", "--remove")
    small.sync("hooks", "launchd", "--remove")
    assert small.read("calls").splitlines() == [
        "--user daemon-reload",
        "--user enable --now syncmill-sync.timer",
        f"bootstrap gui/{os.getuid()} {plist}",
        "--user disable --now syncmill-sync.timer",
        f"bootout gui/{os.getuid()}/syncmill.sync",
    ]
    assert not (small.path / "Library").exists() and not (small.path / ".config/systemd").exists()


@pytest.mark.parametrize("hooks_first", [True, False])
def test_a_settings_file_that_only_hooks_and_servers_used_goes_with_the_last_of_them(small, hooks_first):
    before = small.files()
    small.sync("mcp", "add", "db", "--", "db-server")
    for command in [("hooks", "gemini", "--install"), ("mcp", "sync")][:: 1 if hooks_first else -1]:
        small.sync(*command)
    if not hooks_first:
        small.sync("mcp", "remove", "db")
        small.sync("mcp", "sync")
    small.sync("revert")
    assert small.files() == before
