"""How each tool writes a command and a subagent. Where the files lie is part of its target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class CommandSyntax:
    """How a tool writes a slash command."""

    suffix: str = ".md"
    placeholders: Literal["dollars", "braces", "none"]
    """`$ARGUMENTS` and !`command`; or `{{args}}`, `!{command}` and `@{file}`; or nothing is filled in."""
    is_open_to_model: bool = False
    """The model can start one, unless it says `disable-model-invocation`."""
    has_front_matter: bool = True
    has_hint: bool = False
    """It shows an `argument-hint`."""
    has_folders: bool = True


@dataclass(frozen=True, kw_only=True)
class SubagentSyntax:
    """How a tool writes a subagent."""

    suffix: str = ".md"
    built_in: tuple[str, ...]
    """A file with one of these names would replace the tool's own agent."""
    tool_names: Mapping[str, str] = field(default_factory=dict)
    """Its name for each of Claude's tools, if it takes a list of them."""
    turns: str | None = None
    """The key that limits the number of turns."""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Fields that every subagent must have."""


COMMANDS = {
    "claude": CommandSyntax(placeholders="dollars", is_open_to_model=True, has_hint=True),
    # Its custom prompts, which are only read. It has dropped them for skills.
    "codex": CommandSyntax(placeholders="dollars"),
    "gemini": CommandSyntax(suffix=".toml", placeholders="braces"),
    "qwen": CommandSyntax(placeholders="braces", is_open_to_model=True),
    "opencode": CommandSyntax(placeholders="dollars"),
    # The prompt files of its editors. Its CLI takes a command as a skill.
    "copilot": CommandSyntax(suffix=".prompt.md", placeholders="none", has_hint=True, has_folders=False),
    "cursor": CommandSyntax(placeholders="none", has_front_matter=False, has_folders=False),
}

_GEMINI_TOOLS = {
    "Read": "read_file",
    "Grep": "grep_search",
    "Glob": "glob",
    "LS": "list_directory",
    "Bash": "run_shell_command",
    "Write": "write_file",
    "Edit": "replace",
    "WebFetch": "web_fetch",
    "WebSearch": "google_web_search",
}

SUBAGENTS = {
    "claude": SubagentSyntax(
        built_in=("general-purpose", "explore", "plan", "statusline-setup", "claude-code-guide"),
        turns="maxTurns",
    ),
    "codex": SubagentSyntax(suffix=".toml", built_in=("default", "worker", "explorer")),
    "gemini": SubagentSyntax(
        built_in=("codebase_investigator", "cli_help", "generalist"),
        tool_names=_GEMINI_TOOLS,
        turns="max_turns",
    ),
    "qwen": SubagentSyntax(
        built_in=("general-purpose", "explore", "statusline-setup", "review-agent", "claude-code", "codex"),
        tool_names=_GEMINI_TOOLS | {"Edit": "edit", "WebSearch": "web_search"},
        turns="maxTurns",
    ),
    "opencode": SubagentSyntax(
        built_in=("build", "plan", "general", "explore", "compaction", "title", "summary"),
        turns="steps",
        fixed={"mode": "subagent"},
    ),
    "copilot": SubagentSyntax(
        suffix=".agent.md",
        built_in=("explore", "task", "general-purpose", "code-review", "research", "security-review"),
    ),
    "cursor": SubagentSyntax(built_in=("explore", "bash", "browser")),
}
