import re
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest

from harness import contents
from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.schema import Settings

EXAMPLE = Path(__file__).parents[1] / "syncmill.toml.example"


def test_flags_beat_variables_beat_the_repository_beat_the_user(cli, repo):
    cli.fake_claude("true")

    def timeout(*flags, **variables):
        return re.search(
            r"model m, up to (\d+)",
            cli("run", "--dry-run", "Work", *flags, env=variables, cwd=repo.path / "src").stdout,
        )[1]

    cli.configure(claude={"model": "m"})
    assert timeout() == "1800"
    cli.configure(claude={"timeout_seconds": 1})
    assert timeout() == "1"
    repo.write("syncmill.toml", "\ufeff[claude]\r\ntimeout_seconds = 2\r\n")
    assert timeout() == "2"
    assert timeout(SYNCMILL_CLAUDE__TIMEOUT_SECONDS="3") == "3"
    assert timeout("-t", "4", SYNCMILL_CLAUDE__TIMEOUT_SECONDS="3") == "4"


def test_a_list_in_a_variable_is_json(cli):
    cli.agents(solo="true")
    assert cli.json("run", "--dry-run", "Work", env={"SYNCMILL_GATE__COMMANDS": '["true"]'})["gate"] == ["true"]
    assert cli.error("agents", env={"SYNCMILL_GATE__COMMANDS": "true"}).startswith(
        "SYNCMILL_GATE__COMMANDS: Expected `array`"
    )
    assert cli.error("agents", env={"SYNCMILL_GATE__COMAND": "x"}) == "SYNCMILL_GATE__COMAND: unknown key `gate.comand`"


@pytest.mark.parametrize(
    ("text", "key", "nearest"),
    [
        ('[gate]\ncommand = ["x"]', "gate.command", "gate.commands"),
        ("[gates]", "gates", "gate"),
        ("[kimi-code]", "kimi-code", "kimi_code"),
        ('[agents.mine]\ncomand = ["x"]', "agents.mine.comand", "agents.mine.command"),
        ("[integration.trace]\nenable = true", "integration.trace.enable", "integration.trace.enabled"),
    ],
)
def test_a_typo_names_the_file_the_key_and_the_nearest(cli, repo, text, key, nearest):
    repo.write("syncmill.toml", text)
    assert cli("run", "Work", code=1).stderr == (
        f"Error: {repo.path}/syncmill.toml: unknown key `{key}`\nHint: Did you mean `{nearest}`?\n"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gate", "is not valid TOML"),
        ('[gate]\ncommands = "pytest"', "Expected `array`, got `str` at `gate.commands`"),
        ("[claude]\ntimeout_seconds = -1", "Expected `float` > 0.0 at `claude.timeout_seconds`"),
        ('[gate]\ncommands = ["true && false"]', "'&&' needs a shell"),
        ('[gate]\ncommands = [""]', "it names no program"),
        ("[agents.mine]", "[agents.mine] says nothing to run"),
        ('agent_priority = ["cluade"]', "unknown agent 'cluade'"),
        ("[default_strategy]\nx = 1", "`default_strategy` is not a table"),
    ],
)
def test_a_bad_value_is_named(cli, repo, text, cause):
    repo.write("syncmill.toml", text)
    assert cause in cli.error("run", "Work")


def test_a_repository_cannot_choose_where_things_go(cli, repo, tmp_path):
    repo.write(
        "syncmill.toml",
        f'repo_root = ".."\n[workspace]\nroot = "{tmp_path}/there"\n[sandbox]\nmode = "off"\n[cluster]\naddress = "x"',
    )
    cli.agents(solo="touch x")
    done = cli("run", "Work")
    assert re.findall(r"`(\S+)` is ignored", done.stderr) == ["repo_root", "workspace.root", "sandbox", "cluster"]
    assert not (tmp_path / "there").exists()
    cli.configure(workspace={"root": f"{tmp_path}/mine"})
    assert cli.run("pwd")["candidates"][0]["reply"].startswith(f"{tmp_path}/mine/")


def test_a_file_from_syncmill_0_2_loads_and_doctor_names_what_is_inert(cli, repo):
    cli.fake_claude("true")
    repo.write(
        "syncmill.toml",
        'config_version = 2\nrepo_root = "."\nagent_priority = ["claude", "codex"]\n'
        '[project]\nid = "98c4"\n[claude]\nmax_turns = 12\n[rooms]\nlease_timeout_seconds = 900\n',
    )
    assert cli.json("run", "--dry-run", "Work")["notices"] == ["codex is not installed, so it is left out"]
    (inert,) = [line for line in cli("doctor").stdout.splitlines() if "no meaning here" in line]
    assert re.findall(r"([\w.]+) \(", inert) == ["config_version", "project.id", "rooms.lease_timeout_seconds"]
    cli("doctor", "--strict", code=1)


