"""`syncmill sync mcp`: one registry of MCP servers for every tool."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins
from msgspec.structs import replace

from syncmill.cli.output import note, print_json, say, table
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import NO_CHANGE, print_lines, row
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.writer import SyncWriter, writing
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.sync.mcp.locations import McpLocation
    from syncmill.sync.mcp.plan import McpStep
    from syncmill.sync.mcp.registry import Registry

_NEXT = "Next: syncmill sync mcp sync"
_DONE = {"add": "added", "update": "updated", "remove": "removed"}
_STATES = {"ok": "ok", "add": "stale", "update": "stale", "kept": "edited", "problem": "problem"}


@contextmanager
def _opened(*, dry_run: bool) -> Iterator[tuple["Registry", SyncWriter | None]]:
    """Open the registry and, unless it is a dry run, the writer that saves it at the end."""
    from syncmill.sync.mcp.registry import Registry

    with nullcontext() if dry_run else writing(open_database()) as writer:
        registry = Registry(Disk())
        for notice in registry.notices:
            note(notice)
        yield registry, writer
        if writer:
            registry.save(writer)


def step_line(step: "McpStep", *, is_done: bool = True) -> str:
    """Describe a step as done, or else as planned."""
    word = _DONE.get(step.action, step.action) if is_done else step.action
    return row(word, step.target, step.about(Disk()))


def _report(steps: Sequence["McpStep"], closing: list[str], *, dry_run: bool, as_json: bool) -> int:
    """Print the steps and the closing lines, and return the exit code."""
    ok = all(step.action != "problem" for step in steps)
    if as_json:
        print_json({"ok": ok, "dry_run": dry_run, "steps": to_builtins(steps)})
    else:
        lines = [step_line(step, is_done=not dry_run) for step in steps if step.action != "ok"]
        print_lines([*lines, *closing])
    return 0 if ok else 1


def _pairs(values: Sequence[str], separator: str, option: str) -> dict[str, str]:
    """Parse the values of an option such as `--env K=V`."""
    pairs = {}
    for pair in values:
        if separator not in pair:
            raise click.UsageError(f"{option} takes a name, `{separator}` and a value.")
        key, _, value = pair.partition(separator)
        pairs[key] = value
    return pairs


@click.group("mcp")
def mcp_verb() -> None:
    """Register an MCP server once, and keep it in every tool's settings."""


@mcp_verb.command("add")
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--env", multiple=True, metavar="K=V", help="A variable for the command. V may have ${NAME} in it.")
@click.option("--url", default="", metavar="URL", help="A streamable HTTP server, in place of a command.")
@click.option("--header", multiple=True, metavar="'K: V'", help="A header for the URL. V may have ${NAME} in it.")
@with_sync_settings(DRY_RUN)
def add_verb(
    _: Settings, name: str, command: tuple[str, ...], env: tuple[str, ...], url: str, header: tuple[str, ...],
    dry_run: bool, as_json: bool,
) -> None:  # fmt: skip
    """Register a server, or replace the one of that name."""
    from syncmill.sync.mcp.server import Server

    if bool(command) == bool(url):
        raise click.UsageError("Give either `-- COMMAND...` or `--url URL`.")
    headers = {key.strip(): value.strip() for key, value in _pairs(header, ":", "--header").items()}
    program = command[0] if command else ""
    server = Server(program, command[1:], _pairs(env, "=", "--env"), url, headers)
    with _opened(dry_run=dry_run) as (registry, _writer):
        replaced = name in registry.servers
        registry.add(name, server)
    server = registry.servers[name]
    if as_json:
        print_json({"name": name, "replaced": replaced, "dry_run": dry_run, **to_builtins(server.masked())})
    elif dry_run:
        say(f"Would {'replace' if replaced else 'register'} {name}: {server.summary}")
    else:
        say(f"{'Replaced' if replaced else 'Registered'} {name}: {server.summary}\n{_NEXT}")


@mcp_verb.command("remove")
@click.argument("name")
@with_sync_settings(DRY_RUN)
def remove_verb(_: Settings, name: str, dry_run: bool, as_json: bool) -> None:
    """Unregister a server. The next `mcp sync` takes it out of the tools."""
    with _opened(dry_run=dry_run) as (registry, _writer):
        registry.remove(name)
    if as_json:
        print_json({"name": name, "dry_run": dry_run})
    else:
        say(f"Would unregister {name}." if dry_run else f"Unregistered {name}.\n{_NEXT}")


