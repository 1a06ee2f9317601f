"""The ways in which an event reaches the user."""

import asyncio
import html
import os
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from syncmill.runs.notify.event import RunEvent, run_event
from syncmill.state.announcements import Announcement
from syncmill.state.project import Project
from syncmill.system import files, process
from syncmill.system.secrets import environment_values, mask
from syncmill.system.terminal import Terminal, write_to
from syncmill.system.text import one_line

# The texts are arguments, and never part of the script.
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
_SIGNS_OF_A_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY")
# These would print a notice's text, or have nowhere to show it.
_WITHOUT_NOTICES = ("", "dumb", "linux")


class _Ran(NamedTuple):
    """What a program printed, and what went wrong with it, if anything."""

    output: str
    failure: str | None


def deliver(project: Project, announcement: Announcement) -> list[str]:
    """Send an announcement every way that is switched on, and return a warning for each that failed."""
    return send(project, announcement.terminal, lambda: run_event(project, announcement))


def send(project: Project, terminal: Terminal | None, describe: Callable[[], RunEvent]) -> list[str]:
    """Send an event as `deliver` does. It is described only if some way needs its text."""
    settings = project.settings.notify
    if terminal and not terminal.is_still_there():
        terminal = None
    if terminal and settings.bell:
        write_to(terminal.device, "\a")
    shows_notice = settings.desktop and bool(terminal or _desktop_program())
    if not (shows_notice or settings.command):
        return []
    event = describe()
    warnings = []
    if shows_notice and (failure := _show_notice(event, terminal, settings.timeout_seconds)):
        warnings.append(f"Warning: no desktop notice was sent: {failure}. `notify.desktop = false` switches them off.")
    if settings.command:
        program, *arguments = settings.command
        line = msgspec.json.encode(event) + b"\n"
        if failure := _run([os.path.expanduser(program), *arguments], settings.timeout_seconds, line).failure:
            warnings.append(f"Warning: notify.command failed: {failure}. The run is not affected.")
    return warnings


def _desktop_program() -> str | None:
    return shutil.which("osascript") or shutil.which("notify-send")


def _show_notice(event: RunEvent, terminal: Terminal | None, seconds: float) -> str | None:
    """Show a notice through the desktop's program, or else through the terminal. Return what failed."""
    program = _desktop_program()
    # Over SSH the user's desktop is at the terminal's end.
    is_far_away = terminal is not None and "SSH_CONNECTION" in os.environ
    failure = None
    if program and not is_far_away:
        failure = _run(_desktop_command(program, event), seconds).failure
        if failure is None:
            return None
    if terminal:
        _show_in_terminal(event, terminal, seconds)
    has_desktop = sys.platform == "darwin" or any(map(os.environ.get, _SIGNS_OF_A_DESKTOP))
    return failure if has_desktop else None


def _desktop_command(program: str, event: RunEvent) -> list[str]:
    if Path(program).name == "osascript":
        script = [word for line in _APPLESCRIPT for word in ("-e", line)]
        return [program, *script, event.title, event.message]
    # notify-send expands backslashes in the body, and the desktop reads it as markup.
    body = html.escape(event.message, quote=False).replace("\\", "\\\\")
    return [program, "--app-name=syncmill", "--", event.title, body]


def _show_in_terminal(event: RunEvent, terminal: Terminal, seconds: float) -> None:
    # By default tmux lets no escape through, so the terminals that are attached to it are written to directly.
    clients = _tmux_clients(terminal, seconds)
    for device, kind in clients:
        write_to(device, _notice_escape(event, kind))
    if clients:
        return
    escape = _notice_escape(event, terminal.kind)
    if escape and (terminal.tmux_socket or terminal.kind.startswith("tmux")):
        escape = "\x1bPtmux;" + escape.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    write_to(terminal.device, escape)


def _tmux_clients(terminal: Terminal, seconds: float) -> list[tuple[str, str]]:
    """List the device and the `TERM` of each client of the tmux server that the terminal is a pane of."""
    if not terminal.tmux_socket:
        return []
    fields = "#{client_control_mode} #{client_tty} #{client_termname}"
    listed = _run(["tmux", "-S", terminal.tmux_socket, "list-clients", "-F", fields], seconds)
    clients = []
    for line in listed.output.splitlines():
        match line.split():
            case ["0", device, kind]:
                clients.append((device, kind))
    return clients


def _notice_escape(event: RunEvent, kind: str) -> str:
    """Write the escape by which a terminal shows a desktop notice. One that does not know it ignores it."""
    if kind in _WITHOUT_NOTICES:
        return ""
    if kind.startswith(("foot", "rxvt")):
        return f"\x1b]777;notify;{event.title};{event.message}\x1b\\"
    return f"\x1b]9;{event.title}: {event.message}\x1b\\"


def _run(argv: Sequence[str], seconds: float, stdin: bytes = b"") -> _Ran:
    """Run a notifier to its end, or to the time limit."""
    # It starts in the home, so that no file of a repository can stand in for a program or a module.
    command = process.Command(argv, Path.home(), os.environ, stdin)
    results: list[_Ran] = []

    def run() -> None:
        try:
            with files.scratch_directory() as scratch:
                outcome = asyncio.run(process.run(command, process.Limits(seconds), scratch / "output"))
                output = files.tail(scratch / "output", 16 << 10) if (scratch / "output").exists() else ""
            results.append(_Ran(output, _failure(argv[0], outcome, output, seconds)))
        except (OSError, ValueError) as error:
            results.append(_Ran("", one_line(str(error))))

    # The caller may be in an event loop already, and a thread can have only one.
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join()
    return results[0]


def _failure(program: str, outcome: process.Outcome, output: str, seconds: float) -> str | None:
    if outcome.ending == "unstartable":
        return outcome.error
    if outcome.seconds >= seconds and outcome.ending != "exited":
        return f"{program} had not ended after {seconds:g} s, and was stopped"
    if outcome.ending == "exited" and outcome.exit_code == 0:
        return None
    last_line = mask(output, environment_values(os.environ)).strip().rpartition("\n")[2]
    said = f" ({one_line(last_line)})" if last_line else ""
    return f"{program} exited with {outcome.exit_code}{said}"
