"""Where each tool keeps its MCP servers, and in what shape. Files are relative to the target's directory."""

from dataclasses import dataclass, field
from typing import Any, Literal

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.targets import InstalledTarget, chosen, locate_all

_EVERYWHERE = ("command", "env", "url", "headers")


@dataclass(frozen=True)
class Tool:
    files: tuple[str, ...]
    """It loads them all. The first that exists is written, or else the last."""
    evidence: Literal["ran", "source", "docs", "snippet"]
    section: str = "mcpServers"
    is_list: bool = False
    preamble: str = ""
    """What a new file starts with."""
    types: tuple[str | None, str | None] = (None, None)
    """The `type` of a local server, and of a remote one."""
    command: str = "command"
    args: str | None = "args"
    """Without it, the command is a list."""
    env: str = "env"
    url: str = "url"
    headers: tuple[str, ...] = ("headers",)
    has_name: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)
    """Keys that it requires. They are written once, and are then the user's."""
    reference: str = "${%s}"
    expands: tuple[str, ...] = _EVERYWHERE
    expands_bare: tuple[str, ...] = ()
    """Where `$NAME` is a reference too."""
    inherits: bool = False
    """A local server gets the tool's own environment."""
    passed: str | None = None
    """The key that lists the variables to hand on."""
    bearer: str | None = None
    """The key that names the variable with a bearer token."""
    header_variables: str | None = None
    """The key that names a variable for each header."""


TOOLS = {
    "claude": Tool((".claude.json",), "ran", types=("stdio", "http")),
    "codex": Tool(
        ("config.toml",), "ran", "mcp_servers", headers=("http_headers",), expands=(), passed="env_vars",
        bearer="bearer_token_env_var", header_variables="env_http_headers",
    ),
    "gemini": Tool(("settings.json",), "ran", types=(None, "http"), expands_bare=_EVERYWHERE),
    "qwen": Tool(("settings.json",), "ran", url="httpUrl", expands_bare=_EVERYWHERE),
    "kimi-code": Tool(("mcp.json",), "ran", expands=(), inherits=True, bearer="bearerTokenEnvVar"),
    "opencode": Tool(
        ("opencode.jsonc", "opencode.json"), "ran", "mcp", types=("local", "remote"), args=None, env="environment",
        reference="{env:%s}",
    ),
    "cursor": Tool(("mcp.json",), "docs", reference="${env:%s}"),
    "windsurf": Tool(("windsurf/mcp_config.json",), "docs", url="serverUrl", reference="${env:%s}"),
    # A config.yaml of ours would stand in for the user's whole configuration, so none is created.
    "continue": Tool(
        ("config.yaml", "mcpServers/syncmill.yaml"), "source", is_list=True,
        preamble="name: syncmill\nversion: 0.0.1\nschema: v1\n", types=(None, "streamable-http"),
        headers=("requestOptions", "headers"), has_name=True, reference="${{ secrets.%s }}",
    ),
    "amp": Tool(("settings.jsonc", "settings.json"), "docs", "amp.mcpServers"),
    "goose": Tool(
        ("config.yaml",), "source", "extensions", types=("stdio", "streamable_http"), command="cmd", env="envs",
        url="uri", has_name=True, defaults={"enabled": True, "description": "", "timeout": 300},
        expands=("headers",), passed="env_keys",
    ),
    "copilot": Tool(
        ("mcp-config.json",), "docs", types=("local", "http"), defaults={"tools": ["*"]},
        expands=("env", "headers"), expands_bare=("env", "headers"),
    ),
    "zed": Tool(("settings.json",), "source", "context_servers", expands=()),
    "kiro": Tool(("settings/mcp.json",), "docs", expands=("env", "headers")),
    "junie": Tool(("mcp/mcp.json",), "snippet"),
    "crush": Tool(("crush.json",), "snippet", "mcp", types=("stdio", "http")),
    "roo": Tool(("mcp_settings.json",), "snippet", types=(None, "streamable-http"), reference="${env:%s}"),
    "cline": Tool(("cline_mcp_settings.json",), "snippet", types=(None, "streamableHttp"), reference="${env:%s}"),
}  # fmt: skip


@dataclass(frozen=True)
class McpLocation:
    """A tool as it is on this machine."""

    name: str
    tool: Tool
    paths: tuple[str, ...]
    installed: bool


def select_locations(disk: Disk, settings: SyncSettings) -> list[McpLocation]:
    """Installed or not."""
    names = chosen(settings, TOOLS)
    places = (place for place in locate_all(disk, settings) if place.name in names)
    return [McpLocation(place.name, TOOLS[place.name], _paths(disk, place), place.installed) for place in places]


def _paths(disk: Disk, place: InstalledTarget) -> tuple[str, ...]:
    # Claude's file lies beside its directory, unless that has been moved.
    is_beside = place.name == "claude" and not disk.variable("CLAUDE_CONFIG_DIR")
    return tuple(f"{disk.home if is_beside else place.directory}/{name}" for name in TOOLS[place.name].files)
