"""Commands and subagents, from one tool's format to another's. Nothing here touches a file.

    portable = read("gemini", "command", "git/fix", text)
    written = write("claude", portable)    # written.files == {"git/fix.md": ...}

Both raise Untranslatable where the meaning would change or a restriction would be lost.
"""

from syncmill.sync.skills.definition import Untranslatable
from syncmill.sync.skills.formats import read_commands, read_subagents, write_commands, write_subagents
from syncmill.sync.skills.formats.portable import DefinitionKind, Portable, Written
from syncmill.sync.skills.formats.syntax import COMMANDS, SUBAGENTS

__all__ = [
    "DefinitionKind",
    "Portable",
    "Untranslatable",
    "Written",
    "name_of",
    "read",
    "suffix",
    "write",
    "write_as_skill",
]

write_as_skill = write_commands.as_skill


def suffix(tool: str, kind: DefinitionKind) -> str | None:
    """Return how the name of such a file ends in a tool, or None if the tool has no such files."""
    syntax = COMMANDS.get(tool) if kind == "command" else SUBAGENTS.get(tool)
    return syntax.suffix if syntax else None


def name_of(path: str) -> str:
    """Strip the suffix, in any tool's format, from a file's path."""
    for ending in (".agent.md", ".prompt.md", ".md", ".toml"):
        if path.endswith(ending):
            return path.removesuffix(ending)
    return path


def read(tool: str, kind: DefinitionKind, name: str, text: str) -> Portable:
    """Read a tool's file. `name` is its path below the tool's folder, without the suffix."""
    if suffix(tool, kind) is None:
        raise Untranslatable(f"{tool} has no {kind}s")
    return read_commands.read(tool, name, text) if kind == "command" else read_subagents.read(tool, name, text)


def write(tool: str, portable: Portable) -> Written:
    """Write a definition for a tool. Codex takes a command as a skill, so those files go in its skills folder."""
    if suffix(tool, portable.kind) is None:
        raise Untranslatable(f"{tool} has no {portable.kind}s")
    if portable.kind == "subagent":
        return write_subagents.write(tool, portable)
    return write_as_skill(tool, portable) if tool == "codex" else write_commands.write(tool, portable)
