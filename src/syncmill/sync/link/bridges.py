"""Leading each tool that would miss it to AGENTS.md."""

import os
from contextlib import suppress
from pathlib import Path

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor
from syncmill.sync.link.content import IMPORT_LINE
from syncmill.sync.link.folder import AGENTS, Folder
from syncmill.sync.link.statements import statements, unsaid
from syncmill.sync.markdown import mentions, normalised
from syncmill.sync.takeover.text import joined

# What is written to a link ends up in AGENTS.md, so the personal file is never one.
_CLAUDE_BRIDGES = ("CLAUDE.md", ".claude/CLAUDE.md")
_CLAUDE_FILES = (*_CLAUDE_BRIDGES, "CLAUDE.local.md")
_GEMINI_SETTINGS = ".gemini/settings.json"
_ZED_PREFERS = (
    ".rules",
    ".cursorrules",
    ".windsurfrules",
    ".clinerules",
    ".github/copilot-instructions.md",
    "AGENT.md",
)
_CODEX_MAX_BYTES = 32768


def plan_bridges(folder: Folder, agents: str, targets: set[str]) -> None:
    for target, bridge in (("claude", _claude), ("gemini", _gemini), ("zed", _zed), ("codex", _codex)):
        if target in targets:
            bridge(folder, agents)


def _has_text(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _imports(text: str) -> set[str]:
    return {os.path.normpath(word) for word in mentions(normalised(text))}


def _give_way(folder: Folder, name: str, agents: str, why: str) -> bool:
    """Put a link in place of a file that says nothing more than AGENTS.md."""
    with suppress(Unreadable):
        text = None if folder.is_link(name) else folder.text(name)
        if text is None or name in _imports(agents) or folder.is_private(name) != folder.is_private(AGENTS):
            return False
        rest = IMPORT_LINE.sub("", text)
        if not unsaid(rest, statements(agents)) and _imports(rest) <= _imports(agents):
            folder.link(name, text, why)
            return True
    return False


def _claude(folder: Folder, agents: str) -> None:
    """Any file of Claude's own turns AGENTS.md off, and from a subdirectory it follows no import that leads up."""
    above = (directory / name for directory in folder.root.parents for name in _CLAUDE_FILES)
    global_file = Path(os.path.realpath(folder.disk.home), ".claude/CLAUDE.md")
    is_turned_off = (
        any(_has_text(folder.root / name) for name in _CLAUDE_FILES)
        or any(_has_text(path) for path in above if path != global_file)
        or folder.below("CLAUDE.md")
    )
    if not is_turned_off or any(map(folder.is_agents, _CLAUDE_FILES)):
        return
    why = f"a CLAUDE.md keeps claude from reading {AGENTS}"
    if any(_give_way(folder, name, agents, why) for name in _CLAUDE_BRIDGES):
        return
    if name := min(filter(folder.is_free, _CLAUDE_BRIDGES), key=folder.is_private, default=None):
        folder.link(name, None, why)
    else:
        folder.problems.append(f"claude will not read {AGENTS} until you remove {' or '.join(_CLAUDE_BRIDGES)}")


def _context_names(text: str | None) -> list[str]:
    with suppress(Unreadable, LookupError, TypeError):
        names = jsonc_editor.parse((text or "").removeprefix("\ufeff"))["context"]["fileName"]
        return [name for name in ([names] if isinstance(names, str) else names) if isinstance(name, str)]
    return []


def _gemini(folder: Folder, agents: str) -> None:
    """A project's `context.fileName` would not do: it counts only when Gemini is started in that very directory."""
    name, why = "GEMINI.md", f"gemini does not read {AGENTS}"
    if folder.is_agents(name) or _give_way(folder, name, agents, why):
        return
    if folder.is_free(name):
        folder.link(name, None, why)
        return
    try:
        text = folder.text(name) or ""
    except Unreadable as fault:
        folder.problems.append(f"gemini will not read {AGENTS}: {name} is left alone: {fault}")
        return
    if name in _imports(agents):
        folder.problems.append(f"gemini will not read {AGENTS}: it imports {name}, which cannot import it in turn")
    elif AGENTS not in _imports(text):
        folder.write(name, text, joined(text, f"@{AGENTS}{line_end_of(text)}"), f"imports {AGENTS}")
        _load_once(folder)


def _load_once(folder: Folder) -> None:
    """agent-sync named AGENTS.md in the settings, which with the import would load it twice."""
    with suppress(Unreadable):
        text = folder.text(_GEMINI_SETTINGS)
        if text and {AGENTS, "GEMINI.md"} <= set(names := _context_names(text)):
            bom, rest = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
            new = jsonc_editor.put(rest, ("context", "fileName"), [name for name in names if name != AGENTS])
            folder.write(_GEMINI_SETTINGS, text, bom + new, f"or gemini would load {AGENTS} twice")


def _zed(folder: Folder, agents: str) -> None:
    """It reads only the first of its files that it finds."""
    first = next((name for name in _ZED_PREFERS if (folder.root / name).is_file()), None)
    if first is None or folder.is_agents(first):
        return
    with suppress(Unreadable):
        if folder.is_free(".rules") and not unsaid(folder.text(first) or "", statements(agents)):
            folder.link(".rules", None, f"zed would read {first} instead")
            return
    folder.notices.append(f"zed reads {first} in place of {AGENTS}; `--import` copies its rules, and then it can go")


def _codex(folder: Folder, agents: str) -> None:
    if _has_text(folder.root / "AGENTS.override.md"):
        folder.notices.append(f"codex reads AGENTS.override.md in place of {AGENTS}")
    elif len(content := agents.encode()) > _CODEX_MAX_BYTES:
        line = content[:_CODEX_MAX_BYTES].count(b"\n") + 1
        folder.notices.append(f"codex reads {_CODEX_MAX_BYTES:,} bytes of {AGENTS}, and so nothing after line {line}")
