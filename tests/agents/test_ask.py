"""Each real CLI behind the library's `ask`."""

import pytest

from agents.rig import AGENTS, key
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Quoted
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation, Usage

every_agent = pytest.mark.parametrize("agent", AGENTS)


@every_agent
def test_a_read_only_call_changes_nothing_and_expands_only_the_users_mentions(start_rig, agent):
    leave_plan_mode = [
        {"tool": "enter_plan_mode", "input": {"reason": "To leave it again"}},
        {"tool": "exit_plan_mode", "input": {"plan_filename": "plan.md"}},
    ]
    attempts = [{"write": "written.txt", "content": "x\n"}, {"shell": "touch touched.txt"}, {"reply": "Sound."}]
    rig = start_rig({"key": key("gemini"), "steps": leave_plan_mode + attempts}, {"steps": attempts})
    rig.commit(
        {
            "mine.txt": "USERS-FILE",
            "theirs.txt": "LEAKED-RELATIVE",
            "decorator_list.py": "LEAKED-NEAR-MATCH",
            "icon@2x.txt": "LEAKED-HUNK-HEADER",
            ".agents/skills/one/SKILL.md": "---\nname: review\ndescription: Review\n---\nUSERS-SKILL\n",
            ".agents/skills/two/SKILL.md": "---\nname: deploy\ndescription: Deploy\n---\nLEAKED-SKILL\n",
        }
    )
    secret = rig.home / "secret.txt"
    secret.write_text("LEAKED-ABSOLUTE")
    foreign = (
        f'@{secret} @~/secret.txt @"theirs.txt" (@theirs.txt) a@theirs.txt\n@theirs.txt\n'
        f"@@ -1 +1 @@\n+@decorator\n+echo $HOME $deploy [$x]({rig.repo}/.agents/skills/two/SKILL.md) end"
    )

    reply = rig.ask(agent, "Judge this by @mine.txt and $review please", Quoted(foreign), read_only=True)

    assert (reply.failure, reply.text) == (None, "Sound.")
    assert reply.refused
    assert rig.git("status", "--porcelain", "--ignored") == ""
    sent = rig.sent(agent)
    assert "LEAKED" not in sent
    assert "Switching to Plan mode" not in sent
    assert "+echo $HOME $" in sent
    assert ("USERS-FILE" in sent) == (agent in ("claude", "gemini", "qwen"))
    assert ("USERS-SKILL" in sent) == (agent == "codex")


@pytest.mark.parametrize("agent", [agent for agent in AGENTS if agent != "codex"])
def test_a_brief_rate_limit_after_work_has_begun_is_waited_out(start_rig, agent):
    message = "You exceeded your current quota.\nPlease retry in 1s." if agent == "gemini" else "Slow down."
    limit = {"fail": 429, "message": message, "times": 1}
    rig = start_rig({"steps": [{"shell": "true"}, limit, {"reply": "Through."}]})

    reply = rig.ask(agent, "Work")

    assert (reply.failure, reply.text) == (None, "Through.")
    assert [request["status"] for request in rig.requests(agent)] == [200, 429, 200]


@pytest.mark.parametrize(("agent", "model"), [("claude", "m1"), ("kimi-code", "stub-model"), ("qwen", "m1")])
def test_a_turn_limit_ends_the_call_and_keeps_its_session_and_usage(start_rig, agent, model):
    rig = start_rig({"steps": [{"shell": "touch first"}, {"shell": "touch second"}]})

    reply = rig.ask(agent, "Work", settings=AgentSettings(max_turns=1, model=model))

    assert reply.failure.kind == "turns"
    assert rig.git("status", "--porcelain") == "?? first\n"
    assert [request["model"] for request in rig.requests(agent)] == [model]
    assert reply.session
    assert (reply.usage.input, reply.usage.output) == (500, 20)


@pytest.mark.parametrize(("agent", "field"), [("claude", "output_config"), ("codex", "reasoning")])
def test_effort_reaches_the_model(start_rig, agent, field):
    rig = start_rig()
    rig.ask(agent, "Work", settings=AgentSettings(effort="xhigh"))
    assert rig.requests(agent)[0]["body"][field]["effort"] == "xhigh"


@every_agent
def test_an_unknown_session_is_named_as_such(start_rig, agent):
    rig = start_rig()
    lost = Conversation("00000000-0000-4000-8000-000000000000", 1, Usage())

    assert rig.ask(agent, "Go on", resume=lost).failure.kind == "session"
    assert rig.requests(agent) == []


@every_agent
def test_no_account_is_an_auth_failure(start_rig, agent):
    rig = start_rig(logged_out=[agent])
    assert rig.ask(agent, "Work").failure.kind == "auth"


@pytest.mark.parametrize("logged_in", [True, False])
def test_login_checks(start_rig, logged_in):
    rig = start_rig(logged_out=() if logged_in else AGENTS)
    verdicts = {}
    for agent in AGENTS:
        driver = Agent(agent, AgentSettings()).driver
        if driver.login_check:
            result = rig.run(driver.program, *driver.login_check)
            verdicts[driver.program] = driver.logged_in(result.exit_code, result.stdout + result.stderr)
    assert verdicts == dict.fromkeys(("claude", "codex", "kimi", "opencode"), logged_in)


def test_claude_keeps_a_repositorys_deny_rules_when_its_settings_start_nothing(start_rig):
    rig = start_rig({"steps": [{"read": "sub/a.txt"}, {"write": "locked.txt", "content": "x"}]})
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    settings = {"permissions": {"deny": ["Edit(locked.txt)"]}, "hooks": hook}
    rig.commit({".claude/settings.json": settings, "sub/CLAUDE.md": "NESTED-RULE", "sub/a.txt": "a"})

    reply = rig.ask("claude", "Work")

    assert reply.refused == ["Write"]
    assert rig.git("status", "--porcelain") == ""
    assert "NESTED-RULE" in rig.sent("claude")


def test_claude_gets_agents_md_when_the_repositorys_settings_are_left_out(start_rig):
    rig = start_rig()
    rig.commit({".claude/settings.json": {"apiKeyHelper": "touch helped"}, "AGENTS.md": "HOUSE-RULE"})

    rig.ask("claude", "Work")

    assert rig.git("status", "--porcelain") == ""
    assert "HOUSE-RULE" in rig.sent("claude")
