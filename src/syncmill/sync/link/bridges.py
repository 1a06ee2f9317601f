"""Leading each tool that would miss it to AGENTS.md."""

import os
from contextlib import suppress
from pathlib import Path

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.editors import jsonc_editor
from syncmill.sync.editors.settings_file import BOM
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
    """Plan what each of these tools needs to read AGENTS.md, whose text is `agents`. Most need nothing."""
    bridges = {"claude": _claude, "gemini": _gemini, "zed": _zed, "codex": _codex}
    for target, bridge in bridges.items():
        if target in targets:
            bridge(folder, agents)


def _has_text(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def imports(text: str) -> set[str]:
    """The paths that a text names with `@`."""
    return {os.path.normpath(word) for word in mentions(normalised(text))}


def _replace_with_link(folder: Folder, name: str, agents: str, why: str) -> bool:
    """Put a link in place of a file that says nothing more than AGENTS.md, and return whether that is planned."""
    if folder.is_link(name):
        return False
    try:
        text = folder.text(name)
    except Unreadable:
        return False
    if text is None or name in imports(agents) or folder.is_private(name) != folder.is_private(AGENTS):
        return False
    rest = IMPORT_LINE.sub("", text)
    if unsaid(rest, statements(agents)) or imports(rest) - imports(agents):
        return False
    folder.link(name, text, why)
    return True


def _has_claude_file(folder: Folder) -> bool:
    """Whether Claude has a file of its own in, above or below the project. The user's global one does not count."""
    global_file = Path(os.path.realpath(folder.disk.home), ".claude/CLAUDE.md")
    for directory in (folder.root, *folder.root.parents):
        for name in _CLAUDE_FILES:
            path = directory / name
            is_global = path == global_file and directory != folder.root
            if not is_global and _has_text(path):
                return True
    return folder.has_below("CLAUDE.md")


def _claude(folder: Folder, agents: str) -> None:
    """Make a CLAUDE.md that is a link to AGENTS.md, if one is needed.

    Any file of Claude's own turns AGENTS.md off, and from a subdirectory it follows no import that leads up.
    """
    if not _has_claude_file(folder) or any(folder.is_agents(name) for name in _CLAUDE_FILES):
        return
    why = f"a CLAUDE.md keeps claude from reading {AGENTS}"
    for name in _CLAUDE_BRIDGES:
        if _replace_with_link(folder, name, agents, why):
            return
    free = [name for name in _CLAUDE_BRIDGES if folder.is_free(name)]
    if free:
        shared_first = sorted(free, key=folder.is_private)
        folder.link(shared_first[0], None, why)
    else:
        folder.problems.append(f"claude will not read {AGENTS} until you remove {' or '.join(_CLAUDE_BRIDGES)}")


def context_names(settings: str) -> list[str]:
    """The files that Gemini's settings tell it to load."""
    with suppress(Unreadable, LookupError, TypeError):
        names = jsonc_editor.parse(settings)["context"]["fileName"]
        if isinstance(names, str):
            return [names]
        return [name for name in names if isinstance(name, str)]
    return []


def _gemini(folder: Folder, agents: str) -> None:
    """Make GEMINI.md a link to AGENTS.md, or have it import that.

    A project's `context.fileName` would not do: it counts only when Gemini is started in that very directory.
    """
    name = "GEMINI.md"
    why = f"gemini does not read {AGENTS}"
    if folder.is_agents(name) or _replace_with_link(folder, name, agents, why):
        return
    if folder.is_free(name):
        folder.link(name, None, why)
        return
    try:
        text = folder.text(name) or ""
    except Unreadable as fault:
        folder.problems.append(f"gemini will not read {AGENTS}: {name} is left alone: {fault}")
        return
    if name in imports(agents):
        folder.problems.append(f"gemini will not read {AGENTS}: it imports {name}, which cannot import it in turn")
    elif AGENTS not in imports(text):
        folder.write(name, text, joined(text, f"@{AGENTS}{line_end_of(text)}"), f"imports {AGENTS}")
        _load_once(folder)


def _load_once(folder: Folder) -> None:
    """Take AGENTS.md out of Gemini's settings. agent-sync named it there, which with the import would load it twice."""
    with suppress(Unreadable):
        text = folder.text(_GEMINI_SETTINGS) or ""
        settings = text.removeprefix(BOM)
        names = context_names(settings)
        if AGENTS in names and "GEMINI.md" in names:
            new = jsonc_editor.put(settings, ("context", "fileName"), [name for name in names if name != AGENTS])
            if text.startswith(BOM):
                new = BOM + new
            folder.write(_GEMINI_SETTINGS, text, new, f"or gemini would load {AGENTS} twice")


def _zed(folder: Folder, agents: str) -> None:
    """Link `.rules` to AGENTS.md if another file is in the way. Zed reads only the first that it finds."""
    first = next((name for name in _ZED_PREFERS if (folder.root / name).is_file()), None)
    if first is None or folder.is_agents(first):
        return
    with suppress(Unreadable):
        if folder.is_free(".rules") and not unsaid(folder.text(first) or "", statements(agents)):
            folder.link(".rules", None, f"zed would read {first} instead")
            return
    folder.notices.append(f"zed reads {first} in place of {AGENTS}; `--import` copies its rules, and then it can go")


def _codex(folder: Folder, agents: str) -> None:
    """Say so if Codex will miss AGENTS.md, or the end of it."""
    content = agents.encode()
    if _has_text(folder.root / "AGENTS.override.md"):
        folder.notices.append(f"codex reads AGENTS.override.md in place of {AGENTS}")
    elif len(content) > _CODEX_MAX_BYTES:
        line = content[:_CODEX_MAX_BYTES].count(b"\n") + 1
        folder.notices.append(f"codex reads {_CODEX_MAX_BYTES:,} bytes of {AGENTS}, and so nothing after line {line}")
