"""`syncmill sync mcp`: one registry of MCP servers for every tool."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click
from msgspec import to_builtins
from msgspec.structs import replace

from syncmill.cli.options import Callback
from syncmill.cli.output import note, print_json, say, table
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import NO_CHANGE, print_lines, row
from syncmill.config.load import comma_list
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.sync.mcp.locations import McpLocation
    from syncmill.sync.mcp.session import ServerSession
    from syncmill.sync.mcp.steps import McpStep

_NEXT = "Next: syncmill sync mcp sync"
_DONE = {"add": "added", "update": "updated", "remove": "removed"}
_STATES = {"ok": "ok", "add": "stale", "update": "stale", "kept": "edited", "held": "held", "problem": "problem"}
_PRIVATE = click.option("--private/--shared", default=None, help="Keep it out of the shared folder, or put it in.")


def _for_options(gets: Sequence[str], does_not: Sequence[str]) -> tuple[Callable[[Callback], Callback], ...]:
    """The options that choose which tools get a server, under these spellings."""
    return (
        click.option(
            *gets, "gets", metavar="LIST", help="Give it to these tools alone, from now on. `all` undoes that."
        ),
        click.option(*does_not, "does_not", metavar="LIST", help="Give it to all but these."),
    )


def _choice_of_targets(gets: str | None, does_not: str | None) -> dict[str, Any]:
    """The fields of a server that these options change."""
    if gets is None and does_not is None:
        return {}
    only = tuple(comma_list(gets or ""))
    skip = tuple(comma_list(does_not or ""))
    if (gets is not None and not only) or (does_not is not None and not skip):
        raise click.UsageError("The list of tools names nothing.")
    return {"only": () if only == ("all",) else only, "skip": skip}


@contextmanager
def _opened(settings: Settings, *, dry_run: bool) -> Iterator["ServerSession"]:
    """Open the servers, under the lock unless it is a dry run."""
    from syncmill.sync.mcp.session import ServerSession

    with nullcontext() if dry_run else writing(open_database()) as writer:
        session = ServerSession(writer.database if writer else open_database(), writer, settings.sync)
        for notice in session.registry.notices:
            note(notice)
        yield session


def _note_steps(steps: Sequence["McpStep"], *, dry_run: bool) -> None:
    """Say beside a verb's own answer what happens in the shared folder."""
    for step in steps:
        note(step_line(step, is_done=not dry_run))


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
        lines = []
        for step in steps:
            if step.action != "ok":
                lines.append(step_line(step, is_done=not dry_run))
                lines += [row("", f"  {side}", version) for side, version in step.versions.items()]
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
@click.option("--disable-tool", multiple=True, metavar="NAME", help="Switch this tool of the server off everywhere.")
@click.option("--enable-tool", multiple=True, metavar="NAME", help="Switch all of its tools off but those so named.")
@click.option("--all-tools", is_flag=True, help="Switch all of its tools on again.")
@with_sync_settings(*_for_options(("--for", "--only"), ("--not-for", "--skip")), _PRIVATE, DRY_RUN)
def add_verb(
    settings: Settings, name: str, command: tuple[str, ...], env: tuple[str, ...], url: str, header: tuple[str, ...],
    disable_tool: tuple[str, ...], enable_tool: tuple[str, ...], all_tools: bool, gets: str | None,
    does_not: str | None, private: bool | None, dry_run: bool, as_json: bool,
) -> None:  # fmt: skip
    """Register a server, or change the one of that name. Its choice of tools stays unless you give another."""
    from syncmill.sync.mcp.server import Server

    headers = {key.strip(): value.strip() for key, value in _pairs(header, ":", "--header").items()}
    program = command[0] if command else ""
    connection = Server(program, command[1:], _pairs(env, "=", "--env"), url, headers)
    changes = _choice_of_targets(gets, does_not)
    if all_tools:
        changes |= {"enabled_tools": None, "disabled_tools": ()}
    if enable_tool:
        changes["enabled_tools"] = enable_tool
    is_only_a_choice = connection == Server() and (changes or disable_tool or private is not None)
    if bool(command) == bool(url) and not is_only_a_choice:
        raise click.UsageError("Give either `-- COMMAND...` or `--url URL`.")

    with _opened(settings, dry_run=dry_run) as session:
        registry = session.registry
        replaced = name in registry.servers
        server = (
            registry.named(name) if is_only_a_choice else registry.servers.get(name, Server()).reached_as(connection)
        )
        server = replace(server, **changes)
        registry.add(name, replace(server, disabled_tools=tuple(dict.fromkeys(server.disabled_tools + disable_tool))))
        if not is_only_a_choice:
            registry.note(name, origins=registry.handling(name).origins or {}, is_news=False)
            session.shared.overrule(name)
        if private is not None:
            session.shared.set_private(name, is_private=private)
        _note_steps(session.save(), dry_run=dry_run)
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
def remove_verb(settings: Settings, name: str, dry_run: bool, as_json: bool) -> None:
    """Unregister a server. The next `mcp sync` takes it out of the tools."""
    from syncmill.sync.everything.servers import remember_origins

    with _opened(settings, dry_run=dry_run) as session:
        if not dry_run:
            remember_origins(session)
        session.shared.remove(name)
        _note_steps(session.save(), dry_run=dry_run)
    if as_json:
        print_json({"name": name, "dry_run": dry_run})
    else:
        say(f"Would unregister {name}." if dry_run else f"Unregistered {name}.\n{_NEXT}")


