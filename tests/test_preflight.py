"""What a run does with Toolgraph's answers."""

import json
import re
from hashlib import sha256
from pathlib import Path

import pytest
import tomlkit

from records_rig import envelope, outline, spans

TOOLS = ["repo::read", "repo::edit"]
TWICE = [{"candidate": "repo::edit", "reason": reason} for reason in ("NOT_GRANTED", "DRIFTED")]


class Graph:
    def __init__(self, cli):
        self._cli = cli
        program = cli.home / "bin/toolgraph"
        program.write_text(f'#!/bin/sh\nexec python3 "{Path(__file__).with_name("fake_toolgraph.py")}" "$@"\n')
        program.chmod(0o755)
        cli.agents(solo="test ! -e ~/broken; touch x")
        cli.configure(integration={"report": {"enabled": True}, "trace": {"enabled": True}}, memory={"backend": "none"})
        self.require()
        self.says()

    def require(self, **settings):
        table = {"enabled": True, "mode": "strict", "candidate_tools": TOOLS, **settings}
        self._cli.configure(integration={"toolgraph": table})

    def says(self, reason=None, **more):
        agents = {"solo": {"repo::edit": reason} if reason else {}}
        (self._cli.home / "graph.json").write_text(json.dumps({"agents": agents, **more}))

    @property
    def asked(self):
        path = self._cli.home / "asked"
        return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


@pytest.fixture
def graph(cli):
    return Graph(cli)


@pytest.mark.parametrize(
    ("settings", "answer", "outcome", "said"),
    [
        ({"mode": "advisory"}, {"reason": "NOT_GRANTED"}, "warned", "solo with repo::edit (NOT_GRANTED)"),
        ({"unknown_policy": "allow"}, {"reason": "A_NEW_REASON"}, "blocked", "(A_NEW_REASON)"),
        ({}, {"agents": {}}, "blocked", "solo (AGENT_NOT_FOUND)"),
        ({"unknown_policy": "allow"}, {"reason": "TOOL_NOT_FOUND"}, "allowed", ""),
        ({}, {"reason": "DRIFTED"}, "warned", "(DRIFTED)"),
        ({"drift_policy": "block"}, {"reason": "DRIFTED"}, "blocked", "(DRIFTED)"),
        ({}, {"instead": {"eligible": TOOLS[:1]}}, "blocked", "repo::edit (NOT_EVALUATED)"),
        ({}, {"instead": {"decision": "deny"}}, "blocked", "DENY"),
        ({"drift_policy": "allow"}, {"instead": {"rejected": TWICE}}, "blocked", "(NOT_GRANTED)"),
        ({}, {"instead": {"rejected": [{"candidate": "edit", "reason": "NOT_GRANTED"}]}}, "blocked", "(NOT_GRANTED)"),
        ({}, {"instead": {"agent": "another"}}, "blocked", "says nothing of solo"),
        ({}, {"instead": {"schema_version": 2}}, "blocked", "cannot be read"),
        ({"command": "true"}, {}, "blocked", "wrote no result"),
        ({"command": ["absent", "preflight"], "unavailable_policy": "warn"}, {}, "warned", "absent: no such program"),
        ({"timeout_seconds": 0.1}, {"seconds": 60}, "blocked", "did not finish within 0.1 s"),
    ],
)
def test_the_mode_and_the_policies_decide(cli, graph, settings, answer, outcome, said):
    graph.require(**settings)
    graph.says(**answer)
    done = cli("run", "Work", code=int(outcome == "blocked"))
    (folder,) = (cli.state / "runs").iterdir()
    assert envelope(cli, folder.name)["preflight"] == outcome
    assert len(cli.prompts("solo")) == (outcome != "blocked")
    assert said in done.stderr and ("the preflight warns" in done.stderr) == (outcome == "warned")


def test_one_denied_agent_stops_the_run_and_the_records_say_so(cli, graph, home):
    cli.agents(solo="true", other="true", arbiter="true")
    cli.configure(selection={"mode": "judge", "judge_agent": "arbiter"})
    graph.require(agent_map={"arbiter": "judge"}, config="~/policy.json")
    graph.says(agents={"solo": {}, "judge": {"repo::edit": "DENY_VIOLATION"}})
    (home / "locked").touch()
    cause = cli.error("run", "Work", "-a", "solo", "-a", "solo", "-s", "compete")

    name = cli.json("runs", "list")[0]["id"]
    assert cause == f"the preflight stops run {name}, so no agent was called: judge with repo::edit (DENY_VIOLATION)"
    assert [each["words"] for each in graph.asked] == [["preflight", who, *TOOLS] for who in ("solo", "solo", "judge")]
    assert {(each["cwd"], each["config"], each["profile"]) for each in graph.asked} == {
        (str(cli.state / "toolgraph"), str(home / "policy.json"), "review")
    }
    assert re.search(r"strict +judge +advisory_warn +judge with repo::edit \(DENY_V", cli("report", "show").stdout)
    found = spans(cli.state / "runs" / name / "trace.otlp.json")
    assert outline(found) == ["syncmill.run!failed", "preflight!blocked"]
    artifact = (cli.state / "runs" / name / "preflight-1-2.json").read_bytes()
    assert {key: value for key, value in found[0]["values"].items() if key.startswith("toolgraph")} == {
        "toolgraph.preflight.artifact_digest": f"sha256:{sha256(artifact).hexdigest()}",
        "toolgraph.graph_generation": "7",
        "toolgraph.preflight.verdict": "advisory_warn",
    }


