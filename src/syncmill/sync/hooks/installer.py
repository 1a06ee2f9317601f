"""Printing, installing and removing hooks and timers."""

import os
import shlex
import shutil
from contextlib import suppress
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.hooks import settings, timers
from syncmill.sync.hooks.snippets import MARK, entry, plugin
from syncmill.sync.records import load_part, save_part
from syncmill.sync.targets import HOOKS, locate_all
from syncmill.sync.writer import SyncWriter
from syncmill.system.places import is_relocated
from syncmill.system.problem import Problem

_PART = "hooks"
_ABSENT = -1


class Snippet(NamedTuple):
    tool: str
    path: str
    text: str


class Installed(NamedTuple):
    tool: str
    depth: int = _ABSENT
    """How much of the way to its list of hooks the file had before."""


class Installer:
    """With no writer, it only says what it would change."""

    def __init__(self, sync: SyncSettings, writer: SyncWriter | None) -> None:
        self.disk, self._writer = Disk(), writer
        self.places = {place.name: place for place in locate_all(self.disk, sync) if place.name in HOOKS}
        self.installed = (writer and load_part(writer.database, _PART, dict[str, Installed])) or {}
        self.changed: list[tuple[str, str]] = []
        self.problems: list[str] = []

    def _path(self, tool: str) -> str:
        return os.path.join(self.places[tool].directory, HOOKS[tool].file)

    def snippets(self, tool: str, *, lessons: bool) -> list[Snippet]:
        if tool == "cron":
            return [Snippet(tool, "crontab", timers.cron_line())]
        if tool in timers.TIMERS:
            return [Snippet(tool, *each) for each in timers.timer_files(tool, self.disk).items()]
        if HOOKS[tool].shape == "plugin":
            return [Snippet(tool, self._path(tool), plugin(tool, lessons=lessons))]
        return [Snippet(tool, self._path(tool), settings.with_item(HOOKS[tool], "", entry(tool, lessons=lessons)))]

    def notices(self, tool: str) -> list[str]:
        if tool in HOOKS:
            return [*filter(None, [HOOKS[tool].notice])]
        commands = [] if tool == "cron" else timers.start_commands(tool, self.disk)
        return [f"then run: {shlex.join(command)}" for command in commands]

    def change(self, tool: str, *, install: bool, lessons: bool = False) -> None:
        try:
            if tool in timers.TIMERS:
                self._change_timer(tool, install)
                return
            if install and not self.places[tool].installed:
                raise Problem(f"it is not installed: there is no {self.disk.short(self.places[tool].directory)}", "")
            # A variable may have moved the tool since.
            earlier = [path for path, each in self.installed.items() if each.tool == tool and not install]
            for path in dict.fromkeys([self._path(tool), *earlier]):
                if HOOKS[tool].shape == "plugin":
                    self._change_file(tool, path, plugin(tool, lessons=lessons) if install else None)
                else:
                    self._change_settings(tool, path, install, lessons)
        except Problem as problem:
            self.problems.append(f"{tool}: {problem.cause}")

    def _record(self, path: str, installed: Installed | None) -> None:
        self.installed.pop(path, None)
        self.installed |= {path: installed} if installed else {}
        if self._writer:
            save_part(self._writer.database, _PART, self.installed)

    def _left_alone(self, path: str, why: object) -> Problem:
        return Problem(f"{self.disk.short(path)} is left alone: {why}", "")

    def _write(self, tool: str, path: str, old: bytes | None, new: bytes | None) -> None:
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

    def _change_settings(self, tool: str, path: str, install: bool, lessons: bool) -> None:
        hook, item = HOOKS[tool], entry(tool, lessons=lessons)
        try:
            content = self.disk.read(path)
            if not install and MARK.encode() not in (content or b""):
                self._record(path, None)
                return
            text = decode(content or b"")
            present = settings.ours(hook, text)
            depth = settings.depth_of(hook, text) if content is not None else _ABSENT
            depth = self.installed[path].depth if present and path in self.installed else depth
            if present and not (install and present == [item]):
                text = settings.without_ours(hook, text, depth)
            if install and present != [item]:
                text = settings.with_item(hook, text, item)
        except Unreadable as fault:
            raise self._left_alone(path, fault) from None
        if install:
            self._record(path, Installed(tool, depth))
        self._write(tool, path, content, text.encode() if text or depth != _ABSENT else None)
        if not install:
            self._record(path, None)
            if MARK in text:
                raise Problem(f"{self.disk.short(path)} has our command among your own hooks; delete it there", "")

    def _own_file(self, path: str) -> bytes | None:
        try:
            content = self.disk.read(path)
        except Unreadable as fault:
            raise self._left_alone(path, fault) from None
        if content is not None and MARK.encode() not in content:
            raise self._left_alone(path, "it is not ours")
        return content

    def _change_file(self, tool: str, path: str, text: str | None) -> None:
        content = self._own_file(path)
        if text:
            self._record(path, Installed(tool))
        self._write(tool, path, content, text.encode() if text else None)
        if not text:
            self._record(path, None)

    def _change_timer(self, timer: str, install: bool) -> None:
        if is_relocated():
            raise Problem("a timer is for your real home, so not while AGENT_SYNC_HOME is set", "")
        if not shutil.which(timers.PROGRAMS[timer]):
            raise Problem(f"there is no `{timers.PROGRAMS[timer]}` here", "")
        if timer == "cron":
            self._change_crontab(install)
            return
        wanted = timers.timer_files(timer, self.disk)
        present = [self._own_file(path) for path in wanted]
        if any(present) and self._writer:
            with suppress(Problem):  # it was never started
                timers.call(timers.stop_command(timer))
        for path, text in wanted.items():
            self._change_file(timer, path, text if install else None)
        for command in timers.start_commands(timer, self.disk) if install and self._writer else ():
            timers.call(command)

    def _change_crontab(self, install: bool) -> None:
        old = timers.read_crontab()
        lines = [line for line in old.splitlines(keepends=True) if not line.rstrip().endswith(MARK.encode())]
        new = b"".join(lines)
        if install:
            new += b"\n" * (new[-1:] not in b"\n") + os.fsencode(timers.cron_line())
            self._record("crontab", Installed("cron"))
        if new != old:
            if self._writer:
                self._writer.keep_for_good("crontab", old)
                timers.call(["crontab", "-"], new)
            self.changed.append(("cron", "crontab"))
        if not install:
            self._record("crontab", None)


def remove_all(sync: SyncSettings, writer: SyncWriter) -> Installer:
    installer = Installer(sync, writer)
    for tool in dict.fromkeys([each.tool for each in installer.installed.values()]):
        installer.change(tool, install=False)
    return installer