@mcp_verb.command("list")
@with_sync_settings(*ONLY_SKIP)
def list_verb(settings: Settings, as_json: bool) -> None:
    """List the registered servers, with secrets masked, and which tools have them."""
    with _opened(settings, dry_run=True) as session:
        steps = session.sync()
    documents = []
    rows = []
    for name, server in session.registry.servers.items():
        states = {}
        for step in steps:
            # A step with no server is about a whole file.
            is_about_it = step.server == name or (not step.server and server.is_for(step.target))
            # An entry that is in order does not make up for a rule that is missing.
            if is_about_it and step.action in _STATES and not (step.action == "ok" and step.target in states):
                states[step.target] = _STATES[step.action]
            if step.action == "unread" and states.get(step.target) == "ok":
                states[step.target] = "unread"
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
    with _opened(settings, dry_run=dry_run) as session:
        steps = session.sync()
    is_quiet = not any(step.is_change or step.action in ("problem", "notice") for step in steps)
    return _report(steps, [NO_CHANGE] if is_quiet else [], dry_run=dry_run, as_json=as_json)


@mcp_verb.command("import")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--only", "sources", metavar="LIST", help="Read these tools alone.")
@with_sync_settings(ONLY_SKIP[1], *_for_options(("--for",), ("--not-for",)), _PRIVATE, DRY_RUN)
def import_verb(
    settings: Settings, names: tuple[str, ...], sources: str | None, gets: str | None, does_not: str | None,
    private: bool | None, dry_run: bool, as_json: bool,
) -> int:  # fmt: skip
    """Register the servers that your tools have, or update them from there. No tool's file is changed."""
    from syncmill.sync.mcp.importing import Import
    from syncmill.sync.mcp.locations import select_locations
    from syncmill.sync.mcp.steps import McpStep

    choice = _choice_of_targets(gets, does_not)
    if sources is not None and not comma_list(sources):
        raise click.UsageError("--only names nothing.")
    reading = replace(settings.sync, only=tuple(comma_list(sources))) if sources else settings.sync
    locations = select_locations(Disk(), reading)
    with _opened(settings, dry_run=dry_run) as session:
        registry = session.registry
        importing = Import(session.database, registry, names)
        steps = importing.run(locations)
        for name in sorted(importing.matched if names else importing.touched):
            before = registry.servers[name]
            registry.add(name, replace(before, **choice))
            if registry.servers[name] != before:
                steps.append(McpStep("update", "registry", "", name, registry.servers[name].summary))
            if private is not None:
                session.shared.set_private(name, is_private=private)
        steps += session.save()
    closing = []
    if not any(step.is_change for step in steps):
        closing.append("Nothing new to import.")
    elif not dry_run:
        closing.append(_NEXT)
    return _report(steps, closing, dry_run=dry_run, as_json=as_json)


@mcp_verb.command("keep")
@click.argument("name")
@click.option("--undo", is_flag=True, help="Make it a conflict again.")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def keep_verb(settings: Settings, name: str, undo: bool, dry_run: bool, as_json: bool) -> int:
    """Keep your own version of a server, in a tool or on this machine, from now on."""
    with _opened(settings, dry_run=dry_run) as session:
        steps = session.unkeep(name) if undo else session.keep(name)
        steps += session.save()
    return _report(steps, [], dry_run=dry_run, as_json=as_json)


@mcp_verb.command("take")
@click.argument("name")
@click.option("--undo", is_flag=True, help="Put your version back.")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def take_verb(settings: Settings, name: str, undo: bool, dry_run: bool, as_json: bool) -> int:
    """Replace your own version of a server by the registry's, or this machine's by the shared one."""
    with _opened(settings, dry_run=dry_run) as session:
        steps = session.save()
        steps += session.untake(name) if undo else session.take(name)
        steps += session.save()
    return _report(steps, [], dry_run=dry_run, as_json=as_json)


@mcp_verb.command("secret")
@click.argument("name")
@click.argument("slot", required=False, metavar="[SECRET]")
@with_sync_settings()
def secret_verb(settings: Settings, name: str, slot: str | None, as_json: bool) -> None:
    """Give this machine's secrets for a shared server. Each is asked for, or read as a line of standard input."""
    with _opened(settings, dry_run=True) as session:
        slots = session.slots(name, slot)
    given = {slot: _ask_secret(name, slot) for slot in slots}
    with _opened(settings, dry_run=False) as session:
        session.give_secrets(name, given)
        _note_steps(session.save(), dry_run=False)
    if as_json:
        print_json({"name": name, "given": slots, "missing": session.registry.servers[name].slots})
    else:
        say(f"This machine now has {name}'s {', '.join(slots)}.\n{_NEXT}")


def _ask_secret(name: str, slot: str) -> str:
    if sys.stdin.isatty():
        secret: str = click.prompt(f"{slot} of {name}", hide_input=True, err=True)
    else:
        secret = sys.stdin.readline().rstrip("\r\n")
    if not secret:
        raise Problem(f"no value was given for {slot}", "Type it, or pipe in one line for each secret.")
    return secret


@mcp_verb.command("snippet")
@click.argument("tool", required=False)
@with_sync_settings()
def snippet_verb(settings: Settings, tool: str | None, as_json: bool) -> int:
    """Print the servers in a tool's own shape, or in each installed one's. Secrets are shown, for pasting."""
    from syncmill.sync.mcp.locations import select_locations
    from syncmill.sync.mcp.snippets import snippet

    sync = replace(settings.sync, only=(tool,), skip=()) if tool else settings.sync
    locations = [location for location in select_locations(Disk(), sync) if tool or location.installed]
    with _opened(settings, dry_run=True) as session:
        registry = session.registry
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