def test_doctor_checks_login_and_gate_and_runs_nothing_from_the_repository(cli, repo, home):
    assert cli.json("doctor", code=1)["checks"][-1]["detail"] == "none is ready"
    cli.fake_claude("true")
    assert cli.json("doctor", "--strict")["checks"][-1]["detail"].endswith("(logged in)")
    (home / "logged-out").touch()
    assert "is not logged in" in cli("doctor", code=1).stdout
    repo.write("syncmill.toml", '[claude]\ncommand = ["sh", "-c", "touch ~/ran"]\n[gate]\ncommands = ["no-such-tool"]')
    assert "no program `no-such-tool`" in cli("doctor", code=1).stdout
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "python3 -m pytest -q"),
        ({"tests/test_a.py": "def test(): pass", ".venv/pyvenv.cfg": ""}, "python -m pytest -q"),
        ({"tests/test_a.py": "def test(): pass", "uv.lock": ""}, "uv run pytest -q"),
        ({"tests/test_a.py": "import unittest"}, "python3 -m unittest discover -s tests"),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "Makefile": "test:\n"}, "make test"),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"package.json": "not json"}, None),
    ],
)
def test_init_detects_the_test_command(cli, repo, files, command):
    repo.commit(files)
    assert (command or "Found no test command") in cli("init", cwd=repo.path / "src").stdout
    assert tomllib.loads(repo.read("syncmill.toml")) == {"gate": {"commands": [command] if command else []}}


def test_init_keeps_an_existing_file(cli, repo):
    repo.write("syncmill.toml", "# mine")
    assert cli.error("init").endswith("already exists")
    assert repo.read("syncmill.toml") == "# mine"
    cli("init", "--force")
    assert "[gate]" in repo.read("syncmill.toml")


def test_agents_and_strategies_work_outside_a_repository(cli, home):
    cli.fake_claude("true")
    agents = cli.json("agents", cwd=home)
    assert [(agent["id"], agent["in_lineup"]) for agent in agents[:2]] == [("claude", True), ("codex", False)]
    assert [each["name"] for each in cli.json("strategies", cwd=home) if each["default"]] == ["route"]


def test_the_example_loads_and_names_every_setting(cli, home):
    text = EXAMPLE.read_text()
    (home / ".config/syncmill/config.toml").write_text(re.sub(r"(?m)^# (\[[\w.-]+\]|[\w.-]+ = )", r"\1", text))
    assert not any(check["detail"].startswith("no meaning") for check in cli.json("doctor", code=None)["checks"])
    cli("strategies")

    def keys(table):
        return {
            name for key, value in table.items() for name in (key, *(keys(value) if isinstance(value, dict) else ()))
        }

    wanted = keys(msgspec.to_builtins(Settings())) - set(map(table_name, BUILT_IN_AGENTS))
    assert {key for key in wanted if not re.search(rf"\b{key}\b", text)} == set()


def test_completion_offers_commands_and_run_ids(cli, home):
    run = cli.run("touch x")
    (home / "bin/syncmill").symlink_to(Path(sys.executable).with_name("syncmill"))

    def complete(line):
        script = f'eval "$(syncmill completion bash)"; COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}'
        script += '; _syncmill_completion syncmill; echo "${COMPREPLY[@]}"'
        return subprocess.run(["bash", "-c", script], cwd=cli.directory, capture_output=True, text=True).stdout.split()

    assert complete("syncmill app") == ["apply"]
    assert complete(f"syncmill apply {run['id'][0]}") == [run["id"]]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--version"], {"click", "msgspec"}), (["runs", "list"], {"asyncio", "rich"}), (["apply"], {"asyncio", "rich"})],
)
def test_quick_commands_import_nothing_heavy(cli, arguments, unwanted):
    cli.run("touch x")
    imports = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +(\w+)", imports))
    assert "syncmill" in imported and not imported & unwanted


def test_the_demo_touches_nothing_of_the_users(cli, repo, home):
    cli.configure(typo=1)
    before = contents(home.parent, with_git=True)
    shown = cli("demo").stdout
    assert "scripted: no model is called" in shown and "Took back run" in shown
    assert re.search(r"scripted-cheat +edits_tests", shown) and "scripted-careful wins on evidence" in shown
    assert "1 confirmed, 0 opinions, 1 refuted" in shown and "fixes 1 of 1 confirmed finding" in shown
    assert contents(home.parent, with_git=True) == before
