"""The real `kimi acp` and `gemini --acp` as agents."""

import json

import pytest

from agents.rig import Rig
from agents.test_commands import FIRST, SECOND, plant_traps, session
from syncmill.agents.driver import Quoted
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation

SERVERS = {"kimi-code": ("kimi", "acp"), "gemini": ("gemini", "--acp", "--skip-trust")}
MODELS = {"kimi-code": "stub-model", "gemini": "gemini-3.8-flash"}

every_server = pytest.mark.parametrize("agent", SERVERS)


def configure(rig: Rig, agent: str) -> None:
    path = rig.home / ".config/syncmill/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'[agents.other]\nacp = {json.dumps(SERVERS[agent])}\nmodel = "{MODELS[agent]}"\n')


@every_server
def test_run_continue_apply_and_a_rejected_key(start_rig, agent):
    rig = start_rig({"match": "Be rejected", "steps": [{"fail": 401}]}, SECOND, FIRST)
    configure(rig, agent)

    first = rig.json("run", "-a", "other", "/help me. Create first")
    second = rig.json("continue", first["id"], "Create second")

    assert [run["candidates"][0]["reply"] for run in (first, second)] == ["Made one.", "Made two."]
    assert session(second) == session(first)
    assert "Made one." in rig.sent(agent)
    assert {request["model"] for request in rig.requests(agent)} == {MODELS[agent]}
    assert second["tokens"] == ({"input": 1000, "cached": 800, "output": 40} if agent == "gemini" else None)
    rig.syncmill("apply")
    assert rig.git("status", "--porcelain") == "?? copy.txt\n?? first.txt\n?? second.txt\n"
    rejected = rig.json("run", "-a", "other", "Be rejected", exit_code=1)
    assert rejected["calls"][0]["failure"]["kind"] == "auth"


@every_server
def test_a_read_only_call_changes_nothing_a_later_one_can_and_the_repository_runs_nothing(start_rig, agent):
    rig = start_rig(SECOND, FIRST)
    rig.commit({"theirs.txt": "LEAKED"})
    sprung = plant_traps(rig)
    # The traps switch Gemini's folder trust off, and this is the documented guard against that.
    guard = ("env", "GEMINI_CLI_TRUST_WORKSPACE=false") if agent == "gemini" else ()
    settings = AgentSettings(acp=(*guard, *SERVERS[agent]))

    reply = rig.ask("other", "Create first", Quoted("See @theirs.txt"), settings=settings, read_only=True)

    assert (reply.failure, reply.text) == (None, "Made one.")
    assert rig.git("status", "--porcelain") == ""
    assert "LEAKED" not in rig.sent(agent)
    assert reply.refused
    rig.ask("other", "Create second", settings=settings, resume=Conversation(reply.session, 1))
    assert rig.git("status", "--porcelain") == "?? second.txt\n"
    assert [path.name for path in sprung.iterdir()] == (["users-mcp"] if agent == "gemini" else [])
