"""Reading the JUnit XML files that a test runner wrote."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from syncmill.gate.results import Outcome, TestReport, TestResult

REPORT_MAX_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 20
_MAX_DEPTH = 200
_TEXT_CHARACTERS = 2000
_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error")
_FAILED_STATUSES = ("fail", "failed", "failure", "error")
_SKIPPED_STATUSES = ("notrun", "disabled", "skipped")


class _Flaw(Exception):
    """Why a file cannot be trusted, worded to follow its name."""


def read_junit(paths: Sequence[Path], workspace: Path) -> TestReport | None:
    """Return the tests in the files, as far as they can be read, or None if there are no files."""
    if not paths:
        return None
    reader = _Reader(workspace)
    flaws = []
    for path in paths:
        try:
            reader.read(path)
        except _Flaw as flaw:
            flaws.append(f"the test report {_from_root(str(path), workspace) or path} {flaw}")
    return TestReport(("junit",), tuple(reader.tests), flaws[0] if flaws else "")


@dataclass
class _Element:
    """An element whose end has not been read yet."""

    tag: str
    attributes: dict[str, str]
    file: str
    """Its own `file` attribute, or that of the nearest element around it."""
    failures: list[str] = field(default_factory=list)
    """In a test case, the message of each failure."""
    failures_shown: int = 0
    """In a suite, how many failures its cases have."""
    is_skipped: bool = False
    text: str = ""


class _Reader:
    """Gathers test cases from a stream of XML events, so that a runner's captured output is never kept."""

    def __init__(self, workspace: Path) -> None:
        self.tests: list[TestResult] = []
        self._workspace = workspace
        self._bytes_left = REPORT_MAX_BYTES
        self._open: list[_Element] = []

    def read(self, path: Path) -> None:
        """Add one file's tests."""
        from xml.parsers import expat

        self._open = []
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._add_text
        parser.StartDoctypeDeclHandler = _refuse_definitions
        try:
            with open(path, "rb", opener=_open_without_waiting) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise _Flaw("is not a regular file")
                self._bytes_left -= status.st_size
                if self._bytes_left < 0:
                    raise _Flaw(f"is over the limit of {REPORT_MAX_BYTES >> 20} MiB")
                # Counted by the size, since a process that is left over may go on writing.
                for _ in range(0, status.st_size, _CHUNK_BYTES):
                    parser.Parse(file.read(_CHUNK_BYTES), False)
                parser.Parse(b"", True)
        except OSError as error:
            raise _Flaw(f"cannot be read: {error.strerror}") from error
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for an unknown encoding.
            raise _Flaw(f"is not valid XML: {error}") from error

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag not in _SUITES:
            raise _Flaw("is not JUnit XML")
        if len(self._open) >= _MAX_DEPTH:
            raise _Flaw("is nested too deeply")
        file = attributes.get("file", "")
        if self._open and not file:
            file = self._open[-1].file
        self._open.append(_Element(tag, attributes, file))

    def _add_text(self, text: str) -> None:
        element = self._open[-1]
        if element.tag in _FAILURES:
            element.text = (element.text + text).lstrip()[:_TEXT_CHARACTERS]

    def _end(self, tag: str) -> None:
        element = self._open.pop()
        if tag in _SUITES and _failures_claimed(element) > element.failures_shown:
            raise _Flaw("counts more failures than it lists")
        if not self._open:
            return
        parent = self._open[-1]
        if tag == "testcase":
            self._add_case(element)
        elif tag == "skipped":
            parent.is_skipped = True
        elif tag in _FAILURES and parent.tag == "testcase":
            parent.failures.append(_message(element))
        elif tag in _FAILURES and parent.tag in _SUITES:
            raise _Flaw("has a failure outside any test")
        parent.failures_shown += element.failures_shown

    def _add_case(self, case: _Element) -> None:
        outcome = _outcome(case)
        if outcome == "failed":
            case.failures_shown += max(len(case.failures), 1)
        parts = [case.attributes.get("classname"), case.attributes.get("name")]
        name = "::".join(part for part in parts if part).replace(str(self._workspace), ".")
        message = case.failures[0] if case.failures else ""
        self.tests.append(TestResult(name, outcome, _from_root(case.file, self._workspace), message))


def _open_without_waiting(path: str, flags: int) -> int:
    """Open a file. Opening a FIFO in the usual way waits for a writer."""
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)


def _refuse_definitions(name: str, system_id: str | None, public_id: str | None, has_definitions: bool) -> None:
    """Stop at a document type that defines anything. No runner writes one, and entities can expand without end."""
    if has_definitions:
        raise _Flaw("has a document type definition")


def _failures_claimed(suite: _Element) -> int:
    counts = [suite.attributes.get(name, "").strip() for name in ("failures", "errors")]
    return sum(int(count) for count in counts if count.isdecimal())


def _outcome(case: _Element) -> Outcome:
    status = case.attributes.get("status", "").lower()
    if case.failures or status in _FAILED_STATUSES:
        return "failed"
    if case.is_skipped or status in _SKIPPED_STATUSES:
        return "skipped"
    return "passed"


def _message(failure: _Element) -> str:
    """Return a failure's type and message, or its text if it has no message."""
    kind = failure.attributes.get("type", "")
    message = failure.attributes.get("message", "").strip() or failure.text.strip()
    if kind in message:
        return message
    return f"{kind}: {message}" if message else kind


def _from_root(file: str, workspace: Path) -> str:
    """Return a file's path from the workspace's root, or nothing if it lies outside."""
    if not file:
        return ""
    path = Path(os.path.normpath(workspace / file))
    if path.is_relative_to(workspace):
        return str(path.relative_to(workspace))
    # A runner knows its folder by the real path.
    real_workspace = workspace.resolve()
    if path.is_relative_to(real_workspace):
        return str(path.relative_to(real_workspace))
    return ""
