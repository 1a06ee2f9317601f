"""A two-round room through the real CLIs."""

from agents.rig import key

MEMBERS = ("claude", "codex", "kimi-code")


def test_a_second_round_resumes_each_member_with_what_is_new(start_rig):
    rig = start_rig(
        {"match": "Now polish", "steps": [{"shell": "echo polished > final"}, {"reply": "Polished."}]},
        {"key": key("codex"), "steps": [{"shell": "echo broken > final"}, {"reply": "reply-of-codex"}]},
        *(
            {"key": key(agent), "steps": [{"shell": f"echo code-of-{agent} > {agent}"}, {"reply": f"reply-of-{agent}"}]}
            for agent in MEMBERS
        ),
    )
    rig.commit(
        {
            "syncmill.toml": "[gate]\ncommands = [\"sh -c '! grep -s broken final'\"]\nrepairs = 0\n[rooms]\nmax_parallel = 1\n"
        }
    )
    room = rig.json("room", "create", "Build it", *(f"--agent={agent}" for agent in MEMBERS))["id"]
    first = rig.json("room", "round", room)
    assert [each["verdict"] for each in first["candidates"]] == ["passed", "failed", "passed"]

    second = rig.json("room", "round", room, "Now polish it")
    assert [each["files"] for each in second["candidates"]] == [["claude", "final"], ["final"], ["final", "kimi-code"]]
    assert {each["verdict"] for each in second["candidates"]} == {"passed"}
    assert [call["session"] for call in second["calls"]] == [call["session"] for call in first["calls"]]
    for agent in MEMBERS:
        prompt = rig.requests(agent)[-1]["prompt"]
        assert [peer for peer in MEMBERS if f"reply-of-{peer}" not in prompt] == [agent]
        assert f"reply-of-{agent}" in rig.sent(agent)
        assert ("Your work fails" in prompt) == (agent == "codex")

    rig.syncmill("room", "select", room, "kimi-code")
    rig.syncmill("room", "apply", room, "--verify")
    assert rig.git("status", "--porcelain") == "?? final\n?? kimi-code\n"
