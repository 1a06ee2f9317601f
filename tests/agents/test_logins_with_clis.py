"""The real CLIs' logins, against a token server whose refresh tokens can each be used once; and their trust."""

import json
import re
import sys
from pathlib import Path

import pytest

import sandbox_exec
from agents.token_server import web_token

SYNCMILL = Path(sys.executable).with_name("syncmill")
EDIT = {"match": "Add", "steps": [{"write": "new.txt", "content": "x\n"}]}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def log_in_claude(home):
    login = {"accessToken": "old", "refreshToken": "refresh-0", "expiresAt": 1000, "scopes": ["user:inference"]}
    return write(home / ".claude/.credentials.json", {"claudeAiOauth": login | {"subscriptionType": "max"}})


def log_in_codex(home):
    tokens = {"id_token": web_token(1000), "access_token": web_token(1000), "refresh_token": "refresh-0"}
    login = {
        "auth_mode": "chatgpt",
        "last_refresh": "2020-01-01T00:00:00Z",
        "tokens": tokens | {"account_id": "account"},
    }
    return write(home / ".codex/auth.json", login)


def log_in_kimi(home):
    settings = (home / ".kimi-code/config.toml").read_text()
    account = 'default_model = "stub-model"\n[providers.stub]\ntype = "kimi"\nbase_url = "STUB/v1"\n'
    account += 'oauth = { storage = "file", key = "oauth/kimi-code" }\n'
    account += '[models.stub-model]\nprovider = "stub"\nmodel = "stub-model"\nmax_context_size = 262144\n'
    write(home / ".kimi-code/config.toml", settings + account.replace("STUB", stub_address(home)))
    login = {"access_token": "old", "refresh_token": "refresh-0", "expires_at": 1000, "expires_in": 900}
    return write(home / ".kimi-code/credentials/kimi-code.json", login)


def log_in_qwen(home):
    settings = json.loads((home / ".qwen/settings.json").read_text())
    write(home / ".qwen/settings.json", settings | {"security": {"auth": {"selectedType": "qwen-oauth"}}})
    login = {"access_token": "old", "refresh_token": "refresh-0", "expiry_date": 1000, "token_type": "Bearer"}
    return write(home / ".qwen/oauth_creds.json", login)


def log_in_opencode(home):
    write(home / ".config/opencode/opencode.json", {"autoupdate": False, "model": "openai/gpt-5.5"})
    login = {"type": "oauth", "access": "old", "refresh": "refresh-0", "expires": 1000}
    return write(home / ".local/share/opencode/auth.json", {"openai": login})


def log_in_gemini(home):
    settings = json.loads((home / ".gemini/settings.json").read_text())
    write(home / ".gemini/settings.json", settings | {"security": {"auth": {"selectedType": "oauth-personal"}}})
    return write(
        home / ".gemini/oauth_creds.json", {"access_token": "old", "refresh_token": "refresh-0", "expiry_date": 1}
    )


def stub_address(home):
    return json.loads((home / ".claude/settings.json").read_text())["env"]["ANTHROPIC_BASE_URL"]


LOGINS = {
    "claude": (log_in_claude, "claude -p hello"),
    "codex": (log_in_codex, "codex exec hello"),
    "kimi-code": (log_in_kimi, "kimi --prompt=hello"),
    "qwen": (log_in_qwen, None),
    "opencode": (log_in_opencode, None),
    "gemini": (log_in_gemini, None),
}


def beside_the_server(rig, script, backend="bubblewrap"):
    """Run a script in the folder of a token server, and return the server's answers."""
    folder = rig.home.with_name("tokens")
    folder.mkdir()
    sandbox_exec.install(rig.home.with_name("bin"))
    script = f"export SYNCMILL_SANDBOX_BACKEND={backend}\n{script}"
    prelude = f'cd {folder}; touch renewals; run() {{ (cd {rig.repo}; exec {SYNCMILL} run "$@"); }}\n'
    result = rig.run(sys.executable, Path(__file__).with_name("token_server.py"), folder, prelude + script)
    print(result.stdout[-3000:], result.stderr[-3000:])
    assert result.exit_code == 0
    return (folder / "renewals").read_text().split()


@pytest.mark.parametrize(
    ("agent", "backend"),
    [("claude", "bubblewrap"), ("claude", "landlock"), ("codex", "bubblewrap"), ("kimi-code", "landlock")],
)
def test_two_runs_and_the_users_own_cli_renew_a_login_once(start_rig, agent, backend):
    log_in, own = LOGINS[agent]
    rig = start_rig(EDIT, logged_out=[agent])
    login = log_in(rig.home)
    # The others start while the first waits for its answer.
    script = f"""touch hold; run -a {agent} Add & first=$!
        until [ -s renewals ] || ! kill -0 $first; do sleep 0.05; done
        run -a {agent} Add & second=$!; (cd {rig.repo}; {own} < /dev/null) & own=$!
        sleep 5; rm hold; wait $first && wait $second && wait $own"""
    assert beside_the_server(rig, script, backend) == ["renewed"]
    assert "refresh-1" in login.read_text()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_run_keeps_the_users_own_renewal(start_rig, agent):
    log_in, own = LOGINS[agent]
    rig = start_rig(EDIT, logged_out=[agent])
    login = log_in(rig.home)
    script = f"""touch hold; (cd {rig.repo}; {own} < /dev/null) & own=$!
        until [ -s renewals ] || ! kill -0 $own; do sleep 0.05; done
        run -a {agent} Add & run=$!; sleep 4; rm hold; wait $run && wait $own"""
    answers = beside_the_server(rig, script)
    # Nothing shows that a Codex outside is waiting for its answer, so ours asks too, as a second plain one would.
    assert answers == ["renewed"] or agent == "codex"
    assert "refresh-1" in login.read_text()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_renewal_is_kept_though_syncmill_is_killed_while_it_waits(start_rig, agent):
    rig = start_rig(EDIT, logged_out=[agent])
    login = LOGINS[agent][0](rig.home)
    script = f"""touch hold; (cd {rig.repo}; exec {SYNCMILL} run -a {agent} Add) & run=$!
        until [ -s renewals ] || ! kill -0 $run; do sleep 0.05; done
        kill -KILL $run; sleep 3; rm hold; sleep 1"""
    assert beside_the_server(rig, script) == ["renewed"]
    assert "refresh-1" in login.read_text()


@pytest.mark.parametrize(
    ("agent", "backend"),
    [("codex", "seatbelt"), ("opencode", "bubblewrap"), ("qwen", "bubblewrap"), ("gemini", "landlock")],
)
def test_two_runs_renew_a_login_that_is_a_link(start_rig, agent, backend):
    rig = start_rig(EDIT, logged_out=[agent])
    login = LOGINS[agent][0](rig.home)
    target = write(rig.home / "dotfiles/login.json", login.read_text())
    login.unlink()
    login.symlink_to(target)
    # With such a login, all but Codex go on to their makers' own services, which are not here.
    before = target.read_text()
    script = f"export SYNCMILL_{agent.upper()}__TIMEOUT_SECONDS=25; run -a {agent} Add &"
    if agent != "gemini":  # Google's refresh tokens can be used again
        script += f" run -a {agent} Add &"
    assert beside_the_server(rig, f"{script} wait", backend) == ["renewed"]
    assert login.is_symlink() and target.read_text() != before and re.search(r"refresh-\d", target.read_text())
