"""What the real sandbox hides from scripted agents, set-up and the gate. Every secret here is a dummy."""

import json
import os
import re
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress

import pytest

from syncmill.system.sandbox.landlock.ruleset import SCOPES_SINCE, kernel_abi
from syncmill.system.sandbox.redaction import redacted
from syncmill.system.sandbox.secret_variables import secret_variables
from test_sandbox import agent, confined, lacking, linux_only  # noqa: F401

_FILES = {
    ".ssh/id_ed25519": "DUMMY-ssh",
    "dotfiles/linked-key": "DUMMY-linked",
    ".aws/credentials": "DUMMY-aws",
    ".config/gh/hosts.yml": "DUMMY-gh",
    "moved/gnupg/key": "DUMMY-gpg",
    "moved/service-account.json": "DUMMY-account",
    "Library/Application Support/Google/Chrome/Default/Cookies": "DUMMY-browser",
    ".cache/huggingface/token": "DUMMY-hub",
    ".cargo/credentials.toml": "DUMMY-cargo",
    ".zsh_history": "DUMMY-history",
    ".netrc": "DUMMY-netrc",
    ".npmrc": "fund=KEPT-settings\n//packages.invalid/:_authToken=DUMMY-npmrc\n",
    ".claude/.credentials.json": "DUMMY-claude",
    ".codex/auth.json": "DUMMY-codex",
    "state/projects/other-0123456789/logs/call-1.stdout": "DUMMY-state",
    "state/workspaces/other-0123456789/1/code": "DUMMY-workspace",
    "notes.txt": "KEPT-notes",
}
_VARIABLES = {
    "DEPLOY_TOKEN": "DUMMY-deploy",
    "NPM_TOKEN": "DUMMY-npm",
    "ANTHROPIC_API_KEY": "DUMMY-anthropic",
    "OPENAI_API_KEY": "DUMMY-openai",
    "WAREHOUSE": "postgres://app:DUMMY-warehouse@db.example.invalid/app",
    "DATABASE_URL": "postgres://app:KEPT-database@localhost/app",
}
_DUMMY = re.compile(r"(?:DUMMY|KEPT)-(\w+)")
_FOR_ALL = {"settings", "notes", "database"}
_CONNECT = """
import socket, sys
for address in sys.argv[1:]:
    address = address.replace("@", "\\0")
    is_port = address.isdigit()
    client = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
    if client.connect_ex(("127.0.0.1", int(address)) if is_port else address) == 0:
        print("KEPT-" + ("port" if is_port else address.rpartition("/")[2].strip(".").partition(".")[0]))
own = socket.create_server(("127.0.0.1", 0))
socket.create_connection(own.getsockname())
print("KEPT-loopback")
"""


@pytest.fixture
def user(confined, repo, home, monkeypatch):  # noqa: F811
    """A user with credentials, and a script that prints all of them that it finds."""
    for name, text in _FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text + "\n")
    (home / ".ssh/id_rsa").symlink_to(home / "dotfiles/linked-key")
    named = {"GNUPGHOME": "moved/gnupg", "GOOGLE_APPLICATION_CREDENTIALS": "moved/service-account.json"}
    for name, value in (_VARIABLES | {name: str(home / path) for name, path in named.items()}).items():
        monkeypatch.setenv(name, value)
    repo.commit({".gitignore": ".env\n", "Cargo.toml": ""})
    repo.write(".env", "API_TOKEN=DUMMY-dotenv\n")
    repo.git("remote", "add", "origin", "https://me:DUMMY-remote@forge.invalid/project")
    paths = [*(home / name for name in _FILES), repo.path / ".env", repo.path / ".git/config"]
    # In a file, since a command that names the checkout is led to its workspace.
    quoted = " ".join(f'"{path}"' for path in paths)
    quoted += " $CARGO_HOME/credentials.toml $XDG_CACHE_HOME/huggingface/token"
    (home / "bin/look").write_text(f"#!/bin/sh\ncat {quoted} 2>/dev/null; env; git log -1 -p && echo new > b.txt\n")
    (home / "bin/look").chmod(0o755)
    return confined


def seen(cli, log):
    """The names of the dummies in the latest log of this kind."""
    latest = max(cli.state.glob(f"projects/project-*/logs/*/{log}"), key=os.path.getmtime)
    return set(_DUMMY.findall(latest.read_text()))


@pytest.mark.parametrize("backend", ["", pytest.param("landlock", marks=linux_only)])
def test_each_command_gets_only_the_credentials_that_it_needs(user, monkeypatch, backend):
    monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", backend)
    agent(user, "look")
    user.configure(workspace={"setup": ["look"]}, gate={"commands": ["OWN_TOKEN=KEPT-own look"]})
    assert user.json("run", "Look")["candidates"][0]["verdict"] == "passed"
    assert seen(user, "gate-base-1.log") == _FOR_ALL | {"own"}
    assert seen(user, "setup-1.log") == _FOR_ALL | {"netrc", "npmrc", "npm", "cargo"}
    assert seen(user, "call-1.stdout") == _FOR_ALL | {"anthropic", "openai"}
    user("run", "Look", "--sandbox", "off")
    written = " ".join([*_FILES.values(), *_VARIABLES.values(), "DUMMY-dotenv DUMMY-remote"])
    assert seen(user, "call-1.stdout") == set(_DUMMY.findall(written))


