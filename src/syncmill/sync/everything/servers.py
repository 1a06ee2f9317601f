"""Importing servers unasked, without bringing back one that the user has removed."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk
from syncmill.sync.mcp.importing import Import
from syncmill.sync.mcp.locations import McpLocation, select_locations
from syncmill.sync.mcp.permissions import rules_path
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.session import ServerSession
from syncmill.sync.mcp.steps import VERB, McpStep
from syncmill.sync.records import load_part, save_part
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_IMPORTED_PART = "imported servers"
_IN_USE_PART = "imports unasked"

Entries = set[tuple[str, str]]
"""Entries of the tools' files, each as the tool and the name that it has there."""


def _origins(registry: Registry) -> Entries:
    entries = set()
    for name in registry.servers:
        for tool, origin in (registry.handling(name).origins or {}).items():
            entries.add((tool, origin.name))
    return entries


def _load_imported(database: Database) -> Entries:
    return load_part(database, _IMPORTED_PART, Entries) or set()


def remember_origins(session: ServerSession) -> None:
    """Note where the registered servers came from, so that one which is unregistered is not imported again."""
    save_part(session.database, _IMPORTED_PART, _load_imported(session.database) | _origins(session.registry))


def _import(session: ServerSession, settings: SyncSettings) -> tuple[list[McpStep], Entries]:
    """Bring the registry in line with the tools. Return the steps, and all that counts as imported from now on."""
    # `only` limits what is written, as it does for the text.
    locations = select_locations(session.disk, replace(settings, only=()))
    unregistered = _load_imported(session.database) - _origins(session.registry)
    importing = Import(session.database, session.registry, passed_over=unregistered)
    steps = importing.run(locations)

    unreadable = {step.target for step in steps if step.action == "problem"}
    read = [location for location in locations if location.name not in unreadable and _has_file(location)]
    tools_read = {location.name for location in read}
    known = unregistered | _origins(session.registry)
    deleted = {(tool, name) for tool, name in known - importing.present if tool in tools_read}
    return [*steps, *_keep_out(session.registry, deleted)], known - deleted


def _has_file(location: McpLocation) -> bool:
    return any(os.path.exists(path) for path in location.loaded)


def _keep_out(registry: Registry, deleted: Entries) -> list[McpStep]:
    """Stop a server from going back to the tool that it came from, once the user has deleted it there.

    It stays registered: a tool that has reset its file must not cost the only other copy of a token.
    """
    steps = []
    for name, server in list(registry.servers.items()):
        origins = registry.handling(name).origins or {}
        left = [tool for tool, origin in origins.items() if (tool, origin.name) in deleted]
        if not left:
            continue
        registry.add(name, replace(server, skip=tuple(dict.fromkeys([*server.skip, *left]))))
        registry.note(name, origins={tool: origin for tool, origin in origins.items() if tool not in left})
        detail = f"you deleted it here, so it stays out; `{VERB} remove {name}` takes it out of the other tools"
        steps += [McpStep("notice", tool, "", name, detail) for tool in left]
    return steps


def _keep_private(session: ServerSession, imported: Sequence[McpStep]) -> list[McpStep]:
    """Keep new servers out of the shared folder, where git could take a password that nobody has seen go there."""
    steps = []
    for step in imported:
        if step.action == "add":
            session.registry.note(step.server, is_private=True)
            detail = f"it stays on this machine; `{VERB} add {step.server} --shared` shares it"
            steps.append(McpStep("notice", "registry", "", step.server, detail))
    return steps


def sync_servers(
    database: Database, writer: SyncWriter | None, settings: SyncSettings, *, is_attended: bool
) -> list[McpStep]:
    """Import the tools' servers, and give them to every tool. With no writer, only say what would be done."""
    session = ServerSession(database, writer, settings)
    steps = [McpStep("notice", "registry", "", detail=notice) for notice in session.registry.notices]
    imported, entries = _import(session, settings)
    steps += [_as_of_registry(step) for step in imported]
    if session.shared.folder and not is_attended:
        steps += _keep_private(session, imported)
    steps += session.sync()
    if writer:
        save_part(database, _IMPORTED_PART, entries)
        save_part(database, _IN_USE_PART, True)
    return [step for step in steps if step.action != "ok"]


def stop_importing(database: Database) -> None:
    """Have `status` no longer look for servers to import."""
    save_part(database, _IN_USE_PART, False)


def _as_of_registry(step: McpStep) -> McpStep:
    """Make plain that an import changes the registry, since it is listed among changes to the tools' files."""
    if not step.is_change:
        return step
    return McpStep(step.action, "registry", "", step.server, f"{step.detail}, from {step.target}")


def check_imports(database: Database, settings: SyncSettings, disk: Disk) -> list[SetupCheck]:
    """Name the servers that `sync --all` would import, to a user who runs it. `disk` is given the files to watch."""
    if not load_part(database, _IN_USE_PART, bool):
        return []
    _watch(disk, select_locations(disk, replace(settings, only=())))
    try:
        steps, _ = _import(ServerSession(database, None, settings), settings)
    except Problem:  # the check of the registry names it
        return []
    return [
        SetupCheck("servers", "stale", f"{disk.short(step.path)}: {step.server}: to import", "syncmill sync --all")
        for step in steps
        if step.is_change
    ]


def _watch(disk: Disk, locations: Sequence[McpLocation]) -> None:
    for location in locations:
        for path in location.loaded:
            disk.exists(path)
            disk.exists(rules_path(location, path))
