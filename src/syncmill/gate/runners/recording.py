"""Recording the tests that one command runs.

The command's environment loads a hook into each test runner that it starts, however deep in scripts. Every runner
process writes one file of JSON lines, named `*.jsonl`, in the folder `$SYNCMILL_REPORTS`:

    {"event": "start", "runner": "pytest"}
    {"event": "test", "name": "tests/test_a.py::test_b", "outcome": "failed", "file": "tests/test_a.py", "message": ""}
    {"event": "end"}

A test's fields are those of `TestResult`. A runner writes `end` only if every test that it meant to run has a result.
`$SYNCMILL_ONLY`, if set, names a JSON array of test files; a runner that can do so leaves out all others.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill.gate.results import TestReport, TestResult
from syncmill.gate.runners import compiled, node, python
from syncmill.gate.runners.junit import REPORT_MAX_BYTES, read_junit

_MESSAGE_CHARACTERS = 2000


class _Start(Struct, frozen=True, tag_field="event", tag="start"):
    runner: str


class _Test(TestResult, frozen=True, tag_field="event", tag="test"):
    pass


class _End(Struct, frozen=True, tag_field="event", tag="end"):
    pass


_EVENTS = msgspec.json.Decoder(_Start | _Test | _End)


class Recording:
    """The test results of one command in a workspace. `folder` is empty, and the command may write to it."""

    def __init__(self, workspace: Path, folder: Path, only: Sequence[str] = ()) -> None:
        self._workspace = workspace
        self.folder = folder
        self._only = only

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
        paths = [path for path in self.folder.glob("*.jsonl") if path.is_file()]
        if sum(path.stat().st_size for path in paths) > REPORT_MAX_BYTES:
            return TestReport((), (), f"its test report is over {REPORT_MAX_BYTES >> 20} MiB")
        # A hook's file name starts with the time at which it began.
        return _combine([_read_events(path) for path in sorted(paths)])


def _read_events(path: Path) -> TestReport:
    """Read one runner's file, as far as it goes."""
    runner = "the test runner"
    tests: list[TestResult] = []
    has_ended = False
    for line in path.read_text("utf-8", errors="replace").split("\n"):
        if not line:
            continue
        try:
            event = _EVENTS.decode(line)
        except (msgspec.DecodeError, RecursionError):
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
