"""What can be said of a target. Paths are relative to its directory, unless they start with `~`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Format = Literal["rules", "facts", "codex-summary", "codex-handbook", "goose"]
RuleStyle = Literal["claude", "cursor", "continue", "kiro", "copilot"]
ProjectKey = Literal["slug", "gemini"]

LOCAL_CANON = "canon.local.md"
"""Takes the canon's block where git can take its usual file."""

SERVER_FIELDS = ("command", "env", "url", "headers")
"""The parts of an MCP server in which a variable can be named."""


@dataclass(frozen=True)
class MemoryStore:
    """Files in which an agent keeps what it has learned."""

    pattern: str
    format: Format = "facts"
    project: ProjectKey | None = None
    """How the pattern's first `*` names a project. Without it, the store is about the user."""
    archivable: bool = True
    """False where the agent generates the file, and would only miss it."""


class Pointer(NamedTuple):
    """A small file that has a tool load a channel."""

    file: str
    text: str


@dataclass(frozen=True)
class Channel:
    """A file that a tool loads in addition to its usual one. It takes our block where git can take the usual one."""

    file: str
    preamble: str = ""
    """What a new file starts with."""
    setting: str = ""
    """The key whose value the block is, if the file is TOML."""
    pointer: Pointer | None = None


@dataclass(frozen=True, kw_only=True)
class McpDialect:
    """Where a tool keeps its MCP servers, and how it spells one."""

    files: tuple[str, ...]
    """The tool loads them all. The first that exists is written, or else the last."""
    evidence: Literal["ran", "source", "docs", "snippet"]
    """How the shape is known. With `snippet` it is unconfirmed, so it is printed and never written."""
    in_home_unless: str | None = None
    """A variable. While it is unset, the files lie in the home and not in the tool's directory."""
    moved_by: tuple[str, ...] = ()
    """For a file with variables of its own: each with any path to add to its value. The first that is set wins."""
    last_is_unread: str = ""
    """Says which form of the tool does not load the last of the files. Our entries leave that as soon as they can."""
    section: str = "mcpServers"
    is_list: bool = False
    """The section is a list of servers, and not a table of them by name."""
    preamble: str = ""
    """What a new file starts with."""

    type_key: str = "type"
    local_type: str | None = None
    """The `type` of a server that has a command."""
    remote_type: str | None = None
    """The `type` of a server that has a URL."""
    command: str = "command"
    splits_command: bool = False
    """The command is split into words, as by a shell."""
    args: str | None = "args"
    """Without it, the command is a list."""
    env: str = "env"
    url: str = "url"
    headers: tuple[str, ...] = ("headers",)
    """The keys that lead to the headers."""
    inner_table: str | None = None
    """A table in which the tool may keep some of these keys. It is read, and never written."""
    has_name: bool = False
    """An entry holds its own `name`."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Keys that the tool requires. They are written once, and are then the user's."""

    reference: str = "${%s}"
    """How a value names a variable."""
    expands: tuple[str, ...] = SERVER_FIELDS
    """Where such a reference works."""
    expands_bare: tuple[str, ...] = ()
    """Where `$NAME` is a reference too."""
    evaluates: Mapping[str, str] = field(default_factory=dict)
    """For a part of a server, a pattern of what the tool would run or unescape in a value, and not take as text."""
    inherits: bool = False
    """A local server gets the tool's own environment."""
    passed: str | None = None
    """The key that lists the variables to hand on."""
    bearer: str | None = None
    """The key that names the variable with a bearer token."""
    header_variables: str | None = None
    """The key that names a variable for each header."""

    allow: str | None = None
    """The key that lists the only tools of a server that are on."""
    deny: str | None = None
    """The key that lists the tools of a server that are off."""
    permissions: Literal["claude", "opencode"] | None = None
    """The style of the permission settings that switch a server's tool off, where no key of its entry does."""

    channels: tuple[str, ...] = ()
    """Further files that the tool loads, for when git can take the usual one. The first that git cannot is written."""
    first_channel_unless: str | None = None
    """A variable. While it is set, the tool does not load the first of the channels."""
    channel_preamble: str = ""
    """What a new channel starts with."""


@dataclass(frozen=True, kw_only=True)
class SkillSupport:
    """Where a tool finds skills, slash commands and subagents."""

    folders: tuple[str, ...]
    """Every folder that it reads skills from, the best to write to first."""
    merges: bool = False
    """It lists a name once, however many of its folders have it."""
    commands: tuple[str, ...] = ()
    """The folders of its slash commands. `sync/skills/formats` says how it writes one."""
    subagents: tuple[str, ...] = ()
    """The folders of its subagents."""


@dataclass(frozen=True, kw_only=True)
class Hook:
    """How a tool is told to run a command when a turn ends."""

    file: str
    shape: Literal["json", "toml", "plugin"]
    # `SessionEnd` would be rarer, but some cut it short and others skip it when they are not interactive.
    event: str = "Stop"
    ticks_per_second: int = 1
    """The unit of its timeout: 1000 for milliseconds."""
    notice: str = ""
    """What a person should know on installing it."""


@dataclass(frozen=True, kw_only=True)
class Target:
    """All that sync knows of one tool. A name, a directory and a file are enough for its instructions."""

    name: str
    aliases: tuple[str, ...] = ()

    # Where it is.
    directory: str
    moved_by: tuple[str, ...] = ()
    """Each a variable, with any path to add to its value. The first that is set wins."""
    also_in: tuple[str, ...] = ()
    """Other directories that show it is installed, and that serve if the usual one is absent."""

    # Its instructions and memories, for `sync`.
    file: str
    """Holds our block. If it is in a rules folder, the whole file is ours."""
    channels: tuple[Channel, ...] = ()
    """The best first. Each is also among `also_loads`, so that the user's own text in it is gathered."""
    shadowed_by: str | None = None
    """A file that the tool reads instead, if it has any text."""
    also_loads: tuple[str, ...] = ()
    stores: tuple[MemoryStore, ...] = ()
    imports: Literal["anywhere", "below"] | None = None
    """Which `@path` words it expands."""
    max_characters: int | None = None
    warns_above_bytes: int | None = None
    preamble: str = ""
    """What a new file starts with."""
    conditional: tuple[RuleStyle, str] | None = None
    """How it writes a conditional rule, and where."""
    project_file: str | None = None
    """Its private channel: `{slug}` and `{gemini}` name the project, and `{root}` is the checkout."""
    text_through: str = ""
    """The target that keeps the block in this one's file. This one is then neither gathered nor written to."""
    unread: str = ""
    """Why the tool does not load its block, and what to do instead. The block is then never reported as synced."""
    caveat: str = ""
    """Which versions of the tool may not load its block."""

    # The rest of its set-up. A verb passes over a target that says nothing for it.
    mcp: McpDialect | None = None
    skills: SkillSupport | None = None
    hook: Hook | None = None
    project_rules: tuple[str, ...] = ()
    """Its own rules files, relative to a project. `sync link --import` copies from them."""
