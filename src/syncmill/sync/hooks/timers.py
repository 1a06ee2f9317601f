"""A daily sync, which may also fold, by cron, launchd or systemd. Its text is the same on every machine."""

import os
import plistlib
import shlex
from pathlib import Path

from syncmill.sync.disk import Disk
from syncmill.sync.hooks.snippets import LAUNCHER, MARK, Duties, shell_script
from syncmill.system import files, process
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import one_line

TIMERS = ("cron", "launchd", "systemd")
PROGRAMS = {"cron": "crontab", "launchd": "launchctl", "systemd": "systemctl"}

_HOUR = 9
_LABEL = "syncmill.sync"
_UNIT = "syncmill-sync"
_SERVICE = f"""\
{MARK}
[Unit]
Description=Sync the coding agents' memory

[Service]
Type=oneshot
ExecStart=/bin/sh -c "{{script}}"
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


def _script(duties: Duties) -> str:
    return f"exec >/dev/null; {shell_script(duties.sync_command)}"


def cron_line(duties: Duties) -> str:
    """Our line of the crontab."""
    return f"0 {_HOUR} * * * {_script(duties)} {MARK}\n"


def timer_paths(timer: str, disk: Disk) -> list[str]:
    return list(timer_files(timer, disk, Duties()))


def timer_files(timer: str, disk: Disk, duties: Duties) -> dict[str, str]:
    """The text of each file that systemd or launchd needs, by path."""
    if timer == "systemd":
        folder = _systemd_folder(disk)
        service = _SERVICE.format(script=_script(duties))
        return {f"{folder}/{_UNIT}.service": service, f"{folder}/{_UNIT}.timer": _TIMER}
    job = {
        "Label": _LABEL,
        # The shell opens the log, since launchd takes only a full path for one.
        "ProgramArguments": ["/bin/sh", "-c", f"{_script(duties)} 2>>{os.path.dirname(LAUNCHER)}/launchd.log"],
        "StartCalendarInterval": {"Hour": _HOUR, "Minute": 0},
    }
    plist = plistlib.dumps(job).decode()
    return {disk.expand(f"~/Library/LaunchAgents/{_LABEL}.plist"): f"{plist}<!-- {MARK} -->\n"}


def _systemd_folder(disk: Disk) -> str:
    return os.path.join(disk.variable("XDG_CONFIG_HOME") or disk.expand("~/.config"), "systemd/user")


def systemd_link(disk: Disk) -> str:
    """The link that systemd makes when it enables the timer. It holds a full path of this machine."""
    return f"{_systemd_folder(disk)}/timers.target.wants/{_UNIT}.timer"


def start_commands(timer: str, disk: Disk) -> list[list[str]]:
    """What starts a systemd or launchd timer once its files are written."""
    if timer == "systemd":
        return [["systemctl", "--user", "daemon-reload"], ["systemctl", "--user", "enable", "--now", f"{_UNIT}.timer"]]
    return [["launchctl", "bootstrap", f"gui/{os.getuid()}", *timer_paths(timer, disk)]]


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
