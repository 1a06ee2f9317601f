"""Hooks in dotfiles that two machines share, and what `status` and `doctor` say of the whole set-up."""

import json
import os
import shutil
import sys
import time

from test_sync_hooks import CLAUDE, KIMI, fire, handler
from test_sync_takeover import BLOCK, manage

LAUNCHER = ".local/share/syncmill/launcher.sh"
PLUGIN = ".config/opencode/plugins/syncmill.js"
SKILL = "---\nname: review\ndescription: Review a change.\n---\n\nRead the diff.\n"


def old_hook(program):
    """The command that 0.3.0 wrote."""
    return f"{program} sync --synthesizer deterministic >/dev/null || true # syncmill hook"


def settings_with(command):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command, "timeout": 7}]}]}})


def stamped_status(home):
    """Sync until the stamp answers `status`, which it does without importing the commands."""
    for _ in range(3):
        time.sleep(0.03)
        home.sync()
        done = home.sync("status", env={"PYTHONPROFILEIMPORTTIME": "1"})
        if "syncmill.cli" not in done.stderr:
            return done.stdout
    raise AssertionError("the stamp gives no answer")


def test_a_hook_from_the_dotfiles_works_on_another_machine_and_is_silent_without_syncmill(small, tmp_path):
    small.sh("mkdir -p .kimi-code .config/opencode")
    small.sync("hooks", "--install", "--lessons", env={"CODEX_HOME": str(small.path / ".codex")})
    shared = {name: small.read(name) for name in (CLAUDE, KIMI, PLUGIN, ".codex/hooks.json")}
    assert not any(str(tmp_path) in text or sys.prefix in text for text in shared.values())
    command = json.loads(shared[CLAUDE])["hooks"]["Stop"][0]["hooks"][0]["command"]

    other = tmp_path / "o'ther home"
    for name, text in (shared | {".claude/CLAUDE.md": "- Use tabs.\n"}).items():
        (other / name).parent.mkdir(parents=True, exist_ok=True)
        (other / name).write_text(text)
    assert fire(command, "{}", HOME=str(other), PATH="/nowhere") == ""
    assert not (other / ".codex/AGENTS.md").exists()

    there = {"HOME": str(other), "SYNCMILL_HOME": f"{other}/state", "XDG_CONFIG_HOME": f"{other}/.config"}
    small.sync(env=there)
    (other / ".claude/CLAUDE.md").write_text("- Use spaces.\n")
    assert fire(command, "{}", HOME=str(other), PATH="/nowhere") == ""
    assert "Use spaces" in (other / ".codex/AGENTS.md").read_text()

    # syncmill has moved, and is now only on the PATH.
    launcher = other / LAUNCHER
    launcher.write_text(launcher.read_text().replace(sys.prefix, "/gone"))
    assert "launcher.sh" in small.sync("doctor", env=there, code=1).stdout
    assert fire(command, "{}", HOME=str(other), PATH=os.path.dirname(sys.executable)) == ""
    small.sync("doctor", env=there)

    assert small.cli.json("sync", "hooks", "--install", env=there)["files"] == []
    assert "claude still has a hook" in small.sync("revert", env=there).stdout
    assert {name: (other / name).read_text() for name in shared} == shared and not (other / ".local").exists()


def test_the_launcher_stays_out_of_a_home_that_is_a_work_tree(small):
    small.sh("git init -q; printf 'state/\\ncode/\\ntmp/\\n' > .gitignore; git add -A; git commit -qm Start")
    small.sync("hooks", "claude", "--install")
    assert small.git("status", "--porcelain", "-uall").split() == ["??", CLAUDE]
    assert (small.path / LAUNCHER).stat().st_mode & 0o077 == 0


def test_old_hooks_are_upgraded_but_for_codexs_and_what_a_hook_said_is_shown_once(small):
    program = os.path.join(os.path.dirname(sys.executable), "syncmill")
    old = old_hook(f"/usr/bin/env AGENT_SYNC_SKIP=gemini SYNCMILL_HOME={small.path}/state {program}")
    small.write(CLAUDE, settings_with(old))
    small.write(".codex/hooks.json", settings_with(old_hook("/gone/syncmill")))
    assert "it holds this machine's path; run `syncmill sync`" in small.sync("doctor", code=1).stdout

    fire(old, PATH=os.environ["PATH"])
    command = handler(small, "claude")["command"]
    assert small.read(CLAUDE) == settings_with(command)
    fire(command)
    assert "British" in small.read(".codex/AGENTS.md") and "British" not in small.read(".gemini/GEMINI.md")
    told = "from an earlier hook or timer: the hook in ~/.claude/settings.json held one machine's path"
    assert told in small.sync("status", "--skip", "gemini").stdout
    assert told in small.sync().stdout
    assert told not in small.sync().stdout + small.sync("status").stdout

    assert small.read(".codex/hooks.json") == settings_with(old_hook("/gone/syncmill"))
    cure = "its program is missing: /gone/syncmill; run `syncmill sync hooks codex --install`"
    assert cure in small.sync("status").stdout and cure in small.sync("doctor", code=1).stdout
    assert "trust" in small.sync("hooks", "codex", "--install").stdout
    small.sync("doctor")


def test_status_and_doctor_cover_skills_and_servers_and_the_stamp_hides_no_change(small):
    def faults(verb="status"):
        found = small.cli.json("sync", verb, code=1)
        assert not found["ok"]
        return {(check["part"], check["cure"]) for check in found["checks"] if check["state"] != "ok"}

    skills, servers = ("skills", "syncmill sync skills sync"), ("servers", "syncmill sync mcp sync")
    small.write(".claude/skills/review/SKILL.md", SKILL)
    assert "notice  skills" in stamped_status(small)
    assert faults("doctor") == {skills, ("skills", "")}
    assert "`skills = false`" in small.sync("doctor", code=1).stdout
    small.sync("skills", "sync")
    small.sync("mcp", "add", "db", "--", "db-server")
    assert faults() == {servers}
    small.sync("mcp", "sync")
    small.sync("hooks", "claude", "--install")

    changes = [
        (lambda: small.write(".claude/skills/review/more.md", "More.\n"), "skills", ("skills", "sync")),
        (lambda: shutil.rmtree(small.path / ".agents/skills"), "skills", ("skills", "sync")),
        (lambda: small.write(".codex/config.toml", ""), "servers", ("mcp", "sync")),
        (lambda: (small.path / LAUNCHER).unlink(), "hooks", ()),
    ]
    for change, part, cure in changes:
        stamped_status(small)
        change()
        assert f"stale   {part}" in small.sync("status", code=1).stdout
        small.sync(*cure)
    small.sync("doctor")


def test_the_takeover_names_the_files_that_may_have_been_links(small):
    manage(small, BLOCK)
    [notice] = [line for line in small.sync().stdout.splitlines() if "restore the link" in line]
    assert notice.endswith(": ~/.claude/CLAUDE.md, ~/.codex/AGENTS.md, ~/.gemini/GEMINI.md")


def test_a_server_that_arrives_without_its_secret_is_no_green(small):
    small.sync("share", "~/shared")
    small.sync("mcp", "add", "gh", "--env", "GITHUB_TOKEN=ghp_" + "a1" * 18, "--", "gh-mcp")
    arriving = small.read("shared/servers/gh.toml")
    small.sync("mcp", "sync")
    assert "ok      servers" in stamped_status(small)
    small.write("shared/servers/other.toml", arriving)
    assert "`syncmill sync mcp secret other`" in small.sync("status").stdout
    assert "problem servers    not written: other" in small.sync("doctor", code=1).stdout
