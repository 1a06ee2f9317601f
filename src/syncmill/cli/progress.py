"""Progress on stderr: a live row for each worker on a terminal, and plain lines in a pipe."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from syncmill.api.progress import LineProgress
from syncmill.cli.output import use_color
from syncmill.model import Usage
from syncmill.system.text import one_line, printable
from syncmill.views.figures import duration, thousands

if TYPE_CHECKING:
    from rich.table import Table


class _Row(NamedTuple):
    started: float
    activity: str
    usage: Usage | None


class _Live(LineProgress):
    """Shows a row for each worker, and redraws them."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._rows: dict[str, _Row] = {}
        console = Console(stderr=True, no_color=not use_color(err=True), markup=False, highlight=False, emoji=False)
        self.display = Live(console=console, get_renderable=self._render, transient=True, redirect_stdout=False)

    def _render(self) -> "Table":
        from rich.spinner import Spinner
        from rich.table import Table

        grid = Table.grid(padding=(0, 2), expand=True)
        for ratio in (None, None, None, None, 1):
            grid.add_column(no_wrap=True, overflow="ellipsis", ratio=ratio)
        frames = Spinner("dots").frames
        for worker, row in list(self._rows.items()):
            elapsed = time.monotonic() - row.started
            tokens = f"{thousands(row.usage.input + row.usage.output)} tokens" if row.usage else ""
            grid.add_row(frames[int(elapsed * 4) % len(frames)], worker, duration(elapsed), tokens, row.activity)
        return grid

    def write(self, line: str) -> None:
        with suppress(OSError):
            self.display.console.print(printable(line), soft_wrap=True)

    def show(self, worker: str, activity: str, usage: Usage | None = None) -> None:
        before = self._rows.get(worker) or _Row(time.monotonic(), "", None)
        self._rows[worker] = _Row(before.started, one_line(activity), usage or before.usage)

    def finish(self, worker: str, outcome: str) -> None:
        self._rows.pop(worker, None)
        super().finish(worker, outcome)


@contextmanager
def progress_display(*, live: bool = True) -> Iterator[LineProgress]:
    if not (live and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield LineProgress()
        return
    progress = _Live()
    progress.display.start()
    try:
        yield progress
    finally:
        with suppress(OSError):
            progress.display.stop()
