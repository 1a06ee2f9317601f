"""MCP servers: entries in each tool's settings. They are copied as text, and never started."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.mcp import shapes, switches
from syncmill.sync.mcp.declaration import looks_secret
from syncmill.sync.mcp.server import REFERENCE, Server, checked, is_name
from syncmill.sync.mcp.server_file import ServerEntry, ServerFile
from syncmill.sync.mcp.steps import HeldBack
from syncmill.sync.project.originals import Agreed, Original, agreed, spread
from syncmill.sync.project.plan import ProjectPlan, ServerCopy, Subject
from syncmill.sync.project.switches import tools_off
from syncmill.sync.project.tools import CLAUDE_SERVERS, COPILOT_SERVERS, Place, Tool
from syncmill.sync.targets import MCP_DIALECTS
from syncmill.sync.targets.description import McpDialect
from syncmill.system.problem import Problem

_VSCODE = McpDialect(
    files=("mcp.json",),
    evidence="docs",
    section="servers",
    local_type="stdio",
    remote_type="http",
    reference="${env:%s}",
)


def dialect_of(place: Place) -> McpDialect:
    return _VSCODE if place.owner == "vscode" else MCP_DIALECTS[place.owner]


def open_servers(plan: ProjectPlan, place: Place, text: str | None = None) -> ServerFile:
    """Open a settings file as it is saved, or with another text. Raises Unreadable."""
    if text is None:
        file = plan.files.read(place.path)
        text = decode(file.content) if file else ""
    dialect = dialect_of(place)
    return ServerFile(place.path, text, dialect.section, is_list=dialect.is_list)


def plan_servers(plan: ProjectPlan) -> None:
    for item in agreed(plan, _originals(plan)):
        _plan_server(plan, item)
    adds_claudes = any(copy.place == CLAUDE_SERVERS for copy in plan.server_copies.values())
    if adds_claudes and COPILOT_SERVERS.path in plan.files.shared:
        plan.notice(f"copilot reads {CLAUDE_SERVERS.path} in place of {COPILOT_SERVERS.path}")


def _originals(plan: ProjectPlan) -> Iterator[Original[Server]]:
    for place in plan.sources_of("server"):
        path = plan.files.find(place.path)
        if path is None:
            continue
        try:
            entries = open_servers(plan, place).entries
            names = [name for name in entries if (path, name) not in plan.records]
            yield from [_read(plan, Subject("server", name, path), place, entries[name]) for name in names]
        except Unreadable as fault:
            plan.leave_unread(path, fault)


def _read(plan: ProjectPlan, subject: Subject, place: Place, entry: ServerEntry) -> Original[Server]:
    """Read a server. Raises Unreadable."""
    dialect = dialect_of(place)
    try:
        server = shapes.portable(dialect, entry)
        off = tools_off(plan, place, dialect, subject.name, server)
        server = checked(switches.with_switches(dialect, entry, server, [tool for tool in off if tool != "*"]))
    except Problem as problem:
        return Original(subject, place, f"{described(plan, place, entry)} ({problem.cause})", refusal=problem.cause)
    meaning = msgspec.json.encode(server.connection, order="sorted").decode()
    original: Original[Server] = Original(subject, place, meaning, shown=described(plan, place, entry))
    if "*" in off:
        original.refusal = "it is switched off"
    elif _has_secret(plan, server):
        original.refusal = "it seems to hold a secret; write ${NAME} in its place, and set that variable"
    elif not is_name(subject.name):
        original.refusal = "its name is not one that every tool takes; use letters, digits, `_` and `-`"
    elif own := [name for name in REFERENCE.findall(meaning) if name.startswith("CLAUDE_")]:
        original.refusal = f"only claude fills in ${{{own[0]}}}"
    else:
        original.content = server
        plan.lose(subject, [key for key in shapes.own_keys(dialect, entry) if key not in switches.switch_keys(dialect)])
    return original


def _has_secret(plan: ProjectPlan, server: Server) -> bool:
    literals = [*server.values, *(f"{name}={value}" for name, value in server.env.items() if "${" not in value)]
    return looks_secret(server) or bool(plan.scanner.lines("\n".join(literals)))


def described(plan: ProjectPlan, place: Place, entry: ServerEntry) -> str:
    """Put an entry in one line that is safe to show."""
    try:
        server = shapes.read(dialect_of(place), entry)
    except Problem as problem:
        return f"({problem.cause})"
    if _has_secret(plan, server):
        return server.summary
    settings = [f"{name}={value}" for name, value in sorted(server.env.items())]
    headers = [f"({name}: {value})" for name, value in sorted(server.headers.items())]
    return " ".join([*settings, server.command or server.url, *server.args, *headers])


def _plan_server(plan: ProjectPlan, item: Agreed[Server]) -> None:
    allowed, denied = switches.strictest(original.content for original in item.originals if original.content)
    server = replace(item.content, enabled_tools=allowed, disabled_tools=denied)

    def give(tool: Tool) -> Place | None:
        place = _file_to_write(plan, tool)
        dialect = dialect_of(place)
        try:
            if switches.needs_rules(dialect, server) or allowed == ():
                raise HeldBack(f"an entry of this tool cannot switch off {', '.join(denied) or 'all its tools'}")
            entry = shapes.render(dialect, item.subject.name, server) | switches.switches_for(dialect, server)
        except Problem as problem:
            plan.refuse(item.subject, tool.name, problem.cause)
        except HeldBack as why:
            plan.refuse(item.subject, tool.name, why)
        else:
            plan.server_copies[place.path, item.subject.name] = ServerCopy(item.subject, place, entry)
            return place
        return None

    spread(plan, item, "server", give)


def _file_to_write(plan: ProjectPlan, tool: Tool) -> Place:
    """Choose among a tool's files the first that the repository has."""
    usual = tool.servers[0]
    existing = (place for place in tool.servers if place.owner == usual.owner and plan.files.find(place.path))
    return next(existing, usual)
