"""Each real CLI offers the synced skills and subagents to the scripted model, and expands a synced command."""

import json

import pytest

from agents.rig import AGENTS

ASK = {
    "claude": ("claude", "-p"),
    "codex": ("codex", "exec"),
    "kimi-code": ("kimi", "-p"),
    "gemini": ("gemini", "--skip-trust", "-p"),
    "opencode": ("opencode", "run"),
    "qwen": ("qwen", "-p"),
}
COMMAND = {
    "gemini": ("/greet Dana",),
    "qwen": ("/greet Dana",),
    "opencode": ("--command", "greet", "Dana"),
}
FILES = {
    "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies a heron's nest.\n---\n\nSweep.\n",
    "skills/saved/SKILL.md": "\ufeff---\r\nname: saved\r\ndescription: Was saved by an otter.\r\n---\r\n\r\nSwim.\r\n",
    "commands/greet.md": "---\ndescription: Greet: someone\n---\n\nWave at $ARGUMENTS twice.\n",
    "agents/critic.md": "---\nname: critic\ndescription: Finds a badger's faults.\nmodel: haiku\n---\n\nBe frank about each fault.\n",
    "agents/reader.md": "---\nname: reader\ndescription: Reads to a stoat.\ntools: Read, Grep, Glob, LS, Bash, Write, Edit, WebFetch, WebSearch\n---\n\nRead it all aloud.\n",
}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_synced_skill_is_offered_once(start_rig, tools, agent):
    rig = start_rig()
    for name, text in FILES.items():
        (path := rig.home / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for verb in ("sync", "install"):
        done = rig.run("env", f"KF_RULE_CACHE_DIR={tools}/scanner", tools / "python", "-m", "syncmill", "sync", "skills", verb)  # fmt: skip
        assert done.exit_code == 0, done
    done = rig.run(*ASK[agent], *COMMAND.get(agent, ["Hello"]))
    assert done.exit_code == 0, done
    # The turn itself, and not a side request for a title or for memories.
    sent = max((json.dumps(request["body"]) for request in rig.requests(agent)), key=len)
    # Codex gives the model each skill's name and path, without its description.
    by_path = ("/tidy/SKILL.md", "/saved/SKILL.md", "/coordinate-agents/SKILL.md")
    signs = by_path if agent == "codex" else ("a heron", "an otter", "Hand a coding task to other agents")
    assert [sent.count(sign) for sign in signs] == [1, 1, 1]
    assert ("Wave at Dana twice." in sent) == (agent in COMMAND)
    assert ("a badger" in sent) == (agent != "kimi-code")
    assert ("a stoat" in sent) == (agent in ("claude", "gemini", "qwen"))