@mcp_verb.command("list")
@with_sync_settings(*ONLY_SKIP)
def list_verb(settings: Settings, as_json: bool) -> None:
    """List the registered servers, with secrets masked, and which tools have them."""
    from syncmill.sync.mcp.locations import select_locations
    from syncmill.sync.mcp.push import Push

    with _opened(dry_run=True) as (registry, _):
        steps = Push(open_database(), None).sync(select_locations(Disk(), settings.sync), registry.servers)
    documents = []
    rows = []
    for name, server in registry.servers.items():
        states = {}
        for step in steps:
            # A step with no server is about a whole file.
            if step.server in (name, "") and step.action in _STATES:
                states[step.target] = _STATES[step.action]
        documents.append({"name": name, **to_builtins(server.masked()), "targets": states})
        counts = sorted(Counter(states.values()).items())
        rows.append((name, ", ".join(f"{number} {state}" for state, number in counts), server.summary))
    if as_json:
        print_json(documents)
    elif rows:
        table(("NAME", "TOOLS", "SERVER"), rows)
    else:
        say("No server is registered. `syncmill sync mcp import` finds those that your tools have.")


@mcp_verb.command("sync")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def push_verb(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Add, update and remove our entries in each installed tool. Yours are left alone."""
    from syncmill.sync.mcp.locations import select_locations
    from syncmill.sync.mcp.push import Push

    locations = select_locations(Disk(), settings.sync)
    with _opened(dry_run=dry_run) as (registry, writer):
        database = writer.database if writer else open_database()
        steps = Push(database, writer).sync(locations, registry.servers)
    is_quiet = not any(step.is_change or step.action in ("problem", "notice") for step in steps)
    return _report(steps, [NO_CHANGE] if is_quiet else [], dry_run=dry_run, as_json=as_json)


@mcp_verb.command("import")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def import_verb(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Register the servers that your tools already have. No tool's file is changed."""
    from syncmill.sync.mcp.exchange import import_servers
    from syncmill.sync.mcp.locations import select_locations

    locations = select_locations(Disk(), settings.sync)
    with _opened(dry_run=dry_run) as (registry, writer):
        database = writer.database if writer else open_database()
        steps = list(import_servers(database, locations, registry))
    closing = []
    if not any(step.is_change for step in steps):
        closing.append("Nothing new to import.")
    elif not dry_run:
        closing.append(_NEXT)
    return _report(steps, closing, dry_run=dry_run, as_json=as_json)


@mcp_verb.command("snippet")
@click.argument("tool", required=False)
@with_sync_settings()
def snippet_verb(settings: Settings, tool: str | None, as_json: bool) -> int:
    """Print the servers in a tool's own shape, or in each installed one's. Secrets are shown, for pasting."""
    from syncmill.sync.mcp.exchange import snippet
    from syncmill.sync.mcp.locations import select_locations

    sync = replace(settings.sync, only=(tool,), skip=()) if tool else settings.sync
    locations = [location for location in select_locations(Disk(), sync) if tool or location.installed]
    with _opened(dry_run=True) as (registry, _):
        snippets = [(location, *snippet(location, registry.servers)) for location in locations]
    if not registry.servers:
        raise Problem("no server is registered", "`syncmill sync mcp add` registers one.")
    if not locations:
        raise Problem("there is no such tool with MCP settings here", "Name one, as in `snippet cursor`.")
    if as_json:
        print_json([_snippet_document(location, text) for location, text, _ in snippets])
    for location, text, refused in snippets:
        if not as_json:
            say(_snippet_title(location), err=bool(tool))
            say(text.rstrip("\n"))
        for line in refused:
            note(line)
    return 1 if any(refused for _, _, refused in snippets) else 0


def _snippet_title(location: "McpLocation") -> str:
    title = f"# {location.name}: merge into its {location.dialect.files[0]}"
    if location.dialect.evidence == "snippet":
        title += "; this shape is not confirmed"
    return title


def _snippet_document(location: "McpLocation", text: str) -> dict[str, str]:
    dialect = location.dialect
    return {"target": location.name, "file": dialect.files[0], "evidence": dialect.evidence, "text": text}
