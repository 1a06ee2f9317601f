"""`syncmill sync mcp`: one registry of MCP servers for every tool."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins
from msgspec.structs import replace

from syncmill.cli.output import note, print_json, say, table
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import print_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.writer import SyncWriter, writing
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.sync.mcp.plan import McpStep
    from syncmill.sync.mcp.registry import Registry

_NEXT = "Next: syncmill sync mcp sync"
_DONE = {"add": "added", "update": "updated", "remove": "removed"}


@contextmanager
def _opened(*, dry_run: bool) -> Iterator[tuple["Registry", SyncWriter | None]]:
    """What changed in the registry is saved at the end."""
    from syncmill.sync.mcp.registry import Registry

    with nullcontext() if dry_run else writing(open_database()) as writer:
        registry = Registry(Disk())
        for notice in registry.notices:
            note(notice)
        yield registry, writer
        if writer:
            registry.save(writer)


def step_line(step: "McpStep", *, is_done: bool = True) -> str:
    word = _DONE.get(step.action, step.action) if is_done else step.action
    about = ": ".join(filter(None, (Disk().short(step.path), step.server, step.detail)))
    return f"{word:8}{step.target:10} {about}"


def _finish(steps: Sequence["McpStep"], closing: list[str], *, dry_run: bool, as_json: bool) -> None:
    ok = all(step.action != "problem" for step in steps)
    if as_json:
        print_json({"ok": ok, "dry_run": dry_run, "steps": to_builtins(steps)})
    else:
        print_lines([*(step_line(step, is_done=not dry_run) for step in steps if step.action != "ok"), *closing])
    sys.exit(0 if ok else 1)


def _pairs(values: Sequence[str], separator: str, option: str) -> dict[str, str]:
    if not all(separator in each for each in values):
        raise click.UsageError(f"{option} takes a name, `{separator}` and a value.")
    return {key: value for key, _, value in (each.partition(separator) for each in values)}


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
    server = Server("".join(command[:1]), command[1:], _pairs(env, "=", "--env"), url, headers)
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
    words = {"ok": "ok", "add": "stale", "update": "stale", "kept": "edited", "problem": "problem"}
    documents, rows = [], []
    for name, server in registry.servers.items():
        own = [step for step in steps if step.server in (name, "") and step.action in words]
        targets = {step.target: words[step.action] for step in own}
        documents.append({"name": name, **to_builtins(server.masked()), "targets": targets})
        states = [*targets.values()]
        rows.append((name, ", ".join(f"{states.count(each)} {each}" for each in sorted(set(states))), server.summary))
    if as_json:
        print_json(documents)
    elif rows:
        table(("NAME", "TOOLS", "SERVER"), rows)
    else:
        say("No server is registered. `syncmill sync mcp import` finds those that your tools have.")


@mcp_verb.command("sync")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def push_verb(settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Add, update and remove our entries in each installed tool. Yours are left alone."""
    from syncmill.sync.mcp.locations import select_locations
    from syncmill.sync.mcp.push import Push

    locations = select_locations(Disk(), settings.sync)
    with _opened(dry_run=dry_run) as (registry, writer):
        steps = Push(writer.database if writer else open_database(), writer).sync(locations, registry.servers)
    is_quiet = not any(step.is_change or step.action in ("problem", "notice") for step in steps)
    _finish(steps, ["No file needed a change."] * is_quiet, dry_run=dry_run, as_json=as_json)


@mcp_verb.command("import")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def import_verb(settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Register the servers that your tools already have. No tool's file is changed."""
    from syncmill.sync.mcp.exchange import import_servers
    from syncmill.sync.mcp.locations import select_locations

    locations = select_locations(Disk(), settings.sync)
    with _opened(dry_run=dry_run) as (registry, writer):
        steps = [*import_servers(writer.database if writer else open_database(), locations, registry)]
    closing = [_NEXT] * (not dry_run) if any(step.is_change for step in steps) else ["Nothing new to import."]
    _finish(steps, closing, dry_run=dry_run, as_json=as_json)


@mcp_verb.command("snippet")
@click.argument("tool", required=False)
@with_sync_settings()
def snippet_verb(settings: Settings, tool: str | None, as_json: bool) -> None:
    """Print the servers in a tool's own shape, or in each installed one's. Secrets are shown, for pasting."""
    from syncmill.sync.mcp.exchange import snippet
    from syncmill.sync.mcp.locations import select_locations

    chosen = replace(settings.sync, only=(tool,), skip=()) if tool else settings.sync
    locations = [location for location in select_locations(Disk(), chosen) if tool or location.installed]
    with _opened(dry_run=True) as (registry, _):
        made = [(location, *snippet(location, registry.servers)) for location in locations]
    if not registry.servers:
        raise Problem("no server is registered", "`syncmill sync mcp add` registers one.")
    if not locations:
        raise Problem("there is no such tool with MCP settings here", "Name one, as in `snippet cursor`.")
    if as_json:
        print_json(
            [
                {
                    "target": location.name,
                    "file": location.dialect.files[0],
                    "evidence": location.dialect.evidence,
                    "text": text,
                }
                for location, text, _ in made
            ]
        )
    for location, text, refused in made:
        if not as_json:
            unconfirmed = "; this shape is not confirmed" * (location.dialect.evidence == "snippet")
            say(f"# {location.name}: merge into its {location.dialect.files[0]}{unconfirmed}", err=bool(tool))
            say(text.rstrip("\n"))
        for line in refused:
            note(line)
    sys.exit(int(any(refused for *_, refused in made)))
