"""A review through the real CLIs."""

import sys

from agents.rig import AGENTS, key

GATE = f"{sys.executable} -m unittest"


def a_test(expression):
    header = "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n"
    return f"{header}    def test_it(self):\n        assert {expression}\n"


def reviews(agent, expression, summary):
    test = f"test_{agent.replace('-', '_')}.py"
    reply = [{"file": "calc.py", "line": 2, "summary": summary, "test": test}]
    return [{"write": test, "content": a_test(expression)}, {"reply": reply}]


def test_all_six_review_and_a_garbled_one_is_asked_again_in_its_conversation(start_rig):
    finders = [agent for agent in AGENTS if agent != "codex"]
    write, reply = reviews("codex", "calc.half(-4) == -2", "The sign is lost")
    rig = start_rig(
        {"match": "could not be read", "steps": [reply]},
        {"key": key("codex"), "steps": [write, {"reply": "I have some doubts."}]},
        *({"key": key(agent), "steps": reviews(agent, "calc.half(3) == 1.5", "It rounds down")} for agent in finders),
    )
    rig.commit({"calc.py": "def half(n):\n    return n / 2\n", "test_calc.py": a_test("calc.half(4) == 2")})
    (rig.repo / "calc.py").write_text("def half(n):\n    return n // 2\n")

    review = rig.json("review", "--gate", GATE, exit_code=1)

    confirmed, refuted = review["findings"]
    assert (confirmed["origin"], {confirmed["agent"], *confirmed["also_by"]}) == ("regression", set(finders))
    assert (refuted["agent"], refuted["standing"]) == ("codex", "refuted")
    first, second = (call["session"] for call in review["calls"] if call["agent"] == "codex")
    assert first == second and review["review"]["complete"]
    assert all("+    return n // 2" in rig.sent(agent) for agent in AGENTS)
    assert rig.git("status", "--porcelain").split() == ["M", "calc.py"]
