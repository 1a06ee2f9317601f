"""Where each tool looks in a project. The order of `TOOLS` decides whose original is copied when several agree."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from syncmill.sync.targets import ALIASES
from syncmill.system.problem import Problem, nearest

Kind = Literal["rule", "server", "skill", "command", "subagent"]


class Place(NamedTuple):
    """A folder, or for servers a file, in one tool's format. Other tools may read it too."""

    path: str
    owner: str = ""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """The places that a tool reads. Of each kind, the first is the one that is written."""

    name: str
    rules: tuple[Place, ...] = ()
    servers: tuple[Place, ...] = ()
    skills: tuple[Place, ...] = ()
    commands: tuple[Place, ...] = ()
    """A skills folder here means that the tool takes a command as a skill."""
    subagents: tuple[Place, ...] = ()
    only_with: str = ""
    """Unless the tool is named, it is written for only if the repository has something in this folder."""

    def places(self, kind: Kind) -> tuple[Place, ...]:
        by_kind = {
            "rule": self.rules,
            "server": self.servers,
            "skill": self.skills,
            "command": self.commands,
            "subagent": self.subagents,
        }
        return by_kind[kind]


CLAUDE_RULES = Place(".claude/rules", "claude")
CLAUDE_SERVERS = Place(".mcp.json", "claude")
COPILOT_SERVERS = Place(".github/mcp.json", "copilot")
_CLAUDE_SKILLS = Place(".claude/skills", "claude")
_CLAUDE_COMMANDS = Place(".claude/commands", "claude")
_CLAUDE_SUBAGENTS = Place(".claude/agents", "claude")
_SHARED_SKILLS = Place(".agents/skills")
_CODEX_SKILLS = Place(".codex/skills", "codex")
_CODEX_SUBAGENTS = Place(".codex/agents", "codex")
_KIMI_SKILLS = Place(".kimi-code/skills", "kimi-code")


def _own(owner: str, *paths: str) -> tuple[Place, ...]:
    return tuple(Place(path, owner) for path in paths)


TOOLS = (
    Tool(
        name="claude",
        rules=(CLAUDE_RULES,),
        servers=(CLAUDE_SERVERS,),
        skills=(_CLAUDE_SKILLS,),
        commands=(_CLAUDE_COMMANDS,),
        subagents=(_CLAUDE_SUBAGENTS,),
    ),
    Tool(
        name="codex",
        servers=_own("codex", ".codex/config.toml"),
        skills=(_SHARED_SKILLS, _CODEX_SKILLS),
        commands=(_CODEX_SKILLS,),
        subagents=(_CODEX_SUBAGENTS,),
    ),
    Tool(
        name="gemini",
        servers=_own("gemini", ".gemini/settings.json"),
        skills=(_SHARED_SKILLS, *_own("gemini", ".gemini/skills")),
        commands=_own("gemini", ".gemini/commands"),
        subagents=_own("gemini", ".gemini/agents"),
    ),
    Tool(
        name="qwen",
        rules=_own("qwen", ".qwen/rules"),
        servers=_own("qwen", ".qwen/settings.json"),
        skills=(_SHARED_SKILLS, *_own("qwen", ".qwen/skills")),
        commands=_own("qwen", ".qwen/commands"),
        subagents=_own("qwen", ".qwen/agents"),
    ),
    Tool(
        name="kimi-code",
        servers=_own("kimi-code", ".kimi-code/mcp.json"),
        skills=(_SHARED_SKILLS, _KIMI_SKILLS),
        commands=(_KIMI_SKILLS,),
        subagents=_own("kimi-code", ".kimi-code/agents"),
    ),
    Tool(
        name="opencode",
        servers=_own(
            "opencode", "opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"
        ),
        skills=(_SHARED_SKILLS, _CLAUDE_SKILLS, *_own("opencode", ".opencode/skills", ".opencode/skill")),
        commands=_own("opencode", ".opencode/commands", ".opencode/command"),
        subagents=_own("opencode", ".opencode/agents", ".opencode/agent"),
    ),
    Tool(
        name="copilot",
        rules=(*_own("copilot", ".github/instructions"), CLAUDE_RULES),
        servers=(CLAUDE_SERVERS, COPILOT_SERVERS),
        skills=(_SHARED_SKILLS, _CLAUDE_SKILLS, *_own("copilot", ".github/skills")),
        commands=(_CLAUDE_COMMANDS,),
        subagents=(*_own("copilot", ".github/agents"), _CLAUDE_SUBAGENTS),
    ),
    # Copilot in the editor. The rest of its files are those of the CLI.
    Tool(name="vscode", servers=_own("vscode", ".vscode/mcp.json"), commands=_own("vscode", ".github/prompts")),
    Tool(
        name="cursor",
        rules=_own("cursor", ".cursor/rules"),
        servers=_own("cursor", ".cursor/mcp.json"),
        skills=(_SHARED_SKILLS, _CLAUDE_SKILLS, _CODEX_SKILLS, *_own("cursor", ".cursor/skills")),
        commands=(*_own("cursor", ".cursor/commands"), _CODEX_SKILLS),
        subagents=(*_own("cursor", ".cursor/agents"), _CLAUDE_SUBAGENTS, _CODEX_SUBAGENTS),
    ),
    Tool(
        name="pi",
        only_with=".pi",
        servers=_own("pi", ".pi/mcp.json"),
        skills=(_SHARED_SKILLS, *_own("pi", ".pi/skills")),
    ),
    Tool(
        name="droid",
        only_with=".factory",
        servers=_own("droid", ".factory/mcp.json"),
        skills=(_SHARED_SKILLS, *_own("droid", ".factory/skills")),
        subagents=_own("droid", ".factory/droids"),
    ),
    Tool(
        name="vibe",
        only_with=".vibe",
        servers=_own("vibe", ".vibe/config.toml"),
        skills=(_SHARED_SKILLS, *_own("vibe", ".vibe/skills")),
    ),
    Tool(
        name="kiro",
        only_with=".kiro",
        rules=_own("kiro", ".kiro/steering"),
        servers=_own("kiro", ".kiro/settings/mcp.json"),
        skills=_own("kiro", ".kiro/skills"),
    ),
)


def places_of(kind: Kind, tools: Iterable[Tool] = TOOLS) -> list[Place]:
    """List each place that any of these tools reads, once."""
    return list(dict.fromkeys(place for tool in tools for place in tool.places(kind)))


def full_names(names: Collection[str]) -> tuple[str, ...]:
    """Spell tools' names in full, in the table's order. Raises Problem for an unknown one."""
    known = [tool.name for tool in TOOLS]
    wanted = {ALIASES.get(name, name) for name in names}
    for name in sorted(wanted.difference(known)):
        raise Problem(
            f"a project's set-up is not written for {name!r}",
            f"Did you mean `{nearest(name, known)}`? The tools are {', '.join(known)}.",
        )
    return tuple(name for name in known if name in wanted)
