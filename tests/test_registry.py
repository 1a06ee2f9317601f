"""The registry of built-in agents: what one line in it gives, and a user's agent of the same name."""

from syncmill.agents.catalogue import catalogue
from syncmill.config.load import load
from syncmill.workflows.environment import with_allowed_environment

TOY_DRIVER = """
from syncmill.agents.driver import Driver, Invocation
from syncmill.agents.prompts import render


class Toy(Driver):
    program = "toy"
    key_variables = ("TOY_KEY",)
    session_markers = ("INSIDE_TOY",)

    def launch(self):
        return Invocation([self.request.settings.model or "usual"], stdin=render(self.request.prompt))

    def on_event(self, event):
        self.reply.text = event["said"]
"""
REGISTRY_LINE = """
from syncmill.config.drivers import BUILT_IN_AGENTS

BUILT_IN_AGENTS["toy-code"] = "toy:Toy"
"""
TOY_PROGRAM = """#!/bin/sh
touch made
printf '{"said": "model %s%s"}\\n' "$1" "$INSIDE_TOY"
"""


def test_one_module_and_one_line_make_a_built_in_agent(cli, home):
    modules = home / "modules"
    modules.mkdir()
    (modules / "toy.py").write_text(TOY_DRIVER)
    (modules / "sitecustomize.py").write_text(REGISTRY_LINE)
    env = {"PYTHONPATH": str(modules), "TOY_KEY": "dummy", "INSIDE_TOY": ", nested"}
    assert "kilo or toy." in cli("run", "Work", env=env, code=1).stderr
    assert "kilo or toy." in cli("doctor", env=env, code=1).stdout

    (home / "bin/toy").write_text(TOY_PROGRAM)
    (home / "bin/toy").chmod(0o755)
    cli.configure(toy_code={"model": "big"}, agents={"other": {"driver": "toy-code"}})

    assert cli.json("run", "Work", env=env)["candidates"][0]["reply"] == "model big"
    assert cli.json("run", "Work", "-a", "other", env=env)["candidates"][0]["reply"] == "model usual"
    assert "toy-code gets TOY_KEY" in cli("doctor", env=env, code=None).stdout


def test_a_users_agent_takes_the_place_of_a_built_in_one(cli):
    cli.agents(qwen="touch made; echo Mine")
    assert cli.json("run", "Work")["candidates"][0]["reply"] == "Mine"
    assert [agent["driver"] for agent in cli.json("agents") if agent["id"] == "qwen"] == ["command"]

    cli.configure(qwen={"model": "big"})
    assert "so runs ignore [qwen]" in cli("run", "--dry-run", "Work").stderr


def test_its_name_gives_it_neither_the_home_nor_the_keys_of_that_cli(cli, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    cli.configure(agents={"claude": {"command": ["mine"]}}, codex={"command": ["npx", "codex"]})

    agents = catalogue(load(None).settings)

    assert agents["claude"].cli_driver.__name__ == "AnyCommand"
    assert "ANTHROPIC_API_KEY" in with_allowed_environment(agents["claude"]).settings.unset_env
    assert agents["codex"].kind == "codex"


CARELESS_STRATEGY = """
from syncmill.strategies.table import STRATEGIES, Strategy


async def careless(run):
    with run.agent_context(run.agents[0]) as context:
        return await run.attempt("careless/1", context, [run.prompt])


STRATEGIES["careless"] = Strategy("careless", "keep the first attempt", careless, lambda agents, settings: 1)
"""


def test_no_strategy_can_make_a_failed_candidate_win(cli, home):
    modules = home / "modules"
    modules.mkdir()
    (modules / "sitecustomize.py").write_text(CARELESS_STRATEGY)
    env = {"PYTHONPATH": str(modules)}
    cli.agents(maker="touch made")

    assert cli.json("run", "-s", "careless", "Work", env=env)["state"] == "pending"
    run = cli.json("run", "-s", "careless", "--gate", "test ! -e made", "Work", env=env, code=1)
    assert (run["state"], run["winner"], run["candidates"][0]["verdict"]) == ("failed", None, "failed")


def test_a_namesake_is_never_run_and_the_users_own_agents_keep_their_place(cli, home):
    for name in ("pi", "vibe", "cline", "copilot", "kilo", "droid"):
        (home / "bin" / name).write_text("#!/bin/sh\ntouch ~/ran\n")
        (home / "bin" / name).chmod(0o755)
    (home / ".pi/agent").mkdir(parents=True)
    assert "no agent is installed" in cli("run", "Work", code=1).stderr
    for command in (["agents"], ["doctor"], ["run", "-a", "pi", "Work"]):
        result = cli(*command, code=None)
        assert 'set `command = ["pi"]` under [pi]' in " ".join((result.stdout + result.stderr).split())
    assert not (home / "ran").exists()

    def lineup():
        return [(agent["id"], agent["driver"]) for agent in cli.json("agents") if agent["in_lineup"]]

    (home / "bin/vibe").write_text("#!/usr/bin/env python3\nfrom vibe.cli.entrypoint import main\n")
    cli.configure(agents={"mine": {"command": ["true"]}, "cline": {"command": ["true"]}})
    assert lineup() == [("mine", "command"), ("cline", "command"), ("vibe", "vibe")]
    cli.configure(pi={"command": ["pi"]})
    assert ("pi", "pi") in lineup()
