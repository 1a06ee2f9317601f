"""Printing, installing and removing hooks and timers."""

import os
import shlex
import shutil
from contextlib import suppress
from typing import Any, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.hooks import settings, timers
from syncmill.sync.hooks.commands import FoundCommand, commands_in, with_command
from syncmill.sync.hooks.launcher import choices_among, install_launcher, remove_launcher
from syncmill.sync.hooks.snippets import LAUNCHER, MARK, Duties, duties_in, entry, hook_command, plugin
from syncmill.sync.records import load_part, save_part
from syncmill.sync.targets import ALIASES, HOOKS, chosen, locate_all
from syncmill.sync.targets.description import Hook
from syncmill.sync.writer import SyncWriter
from syncmill.system.places import is_relocated
from syncmill.system.problem import Problem

_PART = "hooks"
_ABSENT = -1
"""The depth of a file that did not exist."""
_FILE_ONLY = 1
"""The depth of a file that had no hooks."""


class Snippet(NamedTuple):
    """Text for a person to add to a file."""

    tool: str
    path: str
    text: str


class InstalledHook(NamedTuple):
    """The record of a hook or a timer that we put into a file."""

    tool: str
    depth: int = _ABSENT
    """How much of the way to its list of hooks the file had before."""


def load_installed(database: Database) -> dict[str, InstalledHook]:
    """Load the records of the hooks and timers that were installed on this machine, by path."""
    return load_part(database, _PART, dict[str, InstalledHook]) or {}


