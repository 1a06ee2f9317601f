"""Every strategy, a repair and the judge, through the real CLIs."""

from itertools import pairwise

from agents.rig import AGENTS, key


def writes(name, reply):
    return [{"shell": f"echo code-in-{name} > {name}"}, {"reply": reply}]


def lineup(*agents):
    return [word for agent in agents for word in ("-a", agent)]


def winner(run):
    return next(each for each in run["candidates"] if each["id"] == run["winner"])


def test_a_pipeline_through_all_six(start_rig):
    rig = start_rig(*({"key": key(agent), "steps": writes(agent, f"reply-of-{agent}")} for agent in AGENTS))
    run = rig.json("run", "-s", "pipeline", *lineup(*AGENTS), "Build it")
    assert winner(run)["files"] == sorted(AGENTS)
    for before, agent in pairwise(AGENTS):
        assert f"reply-of-{before}" in rig.sent(agent) and f"+code-in-{before}" in rig.sent(agent)


def test_a_council_resumes_each_members_conversation(start_rig):
    members = ("claude", "codex", "kimi-code")
    rig = start_rig(
        {"match": "Now synthesize", "steps": writes("final", "Final.")},
        *(
            {"match": "Critique these", "key": key(agent), "steps": [{"reply": f"critique-of-{agent}"}]}
            for agent in members
        ),
        *({"key": key(agent), "steps": writes(agent, "Proposed.")} for agent in members),
    )
    run = rig.json("run", "-s", "council", *lineup(*members), "Design it")
    assert (len(run["calls"]), winner(run)["files"]) == (9, ["claude", "final"])
    assert len({call["session"] for call in run["calls"]}) == 3
    assert "critique-of-codex" in rig.sent("kimi-code") and "+code-in-kimi-code" in rig.sent("claude")


def test_decompose_with_a_read_only_planner(start_rig):
    plan = ["make-one", {"task": "make-two", "needs": [1]}]
    rig = start_rig(
        {"match": "Plan it", "steps": [{"write": "sneaked", "content": "x\n"}, {"reply": plan}]},
        {"match": "You are integrating", "steps": writes("glue", "Integrated.")},
        {"match": "make-two", "steps": [{"shell": "cp one two"}]},
        {"match": "make-one", "steps": writes("one", "Made one.")},
    )
    run = rig.json("run", "-s", "decompose", *lineup("claude", "codex"), "Build it")
    assert winner(run)["files"] == ["glue", "one", "two"]


def test_route_repairs_in_the_same_conversation(start_rig):
    rig = start_rig(
        {"match": "fails the project's checks", "steps": writes("needed", "Repaired.")},
        {"key": key("codex"), "steps": writes("first", "Tried.")},
    )
    rig.commit({"syncmill.toml": '[gate]\ncommands = ["ls needed"]\n'})
    run = rig.json("run", *lineup("claude", "codex"), "Build it")
    assert [(each["files"], each["repairs"]) for each in run["candidates"]] == [([], 0), (["first", "needed"], 1)]
    assert run["calls"][1]["session"] == run["calls"][2]["session"] and "cannot access" in rig.sent("codex")


def test_compete_with_a_judge_that_runs_a_finalist(start_rig):
    trial = {"shell": "git apply .finalists/B.patch && echo applied-$((6 * 7))"}
    rig = start_rig(
        {"match": "You are the judge", "steps": [trial, {"reply": {"winner": "B", "reasons": "It ran."}}]},
        *({"key": key(agent), "steps": writes(name, "Done.")} for agent, name in (("codex", "one"), ("claude", "two"))),
    )
    run = rig.json("run", "-s", "compete", "--selection", "judge", *lineup("codex", "claude"), "Build it")
    assert (run["winner"], run["judgement"]["reasons"]) == (run["judgement"]["labels"]["B"], "It ran.")
    assert "applied-42" in rig.sent("codex")
