"""Reading what agent-sync registered and applied. Its files are never changed."""

import os
from contextlib import suppress

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.server import Server, checked
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.mcp.shapes import read
from syncmill.sync.takeover.folder import in_folder, read_text
from syncmill.system.problem import Problem


def _specs(disk: Disk, folder: str) -> dict[str, str]:
    paths = disk.find(in_folder(disk, folder), "*.spec")
    return {os.path.basename(path).removesuffix(".spec"): path for path in paths}


def _lines(disk: Disk, path: str) -> list[str]:
    try:
        return read_text(disk, path).split("\n")
    except Unreadable as error:
        raise Problem(str(error), "") from None


def registered(disk: Disk) -> dict[str, str]:
    """The path of each server's spec."""
    return _specs(disk, "mcp.d")


def read_spec(disk: Disk, path: str) -> Server:
    values: dict[str, list[str]] = {key: [] for key in ("command", "arg", "env", "url", "header")}
    for key, _, value in (line.partition("=") for line in _lines(disk, path)):
        values.get(key, []).append(value)
    if url := "".join(values["url"][-1:]):
        pairs = (each.partition(":") for each in values["header"])
        return checked(Server(url=url, headers={key: value.strip() for key, _, value in pairs}))
    env = {key: value for key, _, value in (each.partition("=") for each in values["env"])}
    return checked(Server("".join(values["command"][-1:]), tuple(values["arg"]), env))


def _is_from(location: McpLocation, found: Server, spec: Server) -> bool:
    """It went through the vendors' commands: Gemini's and Qwen's swallow flags, and Codex's takes no header."""
    args = [found.args == spec.args]
    if location.name in ("gemini", "qwen"):
        remaining = iter(spec.args)
        args.append(any(each.startswith("-") for each in spec.args) and all(each in remaining for each in found.args))
    cut = {key: value.partition("=")[0] for key, value in spec.env.items()}
    return (
        (found.command, found.url) == (spec.command, spec.url)
        and any(args)
        and (found.env == spec.env or (location.name == "gemini" and found.env == cut))
        and (found.headers == spec.headers or (location.name == "codex" and not found.headers))
    )


def written_entries(disk: Disk, location: McpLocation, path: str, entries: dict[str, ServerEntry]) -> list[str]:
    """Those that agent-sync wrote into this file and that nobody has changed since."""
    sources, owned = registered(disk), []
    with suppress(Problem):
        owned = [os.path.realpath(line) for line in _lines(disk, in_folder(disk, "mcp-owned")) if line]
    specs = (sources if os.path.realpath(path) in owned else {}) | _specs(disk, f"mcp-applied/{location.name}")
    names = []
    for name in specs.keys() & entries.keys():
        with suppress(Problem):
            if name in sources:
                read_spec(disk, sources[name])  # one that could not be taken over must not count as removed
            if _is_from(location, checked(read(location.dialect, entries[name])), read_spec(disk, specs[name])):
                names.append(name)
    return sorted(names)
