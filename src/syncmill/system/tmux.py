"""Running programs in tmux panes, each with exactly the environment that it is given."""

import marshal
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.system import files, guard, pane
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.text import one_line, printable

# A server keeps the environment of the command that started it, and shows it to every later pane.
_FOR_THE_SERVER = regex(r"PATH|HOME|USER|LOGNAME|SHELL|LANG|TZ|TMPDIR|EDITOR|VISUAL|(LC_|XDG_|TERM|TMUX).*")
# A pane is known by this option, since its session can be renamed, or restored without its program.
_TAG = "@syncmill"
_FAILED = "It has ended with an error. Detach to leave: #{prefix} d"
_START_SECONDS = 30
_CHECK_SECONDS = 2


class Pane(NamedTuple):
    """A pane to open, and the program to run in it."""

    title: str
    argv: Sequence[str]
    """The program is given by its whole path."""
    greeting: str = ""


class Opened(NamedTuple):
    """A pane that `Tmux.open` made."""

    id: str
    session_id: str
    pid: int
    is_running: bool
    is_attached: bool


def is_installed() -> bool:
    return shutil.which("tmux") is not None


def require_installed() -> str:
    """Return the path of tmux, or refuse if there is none."""
    if path := shutil.which("tmux"):
        return path
    raise Problem("tmux is not installed", "Install it with your package manager; this command works through it.")


def session_name(*parts: object) -> str:
    """Join parts into a safe name. tmux reads a dot or a colon as part of a target, and expands a name as a format."""
    return re.sub(r"[^\w-]", "_", "-".join(map(str, parts)), flags=re.ASCII)


def _plain(title: str) -> str:
    """Make a title safe. It is expanded as a format, where `#(...)` runs a command, and read for styles when drawn."""
    return re.sub(r"[^\w .,:/-]", "_", title)


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)
    return True


def _write_launch_file(path: Path, wanted: Pane, directory: Path, environment: Mapping[str, str]) -> list[str]:
    """Write what a pane is to run in a private file, and return the command that reads it."""
    path.touch(0o600)
    launch = (list(wanted.argv), str(directory), dict(environment), printable(wanted.greeting))
    path.write_bytes(marshal.dumps(launch))
    # Given more than one word, tmux starts the program itself, with no shell.
    return [sys.executable, "-I", "-S", pane.__file__, str(path)]


