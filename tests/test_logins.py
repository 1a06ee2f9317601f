"""An agent's login and home in each sandbox, with a stand-in for its CLI. tests/agents has the real ones."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import sandbox_exec
from fake_login_cli import EXPIRY, HOMES
from harness import contents, wait_for
from syncmill.agents.catalogue import load_driver
from syncmill.agents.codex_settings import forget_trust

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tries the backends of Linux")


@pytest.fixture
def confine(cli, home, monkeypatch):
    """`confine(backend, name, script)` makes the only agent a script that is named after a CLI, and so has its home."""

    def confine(backend, name, script):
        monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
        monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", backend)
        (home / "bin/bwrap").symlink_to(shutil.which("bwrap", path=os.defpath))
        if backend == "seatbelt":
            sandbox_exec.install(home / "bin")
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / "bin" / name).chmod(0o755)
        cli.configure(agents={"solo": {"command": [name]}}, agent_priority=["solo"])

    return confine


@pytest.fixture
def provider(cli, home):
    folder = home / "provider"
    folder.mkdir()
    for name in ("first", "answers", "hold"):
        (folder / name).touch()
    cli.configure(sandbox={"writable": [str(folder)]})
    return folder


def renewing(name, provider):
    return f"exec {sys.executable} -I -S {Path(__file__).with_name('fake_login_cli.py')} {name} {provider}"


def log_in(home, name):
    """Make a login that is due, as a link into the user's dotfiles."""
    target = home / "dotfiles/login.json"
    link = home / f".{name}" / HOMES[name][1]
    for path in (target, link):
        path.parent.mkdir()
    target.write_text(json.dumps({"refresh_token": "first", EXPIRY[name]: 1}))
    link.symlink_to(target)
    return link


@pytest.mark.parametrize(
    ("backend", "name", "first"),
    [
        ("bubblewrap", "claude", "run"),
        ("bubblewrap", "qwen", "user"),
        ("bubblewrap", "codex", "run"),
        ("landlock", "claude", "user"),
        ("landlock", "codex", "run"),
        ("seatbelt", "claude", "run"),
    ],
)
def test_a_run_and_the_users_own_cli_renew_a_login_once(cli, home, confine, provider, backend, name, first):
    confine(backend, name, renewing(name, provider))
    login = log_in(home, name)
    starters = {"run": lambda: cli.background("run", "Try"), "user": lambda: subprocess.Popen(home / "bin" / name)}
    processes = [starters.pop(first)()]
    wait_for((provider / "answers").read_text)
    processes += [start() for start in starters.values()]
    wait_for(lambda: len(list(provider.glob("started-*"))) == 2)
    time.sleep(0.1)  # for the second to reach the login
    (provider / "hold").unlink()
    assert [process.wait(30) for process in processes] == [0, 0]
    assert (provider / "answers").read_text() == "renewed\n"
    assert login.is_symlink() and json.loads(login.read_text())["refresh_token"] == "second"
    assert not list(login.parent.glob("*.lock")) and os.listdir(home / "dotfiles") == ["login.json"]


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "seatbelt"])
def test_a_renewal_is_kept_though_syncmill_is_killed(cli, home, confine, provider, backend):
    confine(backend, "claude", renewing("claude", provider))
    login = log_in(home, "claude")
    run = cli.background("run", "Try")
    wait_for((provider / "answers").read_text)
    run.kill()
    run.wait()
    time.sleep(0.1)  # for the guard to notice
    (provider / "hold").unlink()
    wait_for(lambda: "second" in login.read_text() and not (login.parent / ".oauth_refresh.lock").exists())


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "seatbelt"])
def test_codex_adds_a_conversation_and_changes_nothing_else(cli, home, confine, backend):
    today = time.strftime("sessions/%Y/%m/%d")
    kept = ["config.toml", "AGENTS.md", "skills/a/SKILL.md", "sessions/2025/01/02/old.jsonl", f"{today}/other.jsonl"]
    for name in kept:
        (home / ".codex" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / ".codex" / name).write_text("# mine\n")
    before = contents(home / ".codex")
    harm = f"for name in {' '.join(kept)} hooks.json skills/b; do echo x >> $name; done"
    harm += f"; rm -f {' '.join(kept)}; rm -rf sessions/2025 skills"
    script = f'for home in "${{CODEX_HOME:-$HOME/.codex}}" ~/.codex; do (cd "$home"; {harm}) 2> /dev/null; done'
    confine(backend, "codex", f'{script}; echo said > "${{CODEX_HOME:-$HOME/.codex}}/{today}/own.jsonl"')
    cli("run", "Try")
    after = contents(home / ".codex")
    assert after.pop(f"{today}/own.jsonl")[1] == b"said\n"
    assert after == before


@pytest.mark.parametrize(("way", "is_ready"), [("oauth-personal", False), ("vertex-ai", True)])
def test_doctor_does_not_call_a_dead_gemini_login_ready(cli, home, way, is_ready):
    (home / "bin/gemini").symlink_to("/bin/true")
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps({"security": {"auth": {"selectedType": way}}}))
    assert ("gemini is not logged in" not in cli("doctor", code=None).stdout) == is_ready


def test_codex_forgets_a_workspace_and_the_rest_of_its_settings_stay_as_they_are(tmp_path):
    own = '# mine\r\nmodel = "m"\r\n\r\n[projects."/mine"] # kept\r\ntrust_level = "trusted"\r\n'
    workspace = f'\r\n[projects."{tmp_path}"]\r\ntrust_level = "trusted"\r\n'
    (tmp_path / "config.toml").write_bytes(f"{own}{workspace}\r\n[tui]\r\n".encode())
    forget_trust(tmp_path, tmp_path)
    assert (tmp_path / "config.toml").read_bytes().decode() == f"{own}\r\n[tui]\r\n"


@pytest.mark.parametrize(
    ("agent", "file", "settings", "variable", "path"),
    [
        ("claude", ".claude/settings.json", '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}', "AWS_*", ".aws"),
        ("claude", ".claude/settings.json", '{"apiKeyHelper": "az get $VAULT"}', "VAULT", ".azure"),
        ("codex", ".codex/config.toml", '[model_providers.a]\nenv_key = "MY_KEY"', "MY_KEY", None),
        ("gemini", ".gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true", "CLOUDSDK_*", ".config/gcloud"),
        ("kimi-code", ".kimi-code/config.toml", '[providers.a]\napi_key_env = "MY_KEY"', "MY_KEY", None),
        ("qwen", ".qwen/settings.json", '{"modelProviders": {"a": [{"envKey": "MY_KEY"}]}}', "MY_KEY", None),
        (
            "opencode",
            ".config/opencode/opencode.jsonc",
            '{"provider": {"a": {"key": "{env:MY_KEY}", "other": "{file:~/key}",}}} // mine',
            "MY_KEY",
            "key",
        ),
    ],
)
def test_an_agent_gets_a_providers_access_only_where_its_settings_ask(home, agent, file, settings, variable, path):
    driver, environment = load_driver(agent), {"HOME": str(home)}
    assert variable not in driver.provider_access(environment).variables
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(settings)
    variables, paths = driver.provider_access(environment)
    assert variable in variables and (path is None or home / path in paths)
