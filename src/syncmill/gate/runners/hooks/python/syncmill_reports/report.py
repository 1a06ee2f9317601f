"""Writing one runner's results in the form that `syncmill.gate.runners.recording` reads."""

import os
import posix  # Tests often replace the functions of `os`, and seldom those below them.
import re
import time
from json import dumps, load

TESTS_FAILED_STATUS = 1
_MESSAGE_CHARACTERS = 1000
_VARIABLES = ("SYNCMILL_REPORTS", "SYNCMILL_ONLY")
_WORKSPACE = os.environ.get("SYNCMILL_WORKSPACE_DIR") or "/"
_REAL_WORKSPACE = os.path.realpath(_WORKSPACE)


def is_wanted() -> bool:
    """True if results are being recorded, and no runner further out is already reporting."""
    return os.path.isdir(os.environ.get("SYNCMILL_REPORTS", ""))


def from_root(path: object) -> str:
    """Return a path from the workspace's root, or an absolute one if it lies outside."""
    absolute = os.path.abspath(str(path))
    for spelling in (absolute, os.path.realpath(absolute)):
        for root in (_WORKSPACE, _REAL_WORKSPACE):
            if (spelling + os.sep).startswith(root + os.sep):
                return os.path.relpath(spelling, root)
    return absolute


def cause_first(traceback: str) -> str:
    """Return the exception at the end of a printed traceback, followed by where it was raised."""
    frames = list(re.finditer(r'^ +(File ".*)\n(?:(?! +File ") .*\n|\n)*', traceback, re.MULTILINE))
    if not frames:
        return traceback.strip()
    exception = traceback[frames[-1].end() :].strip()
    return f"{exception}\n{frames[-1].group(1)}"


def _portable(text: str) -> str:
    """Return text that is the same in every workspace, and valid Unicode."""
    for root in sorted({_WORKSPACE, _REAL_WORKSPACE} - {"/"}, key=len, reverse=True):
        # pytest escapes what is not ASCII in a parameter's id.
        escaped = root.encode("unicode_escape").decode("ascii")
        text = text.replace(root, ".").replace(escaped, ".")
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


class Report:
    """One runner's file. While it is open, the runners that its tests start find no variables and report nothing."""

    def __init__(self, runner: str) -> None:
        self._variables = {name: os.environ.pop(name) for name in _VARIABLES if name in os.environ}
        self.only = self._read_only()
        self._pid = posix.getpid()
        self._has_lost_a_line = False
        self._has_failure = False
        self._has_ended = False
        self.folder = folder = self._variables["SYNCMILL_REPORTS"]
        self._keeps_exit_code = os.path.exists(os.path.join(folder, "keep-exit-codes"))
        # Python 3.6 has no `time_ns`.
        nanoseconds = int(time.time() * 1e9)
        self._path = os.path.join(folder, f"{nanoseconds}-{self._pid}-{runner}.jsonl")
        self._write({"event": "start", "runner": runner})

    def add(
        self,
        name: str,
        outcome: str,
        file: str,
        message: str = "",
        is_load_error: bool = False,
        is_setup_error: bool = False,
    ) -> None:
        """Write one test's result."""
        if outcome == "failed":
            self._has_failure = True
        self._write(
            {
                "event": "test",
                "name": _portable(name),
                "outcome": outcome,
                "file": _portable(file),
                "message": _portable(message).strip()[:_MESSAGE_CHARACTERS],
                "is_load_error": is_load_error,
                "is_setup_error": is_setup_error,
            }
        )

    def end(self) -> None:
        """Say that every test has a result."""
        if not self._has_lost_a_line:
            self._write({"event": "end"})
            self._has_ended = True

    def withhold(self, code: object) -> bool:
        """Note an exit code that only says that tests failed. True if the runner is to exit with 0 instead."""
        is_explained = code == TESTS_FAILED_STATUS and self._has_ended and self._has_failure
        if not is_explained or self._keeps_exit_code or posix.getpid() != self._pid:
            return False
        self._write({"event": "end", "withheld": TESTS_FAILED_STATUS})
        return not self._has_lost_a_line

    def discard(self) -> None:
        """Remove the file, because the runner was not asked to run tests."""
        try:
            posix.unlink(self._path)
        except OSError:
            return

    def close(self) -> None:
        """Let the next runner report."""
        if posix.getpid() == self._pid:
            os.environ.update(self._variables)

    def _read_only(self) -> "list[str] | None":
        """Return the files that the run is narrowed to, or None if it is not narrowed."""
        try:
            with open(self._variables["SYNCMILL_ONLY"], encoding="utf-8") as listing:
                return list(load(listing))
        except (KeyError, OSError, ValueError):
            return None

    def _write(self, event: "dict[str, object]") -> None:
        if posix.getpid() != self._pid:  # A test forked, and its child went on into the runner.
            return
        line = dumps(event).encode("ascii") + b"\n"
        try:
            # Opened for each line, since a test may close or count the descriptors of its process.
            descriptor = posix.open(self._path, posix.O_WRONLY | posix.O_APPEND | posix.O_CREAT, 0o644)
            try:
                if posix.write(descriptor, line) < len(line):
                    self._has_lost_a_line = True
            finally:
                posix.close(descriptor)
        except OSError:
            self._has_lost_a_line = True
