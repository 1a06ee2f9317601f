"""Writing one runner's report, in the format that `recording.py` describes."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

MESSAGE_LINES = 20


class Result(NamedTuple):
    """The fields of `TestResult`."""

    name: str
    outcome: str
    file: str
    message: str = ""
    is_load_error: bool = False


class Report:
    """The report of this process. Making one keeps any runner that it starts from reporting too."""

    def __init__(self) -> None:
        self.folder = Path(os.environ.pop("SYNCMILL_REPORTS"))
        self._workspace = os.environ.pop("SYNCMILL_WORKSPACE_DIR", os.curdir)
        self.root = os.path.realpath(self._workspace)
        self._only = os.environ.pop("SYNCMILL_ONLY", "")
        self._path = self.folder / f"{time.time_ns()}-{os.getpid()}.jsonl"
        self._has_failure = False

    def only(self) -> list[str]:
        """Return the test files that are wanted, or none if all are."""
        if not self._only:
            return []
        return list(json.loads(Path(self._only).read_bytes()))

    def relative(self, path: str) -> str:
        """Return a path as seen from the workspace's root."""
        return os.path.relpath(os.path.realpath(path), self.root)

    def start(self, runner: str) -> None:
        self._write([{"event": "start", "runner": runner}])

    def add(self, results: Iterable[Result]) -> None:
        events = []
        for result in results:
            if result.outcome == "failed":
                self._has_failure = True
            portable = result._replace(name=self._portable(result.name), message=self._portable(result.message))
            events.append({"event": "test", **portable._asdict()})
        self._write(events)

    def end(self, code: int) -> int:
        """Say that every test has a result. Return the code to exit with, which is 0 if failed tests explain `code`."""
        keeps_code = (self.folder / "keep-exit-codes").exists()
        if code <= 0 or keeps_code or not self._has_failure:
            self._write([{"event": "end"}])
            return code
        self._write([{"event": "end", "withheld": code}])
        return 0

    def withdraw(self) -> None:
        """Leave no report, so that the command is judged by its exit code."""
        self._path.unlink(missing_ok=True)

    def _portable(self, text: str) -> str:
        """Remove the workspace's own path."""
        for root in (self.root, os.path.abspath(self._workspace)):
            text = text.replace(f"{root}/", "")
            # Go spells a space in a subtest's name as an underscore.
            text = text.replace(f"{root}/".replace(" ", "_"), "")
        return text

    def _write(self, events: Iterable[object]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(event)}\n" for event in events)