class Installer:
    """Installs and removes hooks and timers, collecting what changed and what failed.

    With no writer, it only says what it would change.
    """

    def __init__(self, sync: SyncSettings, database: Database, writer: SyncWriter | None) -> None:
        self.disk = Disk()
        self._settings = sync
        self._writer = writer
        self.places = {place.name: place for place in locate_all(self.disk, sync) if place.name in HOOKS}
        self.installed = load_installed(database)
        self.changed: list[tuple[str, str]] = []
        """The tool and the path of each change."""
        self.problems: list[str] = []

    def tools_meant(self, name: str | None) -> list[str]:
        """List the one tool or timer that is named, or else each installed tool that `only` and `skip` leave."""
        if name:
            return [ALIASES.get(name, name)]
        wanted = chosen(self._settings, HOOKS)
        return [tool for tool, place in self.places.items() if place.installed and tool in wanted]

    def path(self, tool: str) -> str:
        """The file that holds a tool's hook."""
        return os.path.join(self.places[tool].directory, HOOKS[tool].file)

    def commands(self, tool: str) -> list[FoundCommand]:
        """Our commands in a tool's file, whichever machine put them there."""
        try:
            return commands_in(decode(self.disk.read(self.path(tool)) or b""))
        except Unreadable:
            return []

    def snippets(self, tool: str, duties: Duties) -> list[Snippet]:
        """What a person would add by hand to get this tool's hook, or this timer."""
        if tool == "cron":
            return [Snippet(tool, "crontab", timers.cron_line(duties))]
        if tool in timers.TIMERS:
            return [Snippet(tool, path, text) for path, text in timers.timer_files(tool, self.disk, duties).items()]
        if HOOKS[tool].shape == "plugin":
            text = plugin(tool, duties)
        else:
            text = settings.with_item(HOOKS[tool], "", entry(tool, duties))
        return [Snippet(tool, self.path(tool), text)]

    def notices(self, tool: str) -> list[str]:
        """What a person should know or do once the snippets are in place."""
        if tool in HOOKS:
            notice = HOOKS[tool].notice
            return [notice] if notice else []
        if tool == "cron":
            return []
        return [f"then run: {shlex.join(command)}" for command in timers.start_commands(tool, self.disk)]

    def change(self, tool: str, duties: Duties, *, install: bool) -> None:
        """Install or remove a tool's hook, or a timer. A failure goes into `problems`."""
        try:
            if tool in timers.TIMERS:
                self._change_timer(tool, install, duties)
            else:
                self._change_hook(tool, install, duties)
        except Problem as problem:
            self.problems.append(f"{tool}: {problem.cause}")

    def install_launcher(self) -> None:
        """Write the launcher, with the variables of this command. A failure goes into `problems`."""
        if not self._writer:
            return
        try:
            install_launcher(self._writer, choices_among(os.environ))
        except Problem as problem:
            self.problems.append(f"{LAUNCHER} is not written, so syncmill must be on the PATH: {problem.cause}")

    def remove_launcher(self, *, even_if_synced: bool) -> None:
        """Remove the launcher. A failure goes into `problems`."""
        if not self._writer:
            return
        try:
            remove_launcher(self._writer, even_if_synced=even_if_synced)
        except Problem as problem:
            self.problems.append(f"{LAUNCHER} is left alone: {problem.cause}")

    def upgrade(self, tool: str) -> None:
        """Put today's command in the place of each that holds a machine's path. Raises Problem."""
        path = self.path(tool)
        content = self.disk.read(path) or b""
        text = decode(content)
        for command in reversed(commands_in(text)):
            if command.program:
                text = with_command(text, command, hook_command(tool, command.duties))
        self._write(tool, path, content, text.encode())

    def _is_from_elsewhere(self, tool: str) -> bool:
        """True if the tool has a hook that this machine did not install, as one that came with the dotfiles."""
        return self.path(tool) not in self.installed and bool(self.commands(tool))

    def _change_hook(self, tool: str, install: bool, duties: Duties) -> None:
        if install and not self.places[tool].installed:
            raise Problem(f"it is not installed: there is no {self.disk.short(self.places[tool].directory)}", "")
        if install and self._is_from_elsewhere(tool):
            found = self.commands(tool)
            duties = duties_in(" ".join([hook_command(tool, duties), *(command.text for command in found)]))
            if [command.text for command in found] == [hook_command(tool, duties)]:
                return  # with no record, so that a revert here leaves it to the other machines
        paths = [self.path(tool)]
        if not install:
            # A variable may have moved the tool since.
            paths += [path for path, record in self.installed.items() if record.tool == tool]
        for path in dict.fromkeys(paths):
            if HOOKS[tool].shape == "plugin":
                self._change_own_file(tool, path, plugin(tool, duties) if install else None)
            else:
                self._change_settings(tool, path, install, duties)

    def _change_settings(self, tool: str, path: str, install: bool, duties: Duties) -> None:
        """Add our item to a file of the user's, or take it out."""
        try:
            content = self.disk.read(path)
            if not install and MARK.encode() not in (content or b""):
                self._record(path, None)
                return
            item = entry(tool, duties) if install else None
            text, depth = self._edited_settings(HOOKS[tool], path, content, item)
        except (Unreadable, RecursionError) as fault:
            raise self._left_alone(path, fault) from None
        if install:
            self._record(path, InstalledHook(tool, depth))
        only_held_ours = not text and depth == _ABSENT
        self._write(tool, path, content, None if only_held_ours else text.encode())
        if not install:
            self._record(path, None)
            if MARK in text:
                raise Problem(f"{self.disk.short(path)} has our command among your own hooks; delete it there", "")

    def _edited_settings(
        self, hook: Hook, path: str, content: bytes | None, item: dict[str, Any] | None
    ) -> tuple[str, int]:
        """The file's text with this item as the only one of ours, or with none, and its depth before it had any."""
        text = decode(content or b"")
        present = settings.ours(hook, text)
        if present and path in self.installed:
            depth = self.installed[path].depth
        elif present:
            depth = _FILE_ONLY
        elif content is None:
            depth = _ABSENT
        else:
            depth = settings.depth_of(hook, text)
        if present == [item]:
            return text, depth
        if present:
            text = settings.without_ours(hook, text, depth)
        if item:
            text = settings.with_item(hook, text, item)
        return text, depth

    def _change_own_file(self, tool: str, path: str, text: str | None) -> None:
        """Write a file that is wholly ours, or with no text remove it."""
        content = self._read_own_file(path)
        if text:
            self._record(path, InstalledHook(tool))
            self._write(tool, path, content, text.encode())
        else:
            self._write(tool, path, content, None)
            self._record(path, None)

    def _read_own_file(self, path: str) -> bytes | None:
        """Read a file that should be wholly ours. Raises Problem if it is someone else's."""
        try:
            content = self.disk.read(path)
        except Unreadable as fault:
            raise self._left_alone(path, fault) from None
        if content is not None and MARK.encode() not in content:
            raise self._left_alone(path, "it is not ours")
        return content

    def _change_timer(self, timer: str, install: bool, duties: Duties) -> None:
        if is_relocated():
            raise Problem("a timer is for your real home, so not while AGENT_SYNC_HOME is set", "")
        if not shutil.which(timers.PROGRAMS[timer]):
            raise Problem(f"there is no `{timers.PROGRAMS[timer]}` here", "")
        if timer == "cron":
            self._change_crontab(install, duties)
            return
        wanted = timers.timer_files(timer, self.disk, duties)
        present = [self._read_own_file(path) for path in wanted]
        if any(present) and self._writer:
            with suppress(Problem):  # it was never started
                timers.call(timers.stop_command(timer))
        for path, text in wanted.items():
            self._change_own_file(timer, path, text if install else None)
        if install and self._writer:
            link = timers.systemd_link(self.disk)
            if timer == "systemd" and not os.path.lexists(link):
                self._writer.hide(link)
            for command in timers.start_commands(timer, self.disk):
                timers.call(command)

    def _change_crontab(self, install: bool, duties: Duties) -> None:
        old = timers.read_crontab()
        theirs = [line for line in old.splitlines(keepends=True) if not line.rstrip().endswith(MARK.encode())]
        new = b"".join(theirs)
        if install:
            if new and not new.endswith(b"\n"):
                new += b"\n"
            new += os.fsencode(timers.cron_line(duties))
            self._record("crontab", InstalledHook("cron"))
        if new != old:
            if self._writer:
                self._writer.keep_for_good("crontab", old)
                timers.call(["crontab", "-"], new)
            self.changed.append(("cron", "crontab"))
        if not install:
            self._record("crontab", None)

    def _record(self, path: str, installed: InstalledHook | None) -> None:
        """Remember what a file has of ours, or with None forget it."""
        self.installed.pop(path, None)
        if installed:
            self.installed[path] = installed
        if self._writer:
            save_part(self._writer.database, _PART, self.installed)

    def _write(self, tool: str, path: str, old: bytes | None, new: bytes | None) -> None:
        """Replace a file after a backup. None stands for no file."""
        if old == new:
            return
        if self._writer:
            try:
                if old is not None:
                    self._writer.keep_for_good(path, old)
                self._writer.replace(path, old, new)
            except Problem as problem:
                raise self._left_alone(path, problem.cause) from None
            if new is None:
                self._writer.forget(os.path.realpath(path))
            self._writer.save()
        self.changed.append((tool, path))

    def _left_alone(self, path: str, why: object) -> Problem:
        return Problem(f"{self.disk.short(path)} is left alone: {why}", "")


def remove_all(sync: SyncSettings, writer: SyncWriter) -> Installer:
    """Remove every hook and timer on record, and the launcher. The installer says what changed."""
    installer = Installer(sync, writer.database, writer)
    for tool in dict.fromkeys(record.tool for record in installer.installed.values()):
        installer.change(tool, Duties(), install=False)
    installer.remove_launcher(even_if_synced=True)
    return installer
