"""Turning what unittest tells its result object into one result for each test."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from traceback import format_exception_only
from typing import Any, NamedTuple

from .report import Report, cause_first
from .traces import Tracer
from .unittest_loading import asked_name, file_of, is_stand_in

_FIXTURE = re.compile(r"(setUp|tearDown)(?:Class|Module) \((.*)\)")


class _Test(NamedTuple):
    """What is kept of a test. The suite lets go of each test that has run, to free its memory."""

    name: str
    file: str
    is_whole_file: bool


class Listener:
    """Reports the tests of one suite."""

    def __init__(self, report: Report, tests: "Iterable[Any]") -> None:
        self._report = report
        self._tracer = Tracer(report.folder)
        self._waiting: Counter[_Test] = Counter()
        self._running: dict[_Test, tuple[str, str]] = {}
        # The tests of each class and module, by the name that unittest gives it when its fixture fails.
        self._groups: dict[str, list[_Test]] = {}
        for case in tests:
            test = _describe(case)
            self._waiting[test] += 1
            module = type(case).__module__
            for group in (module, f"{module}.{type(case).__qualname__}"):
                self._groups.setdefault(group, []).append(test)

    def has_every_result(self) -> bool:
        """True if no test of the suite is without a result."""
        return all(count <= 0 for count in self._waiting.values())

    @contextmanager
    def attached_to(self, result: Any) -> "Iterator[None]":
        """Hear each call that the result object gets. It stays the same object, since runners check its class."""
        handlers: dict[str, Any] = {
            "startTest": self._started,
            "addSuccess": self._passed,
            "addFailure": self._failed,
            "addError": self._failed,
            "addSkip": self._skipped,
            "addExpectedFailure": self._skipped,
            "addUnexpectedSuccess": self._passed_unexpectedly,
            "addSubTest": self._subtest_ended,
            "stopTest": self._stopped,
        }
        names = [name for name in handlers if hasattr(result, name)]
        own_methods = {name: vars(result)[name] for name in names if name in vars(result)}
        for name in names:
            vars(result)[name] = _both(handlers[name], getattr(result, name))
        try:
            yield
            # Django does not stop a test whose database could not be prepared.
            for test in list(self._running):
                self._write(test, *self._running.pop(test))
        finally:
            for name in names:
                vars(result).pop(name, None)
            vars(result).update(own_methods)

    def _started(self, test: Any) -> None:
        self._tracer.begin(getattr(test, "_testMethodName", ""))

    def _passed(self, test: Any, *_: Any, **__: Any) -> None:
        self._note(test, "passed")

    def _failed(self, test: Any, err: Any = None, *_: Any, **__: Any) -> None:
        self._note(test, "failed", _message(test, err))

    def _passed_unexpectedly(self, test: Any, *_: Any, **__: Any) -> None:
        self._note(test, "failed", "unexpected success")

    def _skipped(self, test: Any, *_: Any, **__: Any) -> None:
        # A skipped subtest decides the outcome only if no other subtest does.
        if not _is_subtest(test) or _describe(test) not in self._running:
            self._note(test, "skipped")

    def _subtest_ended(self, test: Any, subtest: Any, err: Any = None, *_: Any, **__: Any) -> None:
        if err is None:
            self._passed(test)
        else:
            self._failed(test, err)

    def _stopped(self, test: Any) -> None:
        self._tracer.end()
        described = _describe(test)
        if described in self._running:
            self._write(described, *self._running.pop(described))

    def _note(self, case: Any, outcome: str, message: str = "") -> None:
        test = _describe(case)
        fixture = _FIXTURE.fullmatch(test.name)
        if fixture:
            self._write_fixture(fixture, outcome, message)
            return
        earlier, _ = self._running.get(test, ("", ""))
        if earlier != "failed":
            self._running[test] = (outcome, message)

    def _write_fixture(self, fixture: Any, outcome: str, message: str) -> None:
        """Give a set-up's outcome to the tests that it kept from running. A tear-down gets a result of its own."""
        phase, group = fixture.groups()
        tests = self._groups.get(group, [])
        prevented = [test for test in tests if self._waiting[test] > 0]
        if phase == "setUp" and prevented:
            for test in prevented:
                self._write(test, outcome, message)
        else:
            file = tests[0].file if tests else ""
            self._report.add(fixture.group(), outcome, file, message)

    def _write(self, test: _Test, outcome: str, message: str) -> None:
        is_load_error = test.is_whole_file and outcome == "failed"
        self._report.add(test.name, outcome, test.file, message, is_load_error)
        self._waiting[test] -= 1


def _both(handler: "Callable[..., None]", method: "Callable[..., Any]") -> "Callable[..., Any]":
    def call(*arguments: Any, **options: Any) -> Any:
        handler(*arguments, **options)
        return method(*arguments, **options)

    return call


def _is_subtest(case: Any) -> bool:
    return type(case).__name__ == "_SubTest"


def _describe(case: Any) -> _Test:
    if _is_subtest(case):
        return _describe(case.test_case)
    file = file_of(case)
    if is_stand_in(case) and file and not asked_name(case):
        return _Test(file, file, is_whole_file=True)
    name = case.id() if hasattr(case, "id") else case
    return _Test(asked_name(case) or str(name), file, is_whole_file=False)


def _message(case: Any, error: Any) -> str:
    """Return the exception's type and text."""
    try:
        text = "".join(format_exception_only(error[0], error[1]))
    except Exception:  # Some runners pass text, or a failure class of their own.
        return str(error)
    # The loader's error holds a whole traceback, and a syntax error starts with its location.
    if is_stand_in(case) or text.startswith(" "):
        return cause_first(text)
    return text
