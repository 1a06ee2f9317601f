"""What a project's settings switch off, apart from the files that define it."""

import os
from typing import Any

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.permissions import denied_tools
from syncmill.sync.mcp.restrictions import is_listed_off
from syncmill.sync.mcp.server import Server
from syncmill.sync.project.files import RepositoryFiles
from syncmill.sync.project.plan import ProjectPlan, Subject
from syncmill.sync.project.tools import Place
from syncmill.sync.skills.restrictions import Switch, Switches
from syncmill.sync.targets.description import McpDialect
from syncmill.system.problem import Problem

CLAUDE_SETTINGS = ".claude/settings.json"

_SETTINGS_FOLDERS = {"claude": ".claude", "codex": ".codex", "gemini": ".gemini", "qwen": ".qwen", "opencode": "."}
# The keys of each tool's settings that restrict an agent or run a command, and that are not copied.
_NOT_COPIED = {
    CLAUDE_SETTINGS: ("permissions", "hooks", "sandbox"),
    ".gemini/settings.json": ("tools", "hooks"),
    ".qwen/settings.json": ("permissions", "tools", "hooks"),
    ".codex/config.toml": ("sandbox_mode", "approval_policy"),
    "opencode.json": ("permission", "agent", "command", "instructions"),
    "opencode.jsonc": ("permission", "agent", "command", "instructions"),
    ".cursor/hooks.json": ("hooks",),
    ".cursor/cli.json": ("permissions",),
}


def _settings(plan: ProjectPlan, name: str) -> dict[str, Any]:
    """Read a shared settings file. Raises Unreadable, after naming the file."""
    path = plan.files.find(name)
    if path is None:
        return {}
    try:
        data = SettingsFile(plan.files.text(path), syntax_of(name), ()).data
    except Unreadable as fault:
        plan.leave_unread(path, fault)
        raise Unreadable(f"{name} may restrict what it defines") from None
    return data if isinstance(data, dict) else {}


class _SharedDisk(Disk):
    """A disk that has only the repository's shared files."""

    def __init__(self, files: RepositoryFiles) -> None:
        super().__init__()
        self._files = files

    def expand(self, path: str) -> str:
        return str(self._files.root / path)

    def short(self, path: str) -> str:
        return os.path.relpath(path, self._files.root)

    def read(self, path: str) -> bytes | None:
        real = self._files.find(self.short(path))
        file = self._files.read(real) if real else None
        return file.content if file else None


def switch_of(plan: ProjectPlan, place: Place, subject: Subject, *names: str) -> Switch:
    """Say how a tool's settings have set something in one of its folders. Raises Unreadable."""
    disk = _SharedDisk(plan.files)
    directories = {tool: disk.expand(folder) for tool, folder in _SETTINGS_FOLDERS.items()}
    switches = Switches(disk, directories["claude"], directories["codex"], directories)
    tool = place.owner or "codex"  # the shared skills folder is Codex's usual one
    try:
        if tool == "claude":
            switch = switches.in_claude(subject.kind, *names)
        elif tool in directories:
            switch = switches.in_tool(tool, subject.kind, disk.expand(subject.source), names[0])
        else:
            return Switch()
    except Problem as problem:
        raise Unreadable(problem.cause) from None
    return switch._replace(file=disk.short(switch.file)) if switch.file else switch


def tools_off(plan: ProjectPlan, place: Place, dialect: McpDialect, name: str, server: Server) -> list[str]:
    """List the tools of a server that the settings switch off. `*` is all of them. Raises Unreadable."""
    file = CLAUDE_SETTINGS if place.owner == "claude" else place.path
    settings = _settings(plan, file)
    if not settings:
        return []
    disabled = settings.get("disabledMcpjsonServers")
    if (isinstance(disabled, list) and name in disabled) or is_listed_off(place.owner, settings, name, server):
        return ["*"]
    path = plan.files.root / file
    location = McpLocation(place.owner, dialect, (str(path),), installed=True, directory=str(path.parent))
    return denied_tools(location, name)


def note_what_stays(plan: ProjectPlan) -> None:
    """Name the permissions and hooks that hold in one tool alone."""
    for name, keys in _NOT_COPIED.items():
        try:
            settings = _settings(plan, name)
        except Unreadable:
            continue
        if present := [f"`{key}`" for key in keys if settings.get(key)]:
            plan.notice(f"the other tools do not get these settings of {name}: {', '.join(present)}")
