"""Where each tool finds skills, commands and subagents. A path without `~` is relative to its directory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["skill", "command", "subagent"]


@dataclass(frozen=True)
class Commands:
    folders: tuple[str, ...]
    suffix: Literal[".md", ".toml"]
    uses_braces: bool
    """For `{{args}}`, `!{command}` and `@{file}`. Otherwise it takes Claude's `$ARGUMENTS` and !`command`."""
    keeps: tuple[str, ...] = ()
    """Claude's switches that it also has."""


@dataclass(frozen=True)
class Subagents:
    folders: tuple[str, ...]
    suffix: Literal[".md", ".toml"]
    built_in: tuple[str, ...]
    """A file with one of these names would replace the tool's own agent."""
    tool_names: Mapping[str, str] = field(default_factory=dict)
    """For Claude's. Without them, an agent cannot be held to a list of tools."""
    fixed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    skills: tuple[str, ...]
    """Every folder that it reads, the best to write to first."""
    merges: bool = False
    """It lists a name once, however many of its folders have it."""
    commands: Commands | None = None
    subagents: Subagents | None = None


_SHARED, _CLAUDE, _XDG_SHARED = "~/.agents/skills", "~/.claude/skills", "~/.config/agents/skills"
_GEMINI_NAMES = {
    "Read": "read_file", "Grep": "grep_search", "Glob": "glob", "LS": "list_directory", "Bash": "run_shell_command",
    "Write": "write_file", "Edit": "replace", "WebFetch": "web_fetch", "WebSearch": "google_web_search",
}  # fmt: skip

TOOLS = {
    "claude": Tool(("skills",)),
    "codex": Tool((_SHARED, "skills"), subagents=Subagents(("agents",), ".toml", ("default", "worker", "explorer"))),
    "gemini": Tool(
        ("../.agents/skills", "skills"),  # GEMINI_CLI_HOME moves the shared folder too
        commands=Commands(("commands",), ".toml", uses_braces=True),
        subagents=Subagents(("agents",), ".md", ("codebase_investigator", "cli_help", "generalist"), _GEMINI_NAMES),
    ),
    "qwen": Tool(
        (_SHARED, "skills"),
        commands=Commands(("commands",), ".md", uses_braces=True, keeps=("disable-model-invocation",)),
        subagents=Subagents(
            ("agents",), ".md",
            ("general-purpose", "explore", "statusline-setup", "review-agent", "claude-code", "codex"),
            _GEMINI_NAMES | {"Edit": "edit", "WebSearch": "web_search"},
        ),
    ),
    "kimi-code": Tool((_SHARED, "skills")),
    "opencode": Tool(
        (_SHARED, "skills", _CLAUDE), merges=True,
        commands=Commands(("commands", "command"), ".md", uses_braces=False),
        subagents=Subagents(
            ("agents", "agent"), ".md", ("build", "plan", "general", "explore", "compaction", "title", "summary"),
            fixed={"mode": "subagent"},
        ),
    ),
    "cursor": Tool((_SHARED, "skills", _CLAUDE), merges=True),
    "windsurf": Tool((_SHARED, "windsurf/skills")),
    "continue": Tool(("skills",)),
    "amp": Tool((_SHARED, _XDG_SHARED, _CLAUDE), merges=True),
    "goose": Tool((_SHARED,)),
    "copilot": Tool((_SHARED, "skills")),
    "zed": Tool((_SHARED,)),
    "junie": Tool(("skills",)),
    "kiro": Tool(("skills",)),
    "crush": Tool((_SHARED, "skills", _XDG_SHARED, _CLAUDE), merges=True),
    "roo": Tool((_SHARED, "skills")),
    "cline": Tool((_SHARED, "~/.cline/skills")),
}  # fmt: skip
