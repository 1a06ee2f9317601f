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
    "skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Ships a walrus.\ndisable-model-invocation: true\n---\n\nShip with care.\n",
    "skills/python/SKILL.md": "---\nname: python\ndescription: Feeds a python.\npaths: ['**/*.py']\n---\n\nFeed.\n",
    "skills/hushed/SKILL.md": "---\nname: hushed\ndescription: Hushes a vole.\n---\n\nHush.\n",
    "skills/off/SKILL.md": "---\nname: off\ndescription: Wakes a dormouse.\n---\n\nWake.\n",
    "skills/lore/SKILL.md": "---\nname: lore\ndescription: Knows a newt.\nuser-invocable: false\n---\n\nNewts are small.\n",
    "commands/greet.md": "---\ndescription: Greet: someone\n---\n\nWave at $ARGUMENTS twice.\n",
    "agents/critic.md": "---\nname: critic\ndescription: Finds a badger's faults.\nmodel: haiku\n---\n\nBe frank about each fault.\n",
    "agents/reader.md": "---\nname: reader\ndescription: Reads to a stoat.\ntools: Read, Grep, Glob, LS, Bash, Write, Edit, WebFetch, WebSearch\n---\n\nRead it all aloud.\n",
}


def synced(rig, tools):
    for name, text in FILES.items():
        (path := rig.home / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    settings = rig.home / ".claude/settings.json"
    before = json.loads(settings.read_text()) if settings.exists() else {}
    settings.write_text(json.dumps(before | {"skillOverrides": {"hushed": "user-invocable-only", "off": "off"}}))
    for verb in ("sync", "install"):
        done = rig.run("env", f"KF_RULE_CACHE_DIR={tools}/scanner", tools / "python", "-m", "syncmill", "sync", "skills", verb)  # fmt: skip
        assert done.exit_code == 0, done
    return rig


@pytest.mark.parametrize("agent", AGENTS)
def test_a_synced_skill_is_offered_once(start_rig, tools, agent):
    rig = synced(start_rig(), tools)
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
    assert ("a stoat" in sent) == (agent != "kimi-code")
    hidden = {"deploy": "a walrus", "python": "a python", "hushed": "a vole", "off": "a dormouse"}
    offered = [name for name, sign in hidden.items() if sign in sent or f"/{name}/SKILL.md" in sent]
    assert offered == []
    assert ("a newt" in sent or "/lore/SKILL.md" in sent) == (agent in ("claude", "qwen", "opencode"))


@pytest.mark.parametrize(("agent", "prompt"), [("codex", "$deploy"), ("qwen", "/deploy")])
def test_the_user_can_still_start_a_skill_that_the_model_cannot(start_rig, tools, agent, prompt):
    rig = synced(start_rig(), tools)
    rig.run(*ASK[agent], prompt)
    assert any("Ship with care." in json.dumps(request["body"]) for request in rig.requests(agent))


def test_qwen_does_not_let_the_user_start_a_skill_that_is_the_models(start_rig, tools):
    rig = synced(start_rig(), tools)
    rig.run(*ASK["qwen"], "/lore")
    assert not any("Newts are small." in json.dumps(request["body"]) for request in rig.requests("qwen"))


@pytest.mark.parametrize(("permission", "is_offered"), [("allow", True), ({"skill": "deny"}, False)])
def test_hiding_a_skill_from_opencode_leaves_the_users_permissions(start_rig, tools, permission, is_offered):
    rig = synced(start_rig(), tools)
    settings = rig.home / ".config/opencode/opencode.json"
    before = json.loads(settings.read_text()) if settings.exists() else {}
    settings.write_text(json.dumps(before | {"permission": permission}))
    rig.run(*ASK["opencode"], "Hello")
    sent = json.dumps(rig.requests("opencode"))
    assert "Hello" in sent and ("a heron" in sent, "a walrus" in sent) == (is_offered, False)


def test_opencode_holds_a_subagent_to_its_tools(start_rig, tools):
    call = {"tool": "task", "input": {"subagent_type": "look-only", "prompt": "Look", "description": "Look"}}
    rig = start_rig({"match": "Delegate", "steps": [call]})
    (rig.home / ".claude/agents").mkdir(parents=True)
    definition = "---\nname: Look Only\ndescription: Looks.\ntools: Read, Grep\n---\n\nTouch nothing.\n"
    (rig.home / ".claude/agents/look-only.md").write_text(definition)
    synced(rig, tools).run(*ASK["opencode"], "Delegate")
    [body] = [
        request["body"] for request in rig.requests("opencode") if "Touch nothing." in json.dumps(request["body"])
    ]
    assert sorted(tool["function"]["name"] for tool in body["tools"]) == ["grep", "read"]


def test_what_other_tools_made_reaches_copilot_claude_and_codex(start_rig, tools):
    call = {"agent_type": "look-out", "name": "look", "prompt": "Look", "description": "Look", "mode": "sync"}
    rig = start_rig({"match": "Delegate", "steps": [{"tool": "task", "input": call}]}, more=True)
    made = {
        ".codex/skills/tidy/SKILL.md": FILES["skills/tidy/SKILL.md"],
        ".gemini/commands/greet.toml": 'description = "Greets a gull."\nprompt = "Wave at {{args}} twice."\n',
        ".qwen/agents/look-out.md": "---\nname: Look Out\ndescription: Spots a stoat.\ntools: [read_file, grep_search]\n---\nTouch nothing.\n",
    }
    for name, text in made.items():
        (rig.home / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.home / name).write_text(text)
    rig.run(*ASK["codex"], "Hello")  # it unpacks its own skills
    done = rig.run("env", f"KF_RULE_CACHE_DIR={tools}/scanner", tools / "python", "-m", "syncmill", "sync", "skills", "sync")  # fmt: skip
    assert done.exit_code == 0 and "imagegen" not in done.stdout, done

    rig.run("copilot", "--allow-all-tools", "-p", "Delegate")
    rig.run(*ASK["claude"], "/greet Dana")
    for agent in ("copilot", "claude"):
        sent = max((json.dumps(request["body"]) for request in rig.requests(agent)), key=len)
        assert [sent.count(sign) for sign in ("a heron", "a stoat", "a gull")] == [1, 1, 0]
    assert "Wave at Dana twice." in sent
    [body] = [request["body"] for request in rig.requests("copilot") if "Touch nothing." in json.dumps(request["body"])]
    assert sorted(tool["function"]["name"] for tool in body["tools"]) == ["grep", "view"]
    rig.run(*ASK["codex"], "$greet Dana")
    assert "Wave at <arguments> twice." in rig.sent("codex")
