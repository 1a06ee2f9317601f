"""A daily sync, which may also fold, by cron, launchd or systemd."""

import os
import plistlib
import shlex
import shutil
from pathlib import Path

from syncmill.sync.disk import Disk
from syncmill.sync.hooks.snippets import MARK, sync_argv
from syncmill.system import files, process
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import one_line

TIMERS = ("cron", "launchd", "systemd")
PROGRAMS = {"cron": "crontab", "launchd": "launchctl", "systemd": "systemctl"}

_HOUR = 9
_LABEL = "syncmill.sync"
_UNIT = "syncmill-sync"
_SERVICE = """\
{mark}
[Unit]
Description=Sync the coding agents' memory

[Service]
Type=oneshot
ExecStart={command}
TimeoutStartSec=3h
"""
_TIMER = f"""\
{MARK}
[Unit]
Description=Sync the coding agents' memory daily

[Timer]
OnCalendar=*-*-* {_HOUR:02}:00:00
Persistent=true

[Install]
WantedBy=timers.target
"""


def _argv() -> list[str]:
    """The command line of a timer's sync, with a PATH that finds the programs it needs.

    That is not the whole PATH, since some crons take no command of over 1,000 characters.
    """
    folders = []
    for name in ("git", "claude", "codex", "node"):
        program = shutil.which(name)
        if program:
            folders.append(os.path.dirname(os.path.abspath(program)))
    folders += ["/usr/bin", "/bin"]
    argv = sync_argv(PATH=os.pathsep.join(dict.fromkeys(folders)))
    if not "".join(argv).isprintable():
        raise Problem("a path or a variable has a control character", "A timer cannot pass that on; rename it.")
    return argv


def cron_line() -> str:
    """Our line of the crontab."""
    command = shlex.join(_argv()).replace("%", r"\%")
    return f"0 {_HOUR} * * * {command} >/dev/null {MARK}\n"


def _systemd_word(word: str) -> str:
    """Quote one word of a unit's command line."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
    return f'"{escaped}"'


def timer_files(timer: str, disk: Disk) -> dict[str, str]:
    """The text of each file that systemd or launchd needs, by path."""
    if timer == "systemd":
        folder = os.path.join(disk.variable("XDG_CONFIG_HOME") or disk.expand("~/.config"), "systemd/user")
        service = _SERVICE.format(mark=MARK, command=" ".join(map(_systemd_word, _argv())))
        return {f"{folder}/{_UNIT}.service": service, f"{folder}/{_UNIT}.timer": _TIMER}
    log = f"{state_directory()}/launchd.log"
    job = {
        "Label": _LABEL,
        "ProgramArguments": _argv(),
        "StartCalendarInterval": {"Hour": _HOUR, "Minute": 0},
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    plist = plistlib.dumps(job).decode()
    return {disk.expand(f"~/Library/LaunchAgents/{_LABEL}.plist"): f"{plist}<!-- {MARK} -->\n"}


def start_commands(timer: str, disk: Disk) -> list[list[str]]:
    """What starts a systemd or launchd timer once its files are written."""
    if timer == "systemd":
        return [["systemctl", "--user", "daemon-reload"], ["systemctl", "--user", "enable", "--now", f"{_UNIT}.timer"]]
    return [["launchctl", "bootstrap", f"gui/{os.getuid()}", *timer_files(timer, disk)]]


def stop_command(timer: str) -> list[str]:
    if timer == "systemd":
        return ["systemctl", "--user", "disable", "--now", f"{_UNIT}.timer"]
    return ["launchctl", "bootout", f"gui/{os.getuid()}/{_LABEL}"]


def call(argv: list[str], stdin: bytes = b"") -> bytes:
    """Run a timer's program and return its output. Raises Problem if it fails."""
    with files.scratch_directory() as scratch:
        command = process.Command(argv, Path("/"), {**os.environ, "LC_ALL": "C"}, stdin)
        outcome = run_interruptibly(process.run(command, process.Limits(60), scratch / "out", scratch / "errors"))
        if outcome.exit_code != 0:
            why = outcome.error or files.tail(scratch / "errors", 1000) or outcome.ending
            raise Problem(f"`{shlex.join(argv)}` failed: {one_line(why)}", "")
        return (scratch / "out").read_bytes()


def read_crontab() -> bytes:
    """The user's crontab, which is empty if they have none."""
    try:
        return call(["crontab", "-l"])
    except Problem as problem:
        has_no_file = "can't open" in problem.cause and "No such file" in problem.cause
        if "no crontab for" in problem.cause or has_no_file:
            return b""
        # After any other failure, writing would wipe out a table that we have not seen.
        raise
