"""A real tmux server, and commands on a terminal of their own."""

import os
import pty
import shutil
import subprocess
import termios
import threading
from contextlib import suppress

from harness import is_running, wait_for


class Terminal:
    """A command on a pseudo-terminal. `shown` is all that it has printed there."""

    def __init__(self, argv, directory, **streams):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 160))
        self.process = subprocess.Popen(
            argv,
            cwd=directory,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": "1"},
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs) | streams,
        )
        os.close(theirs)
        self._printed = bytearray()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):  # how Linux says that the other side is closed
            while data := os.read(self._ours, 65536):
                self._printed += data

    @property
    def shown(self):
        return bytes(self._printed).decode(errors="replace")

    def type(self, text):
        os.write(self._ours, text.encode())

    def see(self, text):
        wait_for(lambda: text in self.shown)

    def wait(self):
        code = self.process.wait(60)
        self._reader.join(10)
        assert "Traceback" not in self.shown, self.shown
        return code

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


class Tmux:
    def __init__(self, environment):
        # Found now: a test may put a broken one first on the PATH.
        self._program, self._environment = shutil.which("tmux"), environment
        self._terminals = []

    def __call__(self, *arguments):
        return subprocess.run([self._program, *arguments], env=self._environment, capture_output=True, text=True).stdout

    def sessions(self):
        return self("list-sessions", "-F", "#{session_name}").split()

    def screen(self, target):
        return self("capture-pane", "-p", "-J", "-S", "-", "-t", target)

    def type(self, target, line):
        self("send-keys", "-t", target, "-l", line)
        self("send-keys", "-t", target, "Enter")

    def watched(self):
        """The session that the one client shows, if there is a client."""
        return self("list-clients", "-F", "#{session_name}").strip()

    def terminal(self, argv, directory, **streams):
        self._terminals.append(Terminal(argv, directory, **streams))
        return self._terminals[-1]

    def kill(self):
        if pid := self("display-message", "-p", "#{pid}").strip():
            self("kill-server")
            wait_for(lambda: not is_running(pid))

    def end(self):
        self.kill()
        for terminal in self._terminals:
            terminal.close()
