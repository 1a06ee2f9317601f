"""Checking the hooks and timers, and mending after each sync what can be mended without the user."""

import os
import plistlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk, Unreadable, is_writable
from syncmill.sync.hooks import timers
from syncmill.sync.hooks.commands import FoundCommand, program_of, words_of
from syncmill.sync.hooks.installer import Installer
from syncmill.sync.hooks.launcher import (
    choices_among,
    install_launcher,
    is_runnable,
    keep_launcher,
    launcher_fault,
    why_no_launcher,
)
from syncmill.sync.hooks.snippets import LAUNCHER, MARK, Duties
from syncmill.sync.targets import ALIASES, HOOKS
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_SYNC = "syncmill sync"
_ASKS_FOR_TRUST = ("codex",)
"""The tools that skip a hook whose text has changed, without a word. Only the user changes theirs."""


class HookReport(NamedTuple):
    """How the hooks and timers stand."""

    checks: list[SetupCheck]
    disk: Disk
    has_cron: bool
    """The crontab was read, and no `stat` tells when that changes."""


def hooked_tools(installer: Installer, settings: SyncSettings) -> dict[str, list[FoundCommand]]:
    """Find our commands in each tool that `only` and `skip` leave. The sync itself names a typo in those."""
    only = {ALIASES.get(name, name) for name in settings.only} or set(HOOKS)
    skip = {ALIASES.get(name, name) for name in settings.skip}
    found = {tool: installer.commands(tool) for tool in HOOKS if tool in only - skip}
    return {tool: commands for tool, commands in found.items() if commands}


def keep_hooks_up(writer: SyncWriter, settings: SyncSettings, *, is_attended: bool) -> list[str]:
    """Write the launcher, and upgrade the hooks of 0.3.0. Return the notices.

    The launcher is written even where there is no hook yet, since the next pull may bring one.
    """
    installer = Installer(settings, writer.database, writer)
    hooked = hooked_tools(installer, settings)
    upgradable = {tool: commands for tool, commands in hooked.items() if _is_upgradable(installer, tool, commands)}
    choices: dict[str, str] = {}
    for commands in upgradable.values():
        for command in commands:
            if os.path.exists(command.program):  # or else they are another machine's
                choices |= choices_among(command.variables)
    try:
        if choices:
            install_launcher(writer, choices)
        keep_launcher(writer, is_attended=is_attended)
    except Problem as problem:
        notice = f"{LAUNCHER} is not written, so hooks find syncmill only on the PATH: {problem.cause}"
        return [notice] if hooked else []

    notices = []
    for tool in upgradable:
        try:
            installer.upgrade(tool)
            path = installer.disk.short(installer.path(tool))
            notices.append(f"the hook in {path} held one machine's path, and is now the same on every machine")
        except Problem as problem:
            notices.append(f"{tool} keeps its old hook: {problem.cause}")
    return notices


def _is_upgradable(installer: Installer, tool: str, commands: list[FoundCommand]) -> bool:
    """True if the tool has a hook of 0.3.0 that a sync replaces by itself."""
    if tool in _ASKS_FOR_TRUST or not any(command.program for command in commands):
        return False
    return is_writable(Path(installer.path(tool)))


def report_hooks(database: Database, settings: SyncSettings) -> HookReport:
    """Check that each hook and timer would start syncmill here. Nothing is written."""
    installer = Installer(settings, database, None)
    disk = installer.disk
    fault = launcher_fault(database, disk)
    checks = [_check_hook(installer, tool, commands) for tool, commands in hooked_tools(installer, settings).items()]
    recorded = {record.tool for record in installer.installed.values()}
    for timer in ("systemd", "launchd"):
        checks += _check_timer_files(disk, timer, is_recorded=timer in recorded)
    if "cron" in recorded:
        checks.append(_check_crontab(disk))
    if checks and fault:
        checks.append(_check_launcher(disk, fault))
    return HookReport(checks, disk, has_cron="cron" in recorded)


def _check_launcher(disk: Disk, fault: str) -> SetupCheck:
    text = f"{LAUNCHER}, by which hooks and timers find syncmill: {fault}"
    obstacle = why_no_launcher(disk)
    if obstacle:
        return SetupCheck("hooks", "problem", f"{text}, and {obstacle}; have git ignore it", _SYNC, doctor_only=True)
    return SetupCheck("hooks", "stale", text, _SYNC)


def _install_command(name: str, duties: Duties) -> str:
    return " ".join([f"syncmill sync hooks {name} --install", *duties.flags])


def _check_old(disk: Disk, where: str, program: str, cure: str) -> SetupCheck:
    """Describe a hook or timer that runs syncmill by its full path."""
    doctor_only = cure != _SYNC
    if is_runnable(disk, program):
        return SetupCheck("hooks", "stale", f"{where}: it holds this machine's path", cure, doctor_only)
    return SetupCheck("hooks", "problem", f"{where}: its program is missing: {program}", cure, doctor_only)


def _check_hook(installer: Installer, tool: str, commands: list[FoundCommand]) -> SetupCheck:
    where = installer.disk.short(installer.path(tool))
    old = next((command for command in commands if command.program), None)
    if old is None:
        return SetupCheck("hooks", "ok", where)
    can_upgrade = _is_upgradable(installer, tool, commands) and not why_no_launcher(installer.disk)
    cure = _SYNC if can_upgrade else _install_command(tool, old.duties)
    return _check_old(installer.disk, where, old.program, cure)


def _check_timer_files(disk: Disk, timer: str, *, is_recorded: bool) -> list[SetupCheck]:
    """Check a systemd or launchd timer, if there is one."""
    cure = _install_command(timer, Duties())
    paths = timers.timer_paths(timer, disk)
    contents = {}
    for path in paths:
        with suppress(Unreadable):
            contents[path] = disk.read(path) or b""
    missing = [path for path in paths if MARK.encode() not in contents.get(path, b"")]
    if missing:
        check = SetupCheck("hooks", "problem", f"{disk.short(missing[0])} is missing", cure, doctor_only=True)
        return [check] if is_recorded else []

    where = disk.short(paths[0])
    if not is_recorded:
        return [SetupCheck("hooks", "notice", f"{where}: the timer was not started on this machine", cure)]
    program = program_of(_timer_words(timer, contents[paths[0]]))
    return [_check_old(disk, where, program, cure) if program else SetupCheck("hooks", "ok", where)]


def _timer_words(timer: str, content: bytes) -> list[str]:
    """Read the command line of a systemd service or a launchd job."""
    if timer == "systemd":
        line = os.fsdecode(content).partition("ExecStart=")[2].partition("\n")[0]
        return words_of(line.replace("%%", "%").replace("$$", "$"))
    with suppress(ValueError, ExpatError, LookupError, TypeError):
        return [str(word) for word in plistlib.loads(content)["ProgramArguments"]]
    return []


def _check_crontab(disk: Disk) -> SetupCheck:
    cure = _install_command("cron", Duties())
    try:
        lines = os.fsdecode(timers.read_crontab()).splitlines()
    except Problem as problem:
        return SetupCheck("hooks", "problem", f"crontab: {problem.cause}", cure, doctor_only=True)
    ours = [line for line in lines if line.rstrip().endswith(MARK) and not line.startswith("#")]
    if not ours:
        return SetupCheck("hooks", "problem", "crontab: our line is missing", cure, doctor_only=True)
    after_schedule = words_of(ours[0].replace(r"\%", "%"))[5:]
    program = program_of(after_schedule)
    return _check_old(disk, "crontab", program, cure) if program else SetupCheck("hooks", "ok", "crontab")
