"""Running the tests of one Cargo target. Cargo starts this in place of each test binary, and of rustdoc.

It shares the folder `$SYNCMILL_CARGO_FOLDER` with `cargo.py`, reads the `Plan` there and leaves a `Record`.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import child
from .libtest import Libtest
from .report import Result

FOLDER_VARIABLE = "SYNCMILL_CARGO_FOLDER"
_PLAN_WAIT_SECONDS = 30


class Plan(NamedTuple):
    """What Cargo has built. Binaries and the workspace are given by their real paths, and files from that root."""

    workspace: str
    files: dict[str, str]
    """The source file of each test binary, and of each library by the real path of that file."""
    without_harness: list[str]
    left_out: list[str]
    """The files whose tests are not wanted."""

    def write(self, folder: Path) -> None:
        (folder / "plan.new").write_text(json.dumps(self), encoding="utf-8")
        (folder / "plan.new").rename(folder / "plan")

    @classmethod
    def read(cls, folder: Path) -> "Plan":
        """Wait for the plan, since Cargo starts the first binary without waiting for its messages to be read."""
        deadline = time.monotonic() + _PLAN_WAIT_SECONDS
        while not (folder / "plan").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return cls(*json.loads((folder / "plan").read_bytes()))


class Record(NamedTuple):
    """How one target's run went."""

    target: str
    """Its key in `Plan.files`."""
    code: int
    is_whole: bool
    results: list[Result]

    def write(self, folder: Path) -> None:
        with (folder / "records").open("a", encoding="utf-8") as file:
            file.write(f"{json.dumps(self)}\n")

    @classmethod
    def read_all(cls, folder: Path) -> list["Record"]:
        records = []
        with suppress(FileNotFoundError):
            for line in (folder / "records").read_bytes().splitlines():
                target, code, is_whole, results = json.loads(line)
                records.append(cls(target, code, is_whole, [Result(*fields) for fields in results]))
        return records


def main(argv: list[str]) -> None:
    is_doc = argv[0] == "rustdoc"
    if is_doc:
        argv = _without_our_runner(argv)
    try:
        folder = Path(os.environ.pop(FOLDER_VARIABLE))
        plan = Plan.read(folder)
        target = next(path for path in map(os.path.realpath, argv) if path in plan.files)
        # The log is a pipe because libtest empties a file each time it opens it, which rustdoc has it do twice.
        # Rustdoc also splits a path at its spaces.
        log_reader, log_writer = os.pipe()
        log_path = f"/dev/fd/{log_writer}"
        os.close(os.open(log_path, os.O_WRONLY))
    except Exception:  # Whatever keeps us from reporting, the tests must still run.
        child.become(argv)
    file = plan.files[target]
    if file in plan.left_out:
        Record(target, 0, True, []).write(folder)
        return
    has_harness = target not in plan.without_harness
    os.set_inheritable(log_writer, has_harness)
    if is_doc:
        argv.insert(1, f"--test-args=--logfile={log_path}")
    elif has_harness:
        argv.insert(1, f"--logfile={log_path}")
    log: list[bytes] = []
    console = _Console()
    code = child.run(argv, console.hear_stdout, console.hear_stderr, {log_reader: log.append})
    with suppress(Exception):
        libtest = Libtest(b"".join(log).decode(errors="replace"), console.text())
        if is_doc:
            results = list(libtest.doc_tests(file, plan.workspace))
        elif has_harness or code != 0:
            results = list(libtest.tests(file))
        else:
            results = [Result(file, "passed", file)]
        is_whole = not has_harness or libtest.is_whole(is_doc)
        if code != 0 and not any(result.outcome == "failed" for result in results):
            name = f"{file} (doc tests)" if is_doc else file
            results.append(Result(name, "failed", file, "\n".join([_ending(code), *libtest.last_lines()])))
        Record(target, code, is_whole, results).write(folder)
    child.exit_as(code)


def _ending(code: int) -> str:
    if code < 0:
        return f"killed by signal {-code}"
    return f"exited with code {code}"


def _without_our_runner(argv: list[str]) -> list[str]:
    """Keep rustdoc from starting each doc test through this script, as Cargo tells it to since 1.89."""
    if sys.executable not in argv:
        return argv
    kept = []
    rest = iter(argv)
    for argument in rest:
        if argument in ("--test-runtool", "--test-runtool-arg"):
            next(rest)
        else:
            kept.append(argument)
    return kept


class _Console:
    """Shows the output and keeps it, but for the warning that our own option causes."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def hear_stdout(self, line: bytes) -> None:
        self._hear(line, child.STDOUT)

    def hear_stderr(self, line: bytes) -> None:
        self._hear(line, child.STDERR)

    def _hear(self, line: bytes, stream: int) -> None:
        # The warning has no line break of its own.
        line = line.replace(b"warning: `--logfile` is deprecated", b"")
        self._lines.append(line)
        child.show(line, stream)

    def text(self) -> str:
        return b"".join(self._lines).decode(errors="replace")
