"""The launcher: a private file that tells hooks and timers where syncmill is on this machine.

A hook's own text may be in dotfiles that several machines share, so all that differs between them is kept here.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.exposure import Exposure
from syncmill.sync.hooks.snippets import LAUNCHER, MARK
from syncmill.sync.records import load_part, save_part
from syncmill.sync.targets import BUILT_IN
from syncmill.sync.writer import SyncWriter
from syncmill.system.places import PLACE_VARIABLES, home_directory
from syncmill.system.problem import Problem

_PART = "launcher"
_CHOICES = tuple(f"AGENT_SYNC_{name}" for name in ("SOURCE", "ONLY", "SKIP", "BUDGET", "SYNTHESIZER"))
_NEEDED_PROGRAMS = ("git", "claude", "codex", "node")


class Launcher(Struct, frozen=True):
    """What the launcher holds."""

    program: tuple[str, ...]
    folders: tuple[str, ...]
    """Where the programs are that a sync runs. A timer's PATH, or an agent's, may lack them."""
    places: dict[str, str]
    """The variables that move our files or an agent's. A timer has none, and some agents filter them."""
    choices: dict[str, str]
    """The variables that stand for settings."""

    @property
    def script(self) -> bytes:
        """The file, which a shell reads in. If the program has gone, `syncmill` is left to be found on the PATH."""
        lines = [MARK, "# Hooks and timers read this file. Each sync writes it anew, for this machine alone."]
        for name, value in (self.places | self.choices).items():
            lines.append(f"export {name}={shlex.quote(value)}")
        lines += [
            f'export PATH={shlex.quote(os.pathsep.join(self.folders))}"${{PATH:+:$PATH}}"',
            f"if [ -x {shlex.quote(self.program[0])} ]; then",
            f'    syncmill() {{ {shlex.join(self.program)} "$@"; }}',
            "fi",
        ]
        return os.fsencode("\n".join(lines) + "\n")


class _Record(Struct, frozen=True):
    """The launcher as it was last written, and by what."""

    launcher: Launcher | None = None
    has_fixed_choices: bool = False
    """They were given on installing a hook. Those of a later sync may be meant for that sync alone."""
    is_kept_by_syncs: bool = False
    """A sync has written it, so it stays when the last hook goes."""


def choices_among(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in _CHOICES if variables.get(name)}


def _program() -> tuple[str, ...]:
    script = os.path.join(os.path.dirname(sys.executable), "syncmill")
    # Without -P, Python would import from the project that the agent is working in.
    return (script,) if os.access(script, os.X_OK) else (sys.executable, "-P", "-m", "syncmill")


def _folders() -> tuple[str, ...]:
    programs = filter(None, map(shutil.which, _NEEDED_PROGRAMS))
    folders = [os.path.dirname(os.path.abspath(program)) for program in programs]
    return tuple(dict.fromkeys(folders or ["/usr/bin", "/bin"]))


def _places() -> dict[str, str]:
    names = [name for name in PLACE_VARIABLES if name != "HOME"]
    names.append("SYNCMILL_HOME")
    if home_directory() != os.path.expanduser("~"):
        names.append("AGENT_SYNC_HOME")
    for target in BUILT_IN:
        names += [override.partition("/")[0] for override in target.moved_by]
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _load(database: Database) -> _Record:
    return load_part(database, _PART, _Record) or _Record()


def install_launcher(writer: SyncWriter, choices: dict[str, str]) -> None:
    """Write the launcher for a hook or timer, with choices that later syncs leave as they are. Raises Problem."""
    launcher = Launcher(_program(), _folders(), _places(), choices)
    _write(writer, launcher, replace(_load(writer.database), launcher=launcher, has_fixed_choices=True))


def keep_launcher(writer: SyncWriter, *, is_attended: bool) -> None:
    """Bring the launcher up to date after a sync. Raises Problem."""
    record = _load(writer.database)
    launcher = Launcher(_program(), _folders(), _places(), choices_among(os.environ))
    if record.launcher and not is_attended:
        # This sync has the variables of some agent, which must not replace the user's.
        launcher = replace(record.launcher, program=launcher.program)
    elif record.launcher and record.has_fixed_choices:
        launcher = replace(launcher, choices=record.launcher.choices)
    _write(writer, launcher, replace(record, launcher=launcher, is_kept_by_syncs=True))


def _write(writer: SyncWriter, launcher: Launcher, record: _Record) -> None:
    if record != _load(writer.database):
        save_part(writer.database, _PART, record)
    disk = Disk()
    path = disk.expand(LAUNCHER)
    try:
        old = disk.read(path)
        writer.hide(path)
        if old != launcher.script:
            writer.replace(path, old, launcher.script)
    except (Unreadable, OSError) as fault:
        raise Problem(str(fault), "") from None


def remove_launcher(writer: SyncWriter, *, even_if_synced: bool) -> None:
    """Remove the launcher, unless it is that of another state home. Raises Problem."""
    record = _load(writer.database)
    if record.launcher is None:
        return
    if record.is_kept_by_syncs and not even_if_synced:
        save_part(writer.database, _PART, replace(record, has_fixed_choices=False))
        return
    disk = Disk()
    path = disk.expand(LAUNCHER)
    if _content(disk) == record.launcher.script:
        writer.replace(path, record.launcher.script, None)
        writer.forget(os.path.realpath(path))
    save_part(writer.database, _PART, _Record())


def _content(disk: Disk) -> bytes | None:
    try:
        return disk.read(disk.expand(LAUNCHER))
    except Unreadable:
        return None


def launcher_fault(database: Database, disk: Disk) -> str:
    """Say why the launcher would not start syncmill or is not private, or nothing if all is well."""
    recorded = _load(database).launcher
    content = _content(disk)
    standing = Exposure(disk).of(disk.expand(LAUNCHER), is_ours=True)
    if content is None:
        return "it is missing"
    if recorded is None or content != recorded.script:
        return "it is not as the last sync wrote it"
    if not is_runnable(disk, recorded.program[0]):
        return f"its program is missing: {disk.short(recorded.program[0])}"
    return "" if standing.is_safe else "git can take it"


def why_no_launcher(disk: Disk) -> str:
    """Say why a sync may not write the launcher, or nothing if it may."""
    standing = Exposure(disk).of(disk.expand(LAUNCHER), is_ours=True)
    return standing.reason if standing.is_exposed else ""


def is_runnable(disk: Disk, program: str) -> bool:
    return disk.exists(program) and os.access(program, os.X_OK)
