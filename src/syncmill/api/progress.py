"""Progress as plain lines on stderr, for a pipe or a job's log."""

import sys
import time
from contextlib import suppress

from syncmill.engine.progress import Progress
from syncmill.model import Usage
from syncmill.system.text import one_line, printable

_INTERVAL_SECONDS = 1.0
_NOTICES_MAX = 100


class LineProgress(Progress):
    """Prints a line for each notice, and for each worker at most one line of activity a second."""

    def __init__(self) -> None:
        self.job: str | None = None
        """The id of the job that began last."""
        self.notices: list[str] = []
        """What it was told that is not a worker's progress."""
        self._last: dict[str, tuple[str, float]] = {}

    def write(self, line: str) -> None:
        # A terminal that has hung up must not stop the work from being saved.
        with suppress(OSError):
            print(printable(line), file=sys.stderr, flush=True)

    def begin(self, name: str, subject: str) -> None:
        self.job = name

    def say(self, text: str) -> None:
        if len(self.notices) < _NOTICES_MAX:
            self.notices.append(text)
        self.write(text)

    def show(self, worker: str, activity: str, usage: Usage | None = None) -> None:
        shown, when = self._last.get(worker, ("", -_INTERVAL_SECONDS))
        if activity != shown and time.monotonic() - when >= _INTERVAL_SECONDS:
            self._last[worker] = (activity, time.monotonic())
            self.write(f"[{worker}] {one_line(activity, 120)}")

    def finish(self, worker: str, outcome: str) -> None:
        if outcome:
            self.write(f"[{worker}] {one_line(outcome, 400)}")