def _signal_group(group: int, number: int) -> bool:
    """Signal a process group, and say whether it was still there."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        return False
    return True


class Tmux:
    """The server at a socket, or else the one that a plain `tmux` would reach."""

    def __init__(self, socket: str | None = None) -> None:
        self._socket = socket

    def _argv(self, *commands: Sequence[str]) -> list[str]:
        """Return one command line that holds several tmux commands."""
        argv = [require_installed()]
        if self._socket:
            argv += ["-S", self._socket]
        for number, command in enumerate(commands):
            if number > 0:
                argv.append(";")
            # tmux takes a semicolon at the end of any argument for the end of the command.
            argv += [re.sub(r";\Z", r"\\;", word) for word in command]
        return argv

    def _call(self, *commands: Sequence[str], directory: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Run commands in one launch, so that no other client, and no pane's exit, comes between them."""
        program, *words = self._argv(*commands)
        return subprocess.run(
            [program, "-u", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=directory,
            env={name: value for name, value in os.environ.items() if _FOR_THE_SERVER.fullmatch(name)},
        )

    def panes(self, name: str) -> list[Opened]:
        """List the panes that were opened under this name. There are none where no server runs."""
        panes = self._listed(name) if is_installed() else []
        if all(opened.is_running for opened in panes):
            return panes
        # tmux 3.3 can miss a program's exit, and keeps its pane until another child of the server ends.
        self._call(["run-shell", "true"])
        return self._listed(name)

    def _listed(self, name: str) -> list[Opened]:
        fields = f"#{{pane_id}} #{{session_id}} #{{pane_pid}} #{{pane_dead}} #{{session_attached}} #{{{_TAG}}}"
        listed = self._call(["list-panes", "-a", "-F", fields]).stdout
        panes = []
        for line in listed.splitlines():
            row = line.split(" ")
            if row[5:] == [name]:
                pane_id, session_id, pid, dead, clients, _ = row
                panes.append(Opened(pane_id, session_id, int(pid), is_running=dead == "0", is_attached=clients != "0"))
        return panes

    def open(
        self,
        name: str,
        panes: Sequence[Pane],
        directory: Path,
        environment: Mapping[str, str],
        *,
        keep_failed: bool = False,
    ) -> str:
        """Open a window in the session of this name, in place of any dead panes, and return the server's socket.

        A pane closes with its program, unless that fails and `keep_failed` leaves its last words to be read.
        """
        window = ("-t", f"={name}:")
        exists = self._call(["has-session", "-t", f"={name}"]).returncode == 0
        if exists:
            create_first = ["new-window", *window, "-n", name]
        else:
            create_first = ["new-session", "-d", "-s", name, "-x", "200", "-y", "50", "-n", name]
        with files.scratch_directory(files.private_directory(Path(state_directory(), "panes"))) as launches:
            commands: list[Sequence[str]] = []
            for number, wanted in enumerate(panes):
                argv = _write_launch_file(launches / str(number), wanted, directory, environment)
                create = create_first if number == 0 else ["split-window", *window]
                commands += (
                    [*create, "--", *argv],
                    ["set-option", "-p", *window, _TAG, name],
                    ["set-option", "-p", *window, "remain-on-exit", "failed" if keep_failed else "off"],
                    ["set-option", "-pq", *window, "remain-on-exit-format", _FAILED],  # new in tmux 3.3
                    ["select-pane", *window, "-T", _plain(wanted.title)],
                    ["select-layout", *window, "tiled"],
                )
            # Only after the new ones are open, since a server exits with its last pane.
            commands += [["kill-pane", "-t", old.id] for old in self.panes(name) if not old.is_running]
            done = self._call(
                *commands,
                ["set-option", *window, "destroy-unattached", "off"],
                ["set-option", "-w", *window, "pane-border-status", "top" if len(panes) > 1 else "off"],
                ["set-option", "-w", *window, "pane-border-format", " #{pane_title} "],
                ["display-message", "-p", *window, "#{socket_path}"],
                directory=directory,
            )
            # Each pane removes its launch file as it starts.
            started = done.returncode == 0 and _wait_until(lambda: not any(launches.iterdir()), _START_SECONDS)
            if not started:
                self.close(name)
                cause = one_line(done.stderr) or "a pane did not start"
                raise Problem(f"tmux failed: {cause}", "Check that `tmux new` works, in version 3.2 or later.")
        return done.stdout.removesuffix("\n")

    def close(self, name: str) -> None:
        """Hang up on the panes' programs, kill those that stay, and end the session."""
        panes = self.panes(name)
        running = [opened.pid for opened in panes if opened.is_running]
        for opened in panes:
            self._call(["kill-pane", "-t", opened.id])

        def all_have_ended() -> bool:
            return not any(_signal_group(pid, 0) for pid in running)

        if not _wait_until(all_have_ended, guard.GRACE_SECONDS):
            for pid in running:
                _signal_group(pid, signal.SIGKILL)
        if is_installed():
            self._call(["kill-session", "-t", f"={name}"])

    def surrounds_us(self, name: str) -> bool:
        """True if this process is in a window of the session that holds these panes."""
        ours = self._own_session()
        return ours is not None and any(opened.session_id == ours for opened in self.panes(name))

    def _own_session(self) -> str | None:
        """Return the id of the session that this process runs in, if that is on this server."""
        socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        own_pane = os.environ.get("TMUX_PANE")
        is_this_server = self._socket in (None, socket)
        if not (socket and own_pane and is_installed() and is_this_server):
            return None
        return self._call(["display-message", "-p", "-t", own_pane, "#{session_id}"]).stdout.strip() or None

    def attach(self, name: str, terminal: int = 0) -> bool:
        """Show the panes on a terminal, and return when the person leaves or the panes close.

        Inside the same server, switch its client to them instead, and return True at once.
        """
        panes = self.panes(name)
        if not panes:
            return False
        target = ("-t", panes[0].id)
        # When the session ends, a client that came from another one goes back there.
        if ours := self._own_session():
            clients = self._call(["list-clients", "-t", ours, "-F", "#{client_activity} #{client_name}"]).stdout
            last_active = max(clients.splitlines(), default="")
            client = last_active.partition(" ")[2]
            if client:
                self._call(
                    ["set-option", *target, "detach-on-destroy", "off"], ["switch-client", "-c", client, *target]
                )
                return True
        socket = self._socket or self._call(["display-message", "-p", *target, "#{socket_path}"]).stdout.strip()
        with subprocess.Popen(
            Tmux(socket)._argv(["set-option", *target, "detach-on-destroy", "on"], ["attach-session", *target]),
            stdin=terminal,
            stdout=terminal,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env={variable: value for variable, value in os.environ.items() if variable != "TMUX"},
        ) as viewer:
            complaint = self._wait_for_viewer(viewer, name)
        if viewer.returncode and self.panes(name):
            raise Problem(f"tmux cannot attach: {one_line(complaint)}", "Check TERM, and that `tmux new` works here.")
        return False

    def _wait_for_viewer(self, viewer: subprocess.Popen[str], name: str) -> str:
        """Wait for a client to end, and return its complaints.

        Listing the panes meanwhile closes one whose exit tmux has missed.
        """
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return viewer.communicate(timeout=_CHECK_SECONDS)[1]
                self.panes(name)
        finally:
            viewer.kill()
