"""Makes unittest report, whichever runner and result classes a project uses."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import unittest_loading
from .report import Report, is_wanted
from .unittest_results import Listener

_NO_TESTS_STATUS = 5


class _Run:
    """The outermost run of tests in this process, from before they are loaded."""

    current: "_Run | None" = None

    def __init__(self) -> None:
        self.report = Report("unittest")
        self.has_reached_runner = False
        self.is_in_suite = False
        # For each suite that was started, whether all its tests have a result.
        self.suites_finished: list[bool] = []

    def finish(self) -> None:
        if self.suites_finished and all(self.suites_finished):
            self.report.end()
        elif self.has_reached_runner and not self.suites_finished:
            # The runner has its own way to run tests. No report is better than one that can never be whole.
            self.report.discard()
        self.report.close()

    def let_script_go_on(self, stop: SystemExit) -> None:
        """Turn the runner's exit into one with 0, if the report tells all that it would."""
        # The script's next runner may be the one that has the files.
        has_none_of_the_files = self.report.only is not None and stop.code == _NO_TESTS_STATUS and self.suites_finished
        if has_none_of_the_files or self.report.withhold(stop.code):
            stop.code = 0


@contextmanager
def reporting() -> "Iterator[Report | None]":
    """Report the suites that run inside, unless a runner further out does. Yield the report, if this one does."""
    if _Run.current or not is_wanted() or "-h" in sys.argv or "--help" in sys.argv:
        yield None
        return
    run = _Run.current = _Run()
    unittest_loading.begin(run.report.only)
    stop = None
    try:
        yield run.report
    except SystemExit as error:
        stop = error
        raise
    except BaseException:
        run.suites_finished.append(False)
        raise
    finally:
        _Run.current = None
        unittest_loading.end()
        run.finish()
        if stop:
            run.let_script_go_on(stop)


def install(unittest: Any) -> None:
    """Wrap the places where unittest starts, and where it runs a suite."""
    if not is_wanted():
        return
    unittest_loading.install(unittest.TestLoader)
    unittest.TestProgram.__init__ = _as_program(unittest.TestProgram.__init__)
    unittest.TestProgram.runTests = _as_runner(unittest.TestProgram.runTests)
    unittest.TextTestRunner.run = _as_runner(unittest.TextTestRunner.run)
    unittest.BaseTestSuite.__call__ = _as_suite(unittest.BaseTestSuite.__call__)


def _as_program(original: "Callable[..., None]") -> "Callable[..., None]":
    @functools.wraps(original)
    def start(*arguments: Any, **options: Any) -> None:
        with reporting():
            original(*arguments, **options)

    return start


def _as_runner(original: "Callable[..., Any]") -> "Callable[..., Any]":
    @functools.wraps(original)
    def run(*arguments: Any, **options: Any) -> Any:
        with reporting():
            if _Run.current:
                _Run.current.has_reached_runner = True
            return original(*arguments, **options)

    return run


def _as_suite(original: "Callable[..., Any]") -> "Callable[..., Any]":
    @functools.wraps(original)
    def call(suite: Any, *arguments: Any, **options: Any) -> Any:
        run = _Run.current
        result: Any = arguments[0] if arguments else options.get("result")
        if not run or run.is_in_suite or not hasattr(result, "__dict__"):
            return original(suite, *arguments, **options)
        unittest_loading.narrow(suite)
        unittest_loading.end()
        result.failfast = False  # An old failure must not hide a new one.
        listener = Listener(run.report, unittest_loading.tests_in(suite))
        run.is_in_suite = True
        run.suites_finished.append(False)
        try:
            with listener.attached_to(result):
                returned = original(suite, *arguments, **options)
        finally:
            run.is_in_suite = False
            unittest_loading.begin(run.report.only)
        run.suites_finished[-1] = listener.has_every_result()
        return returned

    return call
