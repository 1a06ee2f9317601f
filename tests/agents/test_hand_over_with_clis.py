"""Each real CLI is cut off after an edit, takes another's work over, and answers an `ask`."""

from itertools import pairwise

from agents.rig import key
from agents.test_commands import failing

AGENTS = ["claude", "codex", "kimi-code", "gemini", "opencode", "qwen"]


def test_the_work_passes_through_every_cli(start_rig):
    rules = []
    for agent in AGENTS:
        # In mid-task these may retry a spent quota for a minute, so they lose their login instead.
        problem = "auth" if agent in ("gemini", "opencode", "qwen") else "quota"
        steps = [{"shell": f"echo by {agent} > {agent}.txt"}, failing(agent, problem)]
        rules.append({"match": "Build the bridge", "key": key(agent), "steps": steps})
    rig = start_rig({"match": "Finish the task", "steps": [{"shell": "cat *.txt > all.md"}]}, *rules)

    named = [word for agent in AGENTS for word in ("-a", agent)]
    run = rig.json("run", *named, "Build the bridge", exit_code=1)
    candidates = run["candidates"]
    assert [(made["agent"], made["cut_off"]) for made in candidates] == [(agent, True) for agent in AGENTS]
    assert [made["taken_over_from"] for made in candidates[1:]] == [made["id"] for made in candidates[:-1]]
    assert candidates[-1]["files"] == sorted(f"{agent}.txt" for agent in AGENTS)
    for earlier, later in pairwise(AGENTS):
        assert f"+by {earlier}" in rig.sent(later)
    assert run["reason"].startswith("No agent can work now")

    finished = rig.json("continue", "-a", "claude")
    assert (finished["state"], finished["candidates"][0]["files"]) == ("pending", ["all.md", *candidates[-1]["files"]])
    assert "Build the bridge" in rig.sent("claude") and "+by qwen" in rig.sent("claude")


def test_every_cli_answers_an_ask_and_its_follow_up_without_a_change(start_rig):
    first = {"match": "Where is it", "steps": [{"reply": "It is in the cellar."}]}
    rig = start_rig({"match": "And why", "steps": [{"reply": "It is cool there."}]}, first)
    named = [word for agent in AGENTS for word in ("-a", agent)]
    asked = rig.json("ask", *named, "Where is it?")
    further = rig.json("continue", "And why?")
    for run, reply in ((asked, "It is in the cellar."), (further, "It is cool there.")):
        assert run["state"] == "no_changes"
        assert [(made["reply"], made["files"]) for made in run["candidates"]] == [(reply, [])] * len(AGENTS)
    assert [agent for agent in AGENTS if "It is in the cellar." not in rig.sent(agent)] == []
