"""Reading what agent-sync registered and applied. Its files are never changed."""

import os
from collections import defaultdict
from contextlib import suppress

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.server import Server, checked
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.mcp.shapes import read
from syncmill.sync.takeover.folder import in_folder, read_text
from syncmill.system.problem import Problem


def _specs(disk: Disk, folder: str) -> dict[str, str]:
    """The path of each server's spec in one of agent-sync's folders."""
    paths = disk.find(in_folder(disk, folder), "*.spec")
    return {os.path.basename(path).removesuffix(".spec"): path for path in paths}


def _lines(disk: Disk, path: str) -> list[str]:
    try:
        return read_text(disk, path).split("\n")
    except Unreadable as error:
        raise Problem(str(error), "") from None


def registered(disk: Disk) -> dict[str, str]:
    """The path of each registered server's spec."""
    return _specs(disk, "mcp.d")


def _split(lines: list[str], separator: str) -> dict[str, str]:
    pairs = {}
    for line in lines:
        key, _, value = line.partition(separator)
        pairs[key] = value
    return pairs


def read_spec(disk: Disk, path: str) -> Server:
    """Read a spec, which has a `key=value` on each line. Of several commands or URLs, the last counts."""
    values: defaultdict[str, list[str]] = defaultdict(list)
    for line in _lines(disk, path):
        key, _, value = line.partition("=")
        values[key].append(value)
    url = values["url"][-1] if values["url"] else ""
    if url:
        headers = {key: value.strip() for key, value in _split(values["header"], ":").items()}
        return checked(Server(url=url, headers=headers))
    command = values["command"][-1] if values["command"] else ""
    return checked(Server(command, tuple(values["arg"]), _split(values["env"], "=")))


def _lacks_only_some(found: tuple[str, ...], given: tuple[str, ...]) -> bool:
    """Whether the found arguments are among the given ones, in the same order."""
    remaining = iter(given)
    return all(argument in remaining for argument in found)


def _is_from(tool: str, found: Server, spec: Server) -> bool:
    """Whether a tool's server is what agent-sync made of this spec.

    It went through the vendors' commands: Gemini's and Qwen's swallow flags, Gemini's cuts a variable's value at an
    `=`, and Codex's takes no header.
    """
    if found.command != spec.command or found.url != spec.url:
        return False
    may_have_lost_flags = tool in ("gemini", "qwen") and any(argument.startswith("-") for argument in spec.args)
    has_args = found.args == spec.args or (may_have_lost_flags and _lacks_only_some(found.args, spec.args))
    cut_env = {key: value.partition("=")[0] for key, value in spec.env.items()}
    has_env = found.env == spec.env or (tool == "gemini" and found.env == cut_env)
    has_headers = found.headers == spec.headers or (tool == "codex" and not found.headers)
    return has_args and has_env and has_headers


def _owned_files(disk: Disk) -> list[str]:
    """The settings files that agent-sync lists as its own."""
    try:
        return [os.path.realpath(line) for line in _lines(disk, in_folder(disk, "mcp-owned")) if line]
    except Problem:
        return []


def written_entries(disk: Disk, location: McpLocation, path: str, entries: dict[str, ServerEntry]) -> list[str]:
    """The names of the entries that agent-sync wrote into this file, and that nobody has changed since."""
    sources = registered(disk)
    specs = _specs(disk, f"mcp-applied/{location.name}")
    if os.path.realpath(path) in _owned_files(disk):
        specs = sources | specs
    names = []
    for name in specs.keys() & entries.keys():
        with suppress(Problem):
            if name in sources:
                read_spec(disk, sources[name])  # one that could not be taken over must not count as removed
            found = checked(read(location.dialect, entries[name]))
            if _is_from(location.name, found, read_spec(disk, specs[name])):
                names.append(name)
    return sorted(names)
