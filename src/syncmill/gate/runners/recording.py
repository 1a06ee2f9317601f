"""Recording the tests that one command runs.

The command's environment loads a hook into each test runner that it starts, however deep in scripts. Every runner
process writes one file of JSON lines, named `*.jsonl`, in the folder `$SYNCMILL_REPORTS`:

    {"event": "start", "runner": "pytest"}
    {"event": "test", "name": "tests/test_a.py::test_b", "outcome": "failed", "file": "tests/test_a.py", "message": ""}
    {"event": "end"}

A test's fields are those of `TestResult`. A runner writes `end` only if every test that it meant to run has a result.
`$SYNCMILL_ONLY`, if set, names a JSON array of test files; a runner that can do so leaves out all others.

A script stops at a runner that fails, so an old failure would hide its later steps. A runner whose report is whole, and
whose exit code only says that tests failed, therefore exits with 0 and ends its file with that code:

    {"event": "end", "withheld": 1}

This may follow a plain `end`. No runner does it if the folder holds a file named `keep-exit-codes`.

A runner for JavaScript that is set not to load each file apart from the others makes a file named `shares-globals`.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill.gate.results import TestReport, TestResult
from syncmill.gate.runners import compiled, node, python
from syncmill.gate.runners.junit import REPORT_MAX_BYTES, read_junit
from syncmill.system import files

_MESSAGE_CHARACTERS = 2000
_EVENT_BYTES = 200  # Enough for a `start` or an `end`.
# The line with which each runner ends its output when tests have failed.
_CLOSING_LINES = {
    "pytest": r".*\b\d+ (failed|errors?)\b.* in \d",
    "unittest": r"FAILED \(",
    "jest": r"Ran all test suites",
    "vitest": r" *Duration ",
    "node:test": r". duration_ms ",
    "go test": r"FAIL\b",
    "cargo test": r"error: (doc)?test failed",
}


class _Start(Struct, frozen=True, tag_field="event", tag="start"):
    runner: str


class _Test(TestResult, frozen=True, tag_field="event", tag="test"):
    pass


class _End(Struct, frozen=True, tag_field="event", tag="end"):
    withheld: int = 0


_EVENTS: msgspec.json.Decoder[_Start | _Test | _End] = msgspec.json.Decoder(_Start | _Test | _End)


class WithheldExit(NamedTuple):
    """The exit code that a runner would have had, if it had not let its script go on."""

    runner: str
    code: int

    def closing_line(self, output: str) -> str:
        """Find the runner's last line in the command's output, where later steps may have printed more."""
        lines = output.rstrip().split("\n")
        pattern = re.compile(_CLOSING_LINES.get(self.runner, r"."))
        return next((line for line in reversed(lines) if pattern.match(line)), lines[-1])


class Recording:
    """The test results of one command in a workspace. `folder` is empty, and the command may write to it."""

    def __init__(
        self, workspace: Path, folder: Path, only: Sequence[str] = (), *, keeps_exit_codes: bool = False
    ) -> None:
        self._workspace = workspace
        self.folder = folder
        self._only = only
        self._keeps_exit_codes = keeps_exit_codes

    def environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the command's environment with the hooks added."""
        hooked = dict(environment)
        hooked["SYNCMILL_REPORTS"] = str(self.folder)
        hooked["SYNCMILL_WORKSPACE_DIR"] = str(self._workspace)
        hooked.pop("SYNCMILL_ONLY", None)
        if self._only:
            listing = self.folder / "only.json"
            listing.write_text(json.dumps(list(self._only)), encoding="utf-8")
            hooked["SYNCMILL_ONLY"] = str(listing)
        if self._keeps_exit_codes:
            (self.folder / "keep-exit-codes").touch()
        for runners in (python, node, compiled):
            hooked |= runners.variables(hooked, self.folder)
        return hooked

    def read(self, junit: Sequence[Path] = ()) -> TestReport | None:
        """Return what the runners reported, or None if the command started no runner that is known.

        JUnit XML files, if any are given, are the report in place of the hooks' files.
        """
        python.clean_up(self._workspace)
        if report := read_junit(junit, self._workspace):
            return _combine([report])
        if self._is_too_large():
            return TestReport((), (), f"its test report is over {REPORT_MAX_BYTES >> 20} MiB")
        return _combine([_read_events(path) for path in self._runner_files()])

    def watch(self, names: Collection[str]) -> None:
        """Have Python's runners note whether the test functions of these names leave a trace in their process."""
        if names:
            (self.folder / "watched").write_text("\n".join(names), encoding="utf-8")

    def traces(self) -> dict[str, bool]:
        """Say for each watched test function that ran whether it may have left a trace."""
        path = self.folder / "traces"
        if not path.is_file() or path.stat().st_size > REPORT_MAX_BYTES:
            return {}
        lines = Counter(path.read_text("utf-8", errors="replace").splitlines())
        names = {line.partition(" ")[2] for line in lines}
        return {name: lines[f"ran {name}"] != lines[f"tidy {name}"] for name in names}

    def shares_globals(self) -> bool:
        """True if a runner for JavaScript loaded several test files in one context."""
        return (self.folder / "shares-globals").exists()

    def withheld_exit(self) -> WithheldExit | None:
        """Return the first exit code that a runner withheld, which is where the command would have stopped."""
        return next(filter(None, map(_read_withheld_exit, self._runner_files())), None)

    def has_failing_runner(self) -> bool:
        """True if a runner may have failed the command itself: it was cut short, or it failed and kept its code."""
        if self._is_too_large():
            return True
        for path in self._runner_files():
            if _read_withheld_exit(path):
                continue
            report = _read_events(path)
            if report.flaw or any(test.outcome == "failed" for test in report.tests):
                return True
        return False

    def _runner_files(self) -> list[Path]:
        """List the runners' files in the order in which they began, which is the order of their names."""
        return sorted(path for path in self.folder.glob("*.jsonl") if path.is_file())

    def _is_too_large(self) -> bool:
        return sum(path.stat().st_size for path in self._runner_files()) > REPORT_MAX_BYTES


