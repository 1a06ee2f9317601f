"""Where each tool's MCP settings are on this machine."""

from dataclasses import dataclass

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.targets import MCP_DIALECTS, InstalledTarget, chosen, locate_all
from syncmill.sync.targets.description import McpDialect
from syncmill.sync.targets.installed import moved_path


@dataclass(frozen=True)
class McpLocation:
    """The files in which one tool keeps its MCP servers."""

    name: str
    dialect: McpDialect
    paths: tuple[str, ...]
    installed: bool
    directory: str = ""
    channels: tuple[str, ...] = ()
    """The files to write when git can take the usual one."""

    @property
    def loaded(self) -> tuple[str, ...]:
        """Every file from which the tool takes servers."""
        return tuple(dict.fromkeys((*self.paths, *self.channels)))

    def why_unread(self, path: str) -> str:
        """Say which form of the tool does not load this file, if any."""
        return self.dialect.last_is_unread if self.paths and path == self.paths[-1] else ""

    def preamble(self, path: str) -> str:
        """What a new file at this path starts with."""
        dialect = self.dialect
        is_channel = any(path.endswith(f"/{name}") for name in dialect.channels if name not in dialect.files)
        return dialect.channel_preamble if is_channel else dialect.preamble


def select_locations(disk: Disk, settings: SyncSettings) -> list[McpLocation]:
    """Locate the settings of every chosen tool that has MCP, installed or not."""
    names = chosen(settings, MCP_DIALECTS)
    return [_locate(disk, target) for target in locate_all(disk, settings) if target.name in names]


def _locate(disk: Disk, target: InstalledTarget) -> McpLocation:
    dialect = MCP_DIALECTS[target.name]
    directory = target.directory
    if dialect.in_home_unless and not disk.variable(dialect.in_home_unless):
        directory = disk.home
    paths = tuple(disk.expand(name) if name.startswith("~") else f"{directory}/{name}" for name in dialect.files)
    if moved := moved_path(disk, dialect.moved_by):
        paths = (moved,)
    channels = tuple(f"{directory}/{name}" for name in dialect.channels)
    if dialect.first_channel_unless and disk.variable(dialect.first_channel_unless):
        channels = channels[1:]
    return McpLocation(target.name, dialect, paths, target.installed, target.directory, channels)