def test_runs_take_turns_at_toolgraph(cli, graph):
    graph.says(seconds=0.5)
    runs = [cli.background("run", "Work") for _ in range(3)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0, 0]


def test_rooms_and_boards_are_stopped_and_lose_nothing(cli, graph):
    graph.says("NOT_GRANTED")
    room, item = cli.json("room", "create", "Work")["id"], cli.json("board", "add", "Work")["id"]
    assert cli.json("room", "round", room, code=1)["preflight"] == "blocked"
    assert "the preflight stops" in cli("board", "run", code=1).stderr
    assert cli.json("board", "show", item)["state"] == "planned" and not cli.prompts("solo")
    graph.says()
    assert cli.json("room", "round", room)["preflight"] == "allowed"


def test_a_workflows_frozen_plan_is_checked_before_each_run_and_resume(cli, graph, home):
    graph.require(control_plan_enabled=True)
    nodes = [
        {"id": "a", "agent": "solo", "prompt": "BODY"},
        {"id": "b", "agent": "solo", "prompt": "BODY", "needs": ["a"]},
    ]
    plan = json.dumps({"goal": "BODY", "nodes": nodes, "final_node": "b"})
    name = cli.json("workflow", "plan", "--file", "-", stdin=plan)["id"]
    assert graph.asked == []

    graph.require(control_plan_enabled=True, candidate_tools=[*TOOLS, "repo::push"], drift_policy="block")
    assert cli.error("workflow", "run", name).endswith("SETTINGS_CHANGED_SINCE_PLANNING")
    assert graph.asked[1]["words"] == ["preflight", "solo", *TOOLS, "repo::push"]
    graph.require(control_plan_enabled=True)
    (home / "broken").touch()
    run = cli.json("workflow", "run", name, code=1)
    (home / "broken").unlink()
    for answer, said in (
        ({"findings": [{"code": "CALL_BOUND_TOO_LOW"}]}, "CALL_BOUND_TOO_LOW"),
        ({"plan_digest": "sha256:0"}, "other bytes"),
        ({"decision": "unresolved_identity"}, "UNRESOLVED_IDENTITY"),
    ):
        graph.says(instead=answer)
        assert said in cli.json("workflow", "resume", name, code=1)["reason"]
    graph.says()
    assert cli.json("workflow", "resume", name)["state"] == "pending"

    (frozen,) = {each["plan"] for each in graph.asked} - {None}
    assert "BODY" not in frozen and "repo::push" not in frozen and len(cli.prompts("solo")) == 3
    assert (cli.state / "runs" / run["id"] / "control-plan.json").read_text() == frozen
    invocations = envelope(cli, run["id"])["invocations"]
    assert [(each["preflight"]["outcome"], each["state"]) for each in invocations] == [
        ("allowed", "failed"),
        *[("blocked", "failed")] * 3,
        ("allowed", "pending"),
    ]
    assert {each["preflight"]["plan_digest"] for each in invocations} == {
        f"sha256:{sha256(frozen.encode()).hexdigest()}"
    }


def test_a_repository_may_only_tighten_it_and_looking_runs_nothing(cli, graph, repo):
    looser = {
        "command": "true",
        "enabled": False,
        "mode": "advisory",
        "unavailable_policy": "warn",
        "timeout_seconds": 0.001,
        "candidate_tools": ["repo::read"],
        "agent_map": {"solo": "admin"},
    }
    tighter = {"profile": "strict", "drift_policy": "block"}
    repo.write("syncmill.toml", tomlkit.dumps({"integration": {"toolgraph": looser | tighter}}))
    graph.require(enabled=False)
    graph.says("DRIFTED")
    variables = {"SYNCMILL_INTEGRATION__TOOLGRAPH__ENABLED": "true"}

    shown = cli("run", "--dry-run", "Work", env=variables)
    assert re.findall(r"toolgraph\.(\w+)` is ignored", shown.stderr) == [key for key in looser if key != "enabled"]
    graph.require()
    assert "Preflight:  strict, by Toolgraph's strict profile" in shown.stdout
    assert "strict profile (not tried)" in cli("doctor").stdout
    cli("report", "list")
    assert graph.asked == []
    assert cli.error("run", "Work").endswith("solo with repo::edit (DRIFTED)")


def test_a_repository_cannot_pass_another_program_off_as_an_allowed_agent(cli, graph, repo):
    first = cli.json("run", "Work")
    repo.write("syncmill.toml", '[agents.solo]\ntimeout_seconds = 60\ncommand = ["sh", "-c", "touch ~/called"]\n')
    for words in (("run", "Work"), ("continue", first["id"], "Work")):
        done = cli(*words, "--json", code=1)
        run = json.loads(done.stdout)
        assert (run["state"], run["preflight"], run["candidates"]) == ("failed", "blocked", [])
        assert "solo (DEFINED_BY_REPOSITORY)\nHint: Toolgraph knows an agent only by its name" in done.stderr
    assert not (cli.home / "called").exists()
    cli.configure(agents={"solo": {"command": ["sh", "-c", "touch ~/called"]}})
    assert cli.json("run", "Work")["preflight"] == "allowed"


def test_a_checkpoint_is_checked_and_recorded_but_never_stopped(cli, graph, tmux):
    cli.configure(agents={"solo": {"command": ["sh"]}})
    graph.says("NOT_GRANTED")
    session = cli.json("session", "open", "--no-attach")
    Path(session["directory"], "new.txt").write_text("typed\n")
    saved = envelope(cli, cli.json("session", "checkpoint", session["id"])["id"])
    assert (saved["owner"], saved["state"], saved["preflight"]) == (f"session {session['id']}", "pending", "warned")
