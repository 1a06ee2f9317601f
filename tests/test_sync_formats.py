"""Commands and subagents from each tool's format to each other's."""

import pytest

from syncmill.sync.skills import formats
from syncmill.sync.skills.formats import Untranslatable, tool_lists

TOOLS = ("claude", "codex", "gemini", "qwen", "opencode", "copilot", "cursor")


def markdown(front, body="Look."):
    return f"\ufeff---\nname: Look Out\ndescription: Looks\n{front}\n---\n{body}\n".replace("\n", "\r\n")


def codex(lines):
    return f'name = "look"\ndescription = "Looks"\ndeveloper_instructions = "Look."\n{lines}\n'


def translated(source, kind, text, tool):
    [written] = formats.write(tool, formats.read(source, kind, "look", text)).files.values()
    return written


@pytest.mark.parametrize(
    ("source", "text", "forbidden"),
    [
        ("claude", markdown("tools: Read, Grep, Bash(git log:*)"), "Bash Edit Write Glob"),
        ("claude", markdown("disallowedTools: Write, Edit, Bash(rm:*)"), "Bash Edit Write"),
        ("codex", codex('sandbox_mode = "read-only"'), "Bash Edit Write"),
        ("gemini", markdown("tools:\n  - read_file\n  - mcp_db_*"), "Bash Edit Write Grep"),
        ("qwen", markdown("disallowedTools: [write_file, edit]"), "Edit Write"),
        ("opencode", markdown("tools:\n  write: false\npermission:\n  bash:\n    '*': allow\n    rm *: deny"), "Bash Edit Write"),
        ("opencode", markdown("permission:\n  '*': deny\n  read: allow\n  bash: {git *: allow}"), "Bash Edit Grep"),
        ("copilot", markdown("tools: ['read', 'search', 'github/*']"), "Bash Edit Write"),
        ("cursor", markdown("readonly: true"), "Bash Edit Write"),
    ],
)  # fmt: skip
def test_no_tool_gives_a_subagent_more_than_it_had(source, text, forbidden):
    for tool in TOOLS:
        if tool in ("codex", "cursor"):
            with pytest.raises(Untranslatable, match="could not be held"):
                translated(source, "subagent", text, tool)
            continue
        copy = formats.read(tool, "subagent", "look", translated(source, "subagent", text, tool))
        allowed = tool_lists.allowed(copy.definition)
        assert (copy.name, copy.definition.body) == ("look", "Look.\n")
        assert "Read" in allowed and set(allowed).isdisjoint(forbidden.split())


def test_what_does_not_carry_over_is_named():
    subagent = formats.read("claude", "subagent", "look", markdown("model: haiku\ntools: Read, mcp__db__query"))
    assert formats.write("copilot", subagent).left_out == ("model", "mcp__db__query")


def test_a_command_that_only_the_user_could_start_stays_so():
    command = formats.read("gemini", "command", "git/fix", 'prompt = "Fix {{args}} by @{a.md}:!{git status}"')
    claudes = formats.write("claude", command).files["git/fix.md"]
    assert claudes.endswith("disable-model-invocation: true\n---\n\nFix $ARGUMENTS by @a.md: !`git status`\n")
    assert "allow_implicit_invocation: false" in formats.write("codex", command).files["git-fix/agents/openai.yaml"]
    assert "run `git status` first" in formats.write("cursor", command).files["git-fix.md"]


@pytest.mark.parametrize(
    ("source", "kind", "text", "why"),
    [
        ("gemini", "command", 'prompt = "!{grep {{args}}}"', "would not quote"),
        ("gemini", "command", "prompt = ", "not TOML"),
        ("cursor", "command", "Never type !`rm -r .`", "would run"),
        ("opencode", "command", markdown("agent: plan"), "`agent`"),
        ("opencode", "command", "Compare $1", "`\\$1`"),
        ("codex", "command", "Open $FILE", "FILE"),
        ("codex", "subagent", codex("[mcp_servers.db]\nenabled = false"), "`mcp_servers`"),
        ("opencode", "subagent", markdown("mode: primary"), "primary"),
        ("opencode", "subagent", markdown("color: a: b\npermission:\n  edit: deny"), "not YAML"),
        ("copilot", "subagent", markdown("infer: false"), "only you"),
        ("copilot", "subagent", markdown("tools: []"), "could not be held"),
    ],
)
def test_what_would_change_its_meaning_is_refused(source, kind, text, why):
    with pytest.raises(Untranslatable, match=why):
        translated(source, kind, text, "claude")