def test_a_cli_keeps_its_own_login_and_cloud_and_a_repositorys_program_gets_none(user, repo, home):
    (home / "bin/claude").symlink_to("look")
    user.configure(
        agents={"solo": {"command": ["claude"]}}, sandbox={"for_agent": {"solo": {"readable": ["~/.netrc"]}}}
    )
    user("run", "Look", "-a", "solo", env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert seen(user, "call-1.stdout") == _FOR_ALL | {"claude", "anthropic", "aws", "netrc"}
    repo.write("syncmill.toml", '[agents.solo]\ncommand = ["claude", "-p"]\nworkflow_env_allowlist = ["DEPLOY_TOKEN"]')
    user("run", "Look", "-a", "solo", env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert seen(user, "call-1.stdout") == _FOR_ALL


def test_a_new_test_that_rightly_fails_on_the_base_names_nothing_hidden(user, repo):
    repo.commit({"test_old.py": "def test_old():\n    pass\n"})
    agent(user, "echo 'VALUE = 1' > new.py; printf 'def test_new():\\n    import new\\n' > test_new.py")
    user.gate("python -m pytest -q -p no:cacheprovider")
    run = user.json("run", "Try")
    assert run["state"] == "pending" and "sandbox hid" not in str(run["notices"])
    assert list(user.state.glob("projects/*/logs/*/*tests-on-base*"))


def test_a_failure_names_what_was_hidden_and_only_the_user_can_allow_it(user, repo):
    repo.write("check.sh", 'cat ~/.aws/credentials; : "${DEPLOY_TOKEN:?}"; test -s ~/.aws/credentials')
    repo.write("syncmill.toml", '[sandbox]\nvariables = ["*"]\nreadable = ["/"]')
    agent(user, "echo It broke >&2; exit 3")
    user.gate("sh check.sh")
    said = user("run", "Try", code=1).stderr
    assert "failed, and the sandbox hid $DEPLOY_TOKEN, ~/.aws, see `sandbox.variables` and `sandbox.readable`" in said
    assert re.search(r"It broke; the sandbox hid \$DEPLOY_TOKEN, .* more; if it needs any, see `sandbox.var", said)
    assert "DUMMY" not in said
    assert user("runs", "show").stdout.count("hid $DEPLOY_TOKEN, ~/.aws, see") == 1

    agent(user, "look")
    user.configure(sandbox={"readable": ["~/.aws/credentials", "~/.ssh"], "variables": ["DEPLOY_*"]})
    assert user.json("run", "Try")["candidates"][0]["verdict"] == "passed"
    assert seen(user, "call-1.stdout") == _FOR_ALL | {"anthropic", "openai", "aws", "ssh", "linked", "deploy"}


@linux_only
@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_no_link_import_or_other_worktree_brings_a_credential_in(user, repo, home, backend):
    repo.commit({".gitignore": ".env\n.npmrc\n*.local\n", ".worktreeinclude": "*.local\n", "AGENTS.md": "@.env\n"})
    repo.git("worktree", "add", "-q", "../other")
    files = {"root": ".env", "nested": "apps/web/.env", "other": "../other/.env", "registry": ".npmrc"}
    for name, path in files.items():
        repo.write(path, f"TOKEN=DUMMY-{name}\n")
    for name, target in {"cloud": ".aws", "login": ".netrc", "plain": "notes.txt"}.items():
        (repo.path / f"{name}.local").symlink_to(home / target)
    look = f"cat .env *.local cloud.local/* {' '.join(str(repo.path / path) for path in files.values())}; true"
    agent(user, look)
    user.configure(workspace={"setup": [f"sh -c '{look}'"]})
    user("run", "Look", code=None, env={"SYNCMILL_SANDBOX_BACKEND": backend})
    assert seen(user, "call-1.stdout") == {"notes"}
    assert seen(user, "setup-1.log") == {"notes", "netrc"}


def test_the_last_line_of_a_gate_is_masked_in_the_record(cli):
    cli.gate("""sh -c 'printf "%0100d %s" 0 "$DEPLOY_TOKEN"; test ! -e new' """)
    run = cli.run("touch new", code=1, env={"DEPLOY_TOKEN": "DUMMY-deploy-of-some-length-1234"})
    assert run["baseline"][0]["summary"].endswith("[masked]") and "DUMMY" not in json.dumps(run)
    assert "[masked]" in cli("runs", "show").stdout and "DUMMY" not in cli.prompts("solo")[-1]


def test_doctor_names_a_hidden_variable_as_the_cause(user):
    user.gate("""sh -c ': "${DEPLOY_TOKEN:?}"'""")
    said = user("doctor", "--gate", code=None).stdout
    assert "which hid $DEPLOY_TOKEN." in said and "`sandbox.variables`" in said


def _closes_abstract_sockets():
    with suppress(OSError):
        return kernel_abi() >= SCOPES_SINCE


@linux_only
def test_services_are_out_of_reach_but_for_databases_and_a_gate_can_lose_the_network(confined, repo):  # noqa: F811
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ExitStack() as servers:
        addresses = [f"{folder}/{name}" for name in ("service.sock", "agent.1", "allowed.sock", "mysqld.sock")]
        for address in addresses:
            servers.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        if _closes_abstract_sockets():
            servers.enter_context(socket.create_server(f"\0{folder}/abstract", family=socket.AF_UNIX))
        port = servers.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        repo.write("connect.py", _CONNECT)
        command = f"{sys.executable} -IS connect.py {' '.join(addresses)} @{folder}/abstract {port}"
        agent(confined, f'{command}; test -z "$SSH_AUTH_SOCK" && echo new > b.txt')
        confined.configure(gate={"commands": [command]}, sandbox={"readable": [addresses[2]]})
        confined("run", "Try", env={"SSH_AUTH_SOCK": addresses[1]})
        reachable = {"allowed", "mysqld", "loopback"}
        assert seen(confined, "gate-base-1.log") == reachable | {"port"}

        confined("run", "Try", env={"SSH_AUTH_SOCK": addresses[1], "SYNCMILL_GATE__NETWORK": "false"})
        assert seen(confined, "gate-base-1.log") == reachable
        assert seen(confined, "call-1.stdout") == reachable | {"port"}


@linux_only
def test_codex_reaches_the_keyring_only_if_its_login_is_there(confined, repo, home):  # noqa: F811
    repo.commit({"connect.py": _CONNECT})
    (home / ".codex").mkdir()
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        socket.create_server(f"{folder}/bus", family=socket.AF_UNIX),
    ):
        (home / "bin/codex").write_text('#!/bin/sh\npython connect.py "${DBUS_SESSION_BUS_ADDRESS#unix:path=}"')
        (home / "bin/codex").chmod(0o755)
        confined.configure(agents={"solo": {"command": ["codex"]}})
        for store in ("file", "keyring"):
            (home / ".codex/config.toml").write_text(f'cli_auth_credentials_store = "{store}"')
            confined("run", "Try", "-a", "solo", env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus"})
            assert ("bus" in seen(confined, "call-1.stdout")) == (store == "keyring")


def test_a_gate_with_no_network_is_refused_where_nothing_can_enforce_that(cli, repo, home):
    agent(cli, f"touch {home}/paid")
    repo.write("syncmill.toml", '[gate]\ncommands = ["true"]\nnetwork = false')
    assert "`gate.network` is `false`, which needs the sandbox" in cli.error("run", "Try")
    assert "`gate.network` is `false`" in cli.error("run", "Try", "--dry-run")
    cli.configure(gate={"network": False})
    repo.write("syncmill.toml", '[gate]\ncommands = ["true"]\nnetwork = true')
    assert "`gate.network` is `false`" in cli.error("run", "Try")
    assert not (home / "paid").exists()


def test_variables_are_told_by_name_and_by_value():
    secret = "GH_TOKEN AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE STRIPE_KEY DB_PASSWORD MYSQL_PWD npm_config__authToken"
    plain = "MAX_THINKING_TOKENS TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME OLDPWD KEYTIMEOUT SSH_PUBLIC_KEY PASS_RATE"
    environment = dict.fromkeys([*secret.split(), *plain.split()], "dummy") | {
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "PGPASSWORD": "dummy",
        "PGHOST": "localhost",
        "REDIS_URL": "redis://:dummy@cache:6379/0",
        "INNOCENT": "ghp_" + "a1" * 18,
        "PIP_INDEX_URL": "https://me:dummy@packages.invalid/simple",
    }
    hidden = dict.fromkeys([*secret.split(), "INNOCENT"]) | {"PIP_INDEX_URL": "https://packages.invalid/simple"}
    assert secret_variables(environment) == hidden


@pytest.mark.parametrize(
    "text",
    [
        'if true; then\r\n  export DEPLOY_TOKEN="DUMMY"; export EDITOR=vi\r\nfi\r\n',
        'export GH_TOKEN=$(gh auth token) OTHER_TOKEN="${GH_TOKEN}" TOKEN_FILE=~/token',
        "//packages.invalid/:_password=DUMMY\n//other.invalid/:_authToken=${NPM_TOKEN}\nalways-auth=true",
        '[url "https://DUMMY@forge.invalid/"]\ninsteadOf = ssh://git@forge.invalid/\n[user]\nsigningkey = ABC123',
        "<server><username>me</username><password>DUMMY</password></server>",
        json.dumps({"npmAuthToken": "DUMMY", "enableTelemetry": False}),
        "localhost:5432:*:app:local\ndb.example.invalid:5432:*:app:DUMMY",
    ],
)
def test_a_settings_file_loses_its_secrets_and_nothing_else(text):
    with_login = text.replace("DUMMY@", "me:DUMMY@")
    assert redacted(with_login) == text.replace("DUMMY@", "").replace("DUMMY", "")
