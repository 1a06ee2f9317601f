"""What a project's settings switch off, apart from the files that define it."""

from typing import Any

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.permissions import denied_tools
from syncmill.sync.project.plan import ProjectPlan
from syncmill.sync.project.tools import Place
from syncmill.sync.skills.restrictions import Switch, Switches
from syncmill.sync.targets.description import McpDialect

CLAUDE_SETTINGS = ".claude/settings.json"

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


def claude_switch(plan: ProjectPlan, place: Place, kind: str, *names: str) -> Switch:
    """Say how Claude's settings have set something in one of its folders. Raises Unreadable."""
    if place.owner != "claude" or not _settings(plan, CLAUDE_SETTINGS):
        return Switch()
    return Switches(Disk(), str(plan.files.root / ".claude"), "").in_claude(kind, *names)


def tools_off(plan: ProjectPlan, place: Place, dialect: McpDialect, server: str) -> list[str]:
    """List the tools of a server that the settings switch off. `*` is all of them. Raises Unreadable."""
    name = CLAUDE_SETTINGS if place.owner == "claude" else place.path
    settings = _settings(plan, name)
    if not settings:
        return []
    choice = settings.get("mcp") if place.owner in ("gemini", "qwen") else None
    choice = choice if isinstance(choice, dict) else {}
    allowed = choice.get("allowed")
    for excluded in (settings.get("disabledMcpjsonServers"), choice.get("excluded")):
        if isinstance(excluded, list) and server in excluded:
            return ["*"]
    if isinstance(allowed, list) and server not in allowed:
        return ["*"]
    path = plan.files.root / name
    location = McpLocation(place.owner, dialect, (str(path),), installed=True, directory=str(path.parent))
    return denied_tools(location, server)


def note_what_stays(plan: ProjectPlan) -> None:
    """Name the permissions and hooks that hold in one tool alone."""
    for name, keys in _NOT_COPIED.items():
        try:
            settings = _settings(plan, name)
        except Unreadable:
            continue
        if present := [f"`{key}`" for key in keys if settings.get(key)]:
            plan.notice(f"the other tools do not get these settings of {name}: {', '.join(present)}")
