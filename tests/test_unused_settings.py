"""`doctor` names each setting that is accepted and then does nothing, and none that works."""

import inspect
import re

from syncmill.agents.catalogue import built_in_drivers

# A comment says what `doctor` must name on that line: "!" for a warning, and "?" for a key that may still count.
MIXED = """
default_team = "crew"
agent_priority = ["claude"]                        # ? agent_priority
claude.max_turns = 9
claude.effort = "max"
claude.prices."*" = { input = 1, output = 1 }      # ? claude.prices
kimi_code = { max_turns = 9, effort = "any" }
codex.max_turns = 9                                # ! codex.max_turns
codex.prices."*" = { input = 1, output = 1 }
codex.model = "big"                                # ! codex.model
codex.args = ["--model=small"]
gemini.effort = "max"                              # ! gemini.effort
cline = { model = "big", effort = "high" }         # ! cline.effort
droid = { model = "big", effort = "high" }         # ? droid.effort
qwen = { acp = ["qwen", "--acp"], command = ["q"] }  # ! qwen.command
agents.haiku = { driver = "claude", max_turns = 9 }
agents.server = { acp = ["true"], model = "big" }  # ? agents.server.model
agents.reads = { command = ["sh", "-c", "x $SYNCMILL_MODEL"], model = "big" }
agents."v1.2" = { command = ["true"], max_turns = 9 }  # ! agents.v1.2.max_turns
agents.plain.command = ["true"]
agents.plain.effort = "high"                       # ? agents.plain.effort
agents.plain.prices.big = { input = 1, output = 1 }  # ! agents.plain.prices
capabilities.agents = { kimi_code = ["a"], kimi-code = ["a"] }  # ! capabilities.agents: kimi_code
model_routing.models.low = { clod = "x", haiku = "x" }  # ! model_routing.models.low: clod
teams.crew = { agents = ["claude"], capabilities = { gone = ["a"] } }  # ! teams.crew.capabilities: gone
teams.other.agents = ["plain", "gone"]             # ! teams.other.agents: gone
teams.other.strategy = "compte"                    # ! teams.other.strategy
workflow.planner_agent = "gone"                    # ! workflow.planner_agent: gone
selection.judge_agent = "codex"                    # ? selection.judge_agent
gate.report = "out.xml"                            # ? gate.report
breaker = { failure_threshold = 5, cooldown_seconds = 5 }  # ! breaker.failure_threshold
notify = { desktop = false, timeout_seconds = 1 }  # ! notify.timeout_seconds
sandbox.writable = ["~/bin", "~/absent"]           # ! sandbox.writable: ~/absent
sandbox.agents = { gone = ["~/bin"], plain = ["~/bin"] }  # ! sandbox.agents: gone
sandbox.for_agent.gone.variables = ["A"]           # ! sandbox.for_agent: gone
memory.db_path = "~/notes.db"                      # ! memory.db_path
memory.langgraph.db_path = "~/notes.db"            # ! memory.langgraph.db_path
memory.mem0.config.api_key = "dummy-secret"        # ! memory.mem0.config
memory.max_notes = 0
memory.max_bytes = 9                               # ! memory.max_bytes
sync.targets.mine.directory = "~/.mine"
sync.only = ["mine", "codex"]                      # ! sync.only: codex
sync.skip = ["codex", "curser"]                    # ! sync.skip: curser
sync.skills_for.work = ["gone"]                    # ! sync.skills_for.work: gone
sync.share = ["memories"]                          # ! sync.share
sync.synthesizer = "claude"
sync.claude_effort = "high"
sync.codex_effort = "high"                         # ? sync.codex_effort
integration.report.keep_last = 9
integration.trace.enabled = true
integration.trace.project_name = "mine"
integration.trace.headers.key = "dummy-secret"     # ! integration.trace.headers
integration.trace.tool_name_map.Edit = "a::b"      # ! integration.trace.tool_name_map
integration.toolgraph.control_plan_enabled = true
integration.toolgraph.control_plan_command = "a"
integration.toolgraph.command = "a"                # ! integration.toolgraph.command
integration.toolgraph.unknown_policy = "allow"
integration.toolgraph.drift_policy = "block"       # ! integration.toolgraph.drift_policy
integration.toolgraph.agent_map.gone = "a"         # ! integration.toolgraph.agent_map: gone
"""

ALL_OFF = """
cluster.remote = "/exchange.git"
capabilities.agents.far = ["a"]                    # ? capabilities.agents: far
selection = { mode = "judge", judge_agent = "codex" }
gate = { commands = ["true"], report = "out.xml" }
breaker = { enabled = true, failure_threshold = 5 }
sandbox = { mode = "off", readable = ["~/bin"] }   # ? sandbox.readable
memory = { backend = "none", embedding_model = "a" }  # ! memory.embedding_model
sync = { synthesizer = "deterministic", rewrite = true }  # ? sync.rewrite
integration.report.runs_dir = "~/records"          # ! integration.report.runs_dir
integration.trace.exporter = "otlp-http"           # ! integration.trace.exporter
integration.toolgraph.mode = "strict"              # ! integration.toolgraph.mode
"""


def test_doctor_names_exactly_the_settings_that_do_nothing(cli, home, monkeypatch):
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    cli.fake_claude("true")
    for text in ("", MIXED, ALL_OFF):
        (home / ".config/syncmill/config.toml").write_text(text)
        report = cli.json("doctor", code=None)
        named = []
        for check in report["checks"]:
            if said := re.match(
                r"(`.*?`) ha(?:s|ve) (?:no meaning here:|a meaning only .*, since) \S", check["detail"]
            ):
                assert check["hint"] or check["level"] == "ok"
                mark = "!" if check["level"] == "warn" else "?"
                named += [f"{mark} {key}" for key in re.findall("`(.*?)`", said[1])]
        assert sorted(named) == sorted(re.findall(r"# ([!?] .*)", text))
        assert "dummy-secret" not in str(report)


def test_it_gives_the_reason_for_a_repositorys_key_and_for_a_variable(cli, repo, monkeypatch):
    cli.fake_claude("true")
    repo.write("syncmill.toml", 'rooms.enabled = false\ncapabilities.agents."codx\\u001b[2J" = ["sql"]\n')
    monkeypatch.setenv("SYNCMILL_CODEX__MAX_TURNS", "9")
    said = cli("doctor").stdout
    assert "You can remove these. Rooms and the board are always on." in said
    assert "`codex.max_turns` has no meaning here: codex gets no limit on turns" in said
    assert "Did you mean `codex`?" in said
    assert "\x1b" not in said


def test_a_driver_declares_max_turns_if_and_only_if_it_passes_that_on():
    for driver in built_in_drivers():
        assert driver.takes_max_turns == ("settings.max_turns" in inspect.getsource(driver)), driver
