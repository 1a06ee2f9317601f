"""Choosing the file through which a tool gets private text: its usual one, or a channel if git can take that."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.exposure import Exposure, Standing
from syncmill.sync.instructions import setting_block
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.outputs import Output, Place
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.records import State, load_state
from syncmill.sync.repository import link_fault
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import BUILT_IN, CANON, LOCAL_CANON, Channel, InstalledTarget
from syncmill.system.places import config_file, state_directory


class Route(NamedTuple):
    """Where a tool's general block goes."""

    tool: InstalledTarget
    usual: Standing
    """Of the tool's usual file. If it is exposed, no private text goes there."""
    place: Place | None
    """The usual file or a channel. None if git can take them all."""

    @property
    def file(self) -> str:
        """The file that the block is in, or else the usual one."""
        return self.place.path if self.place else self.tool.file


class Router:
    """Finds a place that git cannot take for each block."""

    def __init__(self, disk: Disk, state: State, gatherer: Gatherer) -> None:
        self._disk = disk
        self._state = state
        self._gatherer = gatherer
        self.exposure = Exposure(disk)

    def route(self, tool: InstalledTarget) -> Route:
        usual = self.standing(tool.file, preamble=tool.target.preamble)
        if not usual.is_exposed:
            return Route(tool, usual, Place(tool.file, tool.target.preamble))
        for channel in _channels_of(tool):
            place = self._place(tool, channel)
            if place:
                return Route(tool, usual, place)
        return Route(tool, usual, None)

    def reroute(self, output: Output) -> tuple[Output | None, str]:
        """Find a place for a project's facts or a conditional rule. If there is none, say why."""
        if output.is_in_checkout and link_fault(output.path):
            return None, link_fault(output.path)
        standing = self.standing(output.path, preamble=output.preamble, stays_ours=output.is_in_checkout)
        if not standing.is_exposed:
            return output, ""
        if output.local_path and not self.standing(output.local_path).is_exposed:
            return output._replace(path=output.local_path), ""
        return None, standing.reason

    def standing(self, path: str, *, preamble: str = "", stays_ours: bool = False) -> Standing:
        """Say how a file stands with git.

        One that we made and hid becomes the user's once they write their own text in it, since they may mean to
        commit that. `stays_ours` is for a file that nobody would commit.
        """
        real = os.path.realpath(path)
        written = self._state.written.get(real)
        standing = self.exposure.of(path, is_ours=bool(written and written.created))
        if standing.is_exposed or (standing.is_safe and not standing.is_hidden):
            return standing
        if stays_ours or os.path.basename(path).startswith("syncmill"):
            return standing
        source = self._state.sources.get(real)
        if source and source.held_back:  # git must not be shown a secret
            return standing
        own_text = self._gatherer.file(path).parts.outside.removeprefix(preamble).strip()
        return standing._replace(kind="exposed", reason="git would pick it up") if own_text else standing

    def _place(self, tool: InstalledTarget, channel: Channel) -> Place | None:
        """Return a channel's place on this machine, unless git can take it or something else is in its way."""
        path = self._path(tool, channel.file)
        if self.standing(path, stays_ours=True).is_exposed:
            return None
        file = self._gatherer.file(path)
        if channel.setting and not file.fault and not setting_block.has_room(file.parts, channel.setting):
            return None
        pointer = None
        if channel.pointer:
            pointer = channel.pointer._replace(file=self._path(tool, channel.pointer.file))
            if not self._can_hold(pointer.file, pointer.text):
                return None
        return Place(path, channel.preamble, channel.setting, pointer, self._other_readers(tool, channel))

    def _can_hold(self, path: str, text: str) -> bool:
        with suppress(Unreadable):
            content = self._disk.read(path)
            return not self.exposure.of(path).is_exposed if content is None else content == text.encode()
        return False

    def _path(self, tool: InstalledTarget, name: str) -> str:
        return self._disk.expand(name) if name.startswith("~") else os.path.join(tool.directory, name)

    def _other_readers(self, tool: InstalledTarget, channel: Channel) -> tuple[str, ...]:
        """Name the other installed tools that load a channel which belongs to no one tool."""
        readers = []
        for target in BUILT_IN:
            if target.name == tool.name or not channel.file.startswith("~") or channel.file not in target.also_loads:
                continue
            folders = map(self._disk.expand, (target.directory, *target.also_in))
            is_moved = any(self._disk.variable(moved.partition("/")[0]) for moved in target.moved_by)
            if is_moved or any(map(self._disk.is_directory, folders)):
                readers.append(target.name)
        return tuple(readers)


def _channels_of(tool: InstalledTarget) -> Sequence[Channel]:
    if tool.name == CANON:
        beside_settings = os.path.join(os.path.dirname(config_file()), LOCAL_CANON)
        return [Channel(beside_settings), Channel(os.path.join(state_directory(), LOCAL_CANON))]
    # ~/.cline keeps the same folder under a small letter.
    if tool.directory.endswith("/.cline"):
        return [Channel(channel.file.lower()) for channel in tool.target.channels]
    return tool.target.channels


def find_routes(disk: Disk, settings: Settings, targets: Sequence[InstalledTarget]) -> dict[str, Route]:
    """Route each installed target, by its name, without planning a sync."""
    state = load_state(open_database())
    gatherer = Gatherer(disk, settings.sync, state, Projects(disk, settings, targets), SecretScanner())
    router = Router(disk, state, gatherer)
    return {tool.name: router.route(tool) for tool in targets if tool.installed}