def _read_withheld_exit(path: Path) -> WithheldExit | None:
    """Read only a file's first and last events, so that a huge or damaged report cannot lose the code."""
    end = _decode(files.tail(path, _EVENT_BYTES).rstrip().rpartition("\n")[2])
    if not isinstance(end, _End) or not end.withheld:
        return None
    with path.open("rb") as file:
        start = _decode(file.readline(_EVENT_BYTES).decode(errors="replace"))
    runner = start.runner if isinstance(start, _Start) else ""
    return WithheldExit(runner, end.withheld)


def _decode(line: str) -> _Start | _Test | _End | None:
    """Return a line's event, or None if the line is damaged."""
    try:
        return _EVENTS.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return None


def _read_events(path: Path) -> TestReport:
    """Read one runner's file, as far as it goes."""
    runner = "the test runner"
    tests: list[TestResult] = []
    has_ended = False
    for line in path.read_text("utf-8", errors="replace").split("\n"):
        if not line:
            continue
        event = _decode(line)
        if event is None:
            return TestReport((runner,), tuple(tests), f"the report of {runner} is damaged")
        has_ended = isinstance(event, _End)
        if isinstance(event, _Start):
            runner = event.runner
        elif isinstance(event, _Test):
            tests.append(TestResult(*msgspec.structs.astuple(event)))
    flaw = "" if has_ended else f"{runner} stopped before all tests had run"
    return TestReport((runner,), tuple(tests), flaw)


def _combine(reports: Sequence[TestReport]) -> TestReport | None:
    """Make one report of those of all the runners that a command started."""
    if not reports:
        return None
    runners = dict.fromkeys(runner for report in reports for runner in report.runners)
    tests = [test for report in reports for test in report.tests]
    flaw = next((report.flaw for report in reports if report.flaw), "")
    return TestReport(tuple(runners), tuple(with_unique_names(tests)), flaw)


def with_unique_names(tests: Sequence[TestResult]) -> Iterator[TestResult]:
    """Number the tests that share a name, so that one's pass cannot hide another's failure."""
    seen: Counter[str] = Counter()
    for test in tests:
        name = test.name
        while seen[name]:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        seen[name] = 1
        yield replace(test, name=name, message=test.message[:_MESSAGE_CHARACTERS])
