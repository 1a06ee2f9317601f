"""The plugins that make pytest report.

They are not named in PYTEST_PLUGINS, because that would break a pytest whose PYTHONPATH has been replaced.
"""

import functools
import os
import re
from collections.abc import Generator
from typing import Any

from pluggy import HookimplMarker

from .report import Report, cause_first, from_root, is_wanted
from .traces import Tracer

hookimpl = HookimplMarker("pytest")

_RUNS_NO_TESTS = "help version collectonly markers showfixtures show_fixtures_per_test cacheshow setuponly setupplan"
_STOPPED_STATUSES = (2, 3, 4)  # Interrupted, an internal error, a usage error.
_NO_TESTS_STATUS = 5
_WORKER_KEY = "syncmill_only"
_FOLDER_KEY = "syncmill_folder"


def install(module: Any) -> None:
    """Add the plugins to every configuration that `_pytest.config` makes."""
    get_config = module.get_config

    @functools.wraps(get_config)
    def get_config_with_plugins(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        if is_wanted():
            config.pluginmanager.register(_Starter(config), "syncmill-starter")
        elif "PYTEST_XDIST_WORKER" in os.environ:
            config.pluginmanager.register(_WorkerStarter(), "syncmill-starter")
        return config

    module.get_config = get_config_with_plugins


class _Starter:
    """Opens the report before any plugin or conftest is imported. A configuration that is never parsed has none."""

    def __init__(self, config: Any) -> None:
        self._config = config

    @hookimpl(tryfirst=True)
    def pytest_cmdline_parse(self) -> None:
        if not is_wanted():
            return
        report = Report("pytest")
        self._config.add_cleanup(report.close)
        self._config.pluginmanager.register(_Selector(report.only), "syncmill-selector")
        self._config.pluginmanager.register(_Reporter(report), "syncmill-reporter")
        self._config.pluginmanager.register(_ExitWithholder(report), "syncmill-withholder")
        self._config.pluginmanager.register(_Watcher(report.folder), "syncmill-watcher")


class _Watcher:
    """Has the tracer look at each test from before its set-up until after its tear-down."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._tracer = Tracer(folder)

    @hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_FOLDER_KEY] = self._folder

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> "Generator[None, Any, None]":
        self._tracer.begin(item.name.partition("[")[0])
        yield
        self._tracer.end()

    @hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> None:
        fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        for name, definitions in fixtures.items():
            if definitions and definitions[-1].scope != "function":
                self._tracer.include((getattr(item, "funcargs", None) or {}).get(name))


class _ExitWithholder:
    """Lets a script go on past failed tests. It acts last, so that every other plugin sees the true status."""

    def __init__(self, report: Report) -> None:
        self._report = report

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> "Generator[None, Any, None]":
        outcome = yield
        if outcome.excinfo is not None:
            return
        status = outcome.get_result()
        if self._report.withhold(status):
            outcome.force_result(type(status)(0))


class _WorkerStarter:
    """Makes a worker of xdist select the tests that its controller was asked for. Only the controller reports."""

    @hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        given = getattr(config, "workerinput", {})
        if _WORKER_KEY in given:
            config.pluginmanager.register(_Selector(given[_WORKER_KEY]), "syncmill-selector")
        if _FOLDER_KEY in given:
            config.pluginmanager.register(_Watcher(given[_FOLDER_KEY]), "syncmill-watcher")


class _Selector:
    """Decides which tests run, and marks each of pytest's reports with its file."""

    def __init__(self, only: "list[str] | None") -> None:
        self._only = only
        self._files: dict[str, str] = {}
        self._file_collectors: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        # An old failure must not hide a new one.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True

    @hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_WORKER_KEY] = self._only

    @hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Leave out a file without importing it. `pytest_ignore_collect` is not asked about those in the command."""
        import pytest
        from _pytest.runner import CollectReport  # type: ignore[attr-defined]

        file = _file_of(collector)
        self._files[collector.nodeid] = file
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        self._file_collectors.add(collector.nodeid)
        if self._only is None or file in self._only:
            return None
        # It is a usage error if a test that the command names is not found.
        if any(os.path.basename(file) + "::" in str(argument) for argument in collector.config.args):
            return None
        return CollectReport(collector.nodeid, "passed", None, [])

    @hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: "list[Any]") -> None:
        if self._only is not None:
            items[:] = [item for item in items if _file_of(item) in self._only]

    def pytest_collection_finish(self, session: Any) -> None:
        self._files.update((item.nodeid, _file_of(item)) for item in session.items)

    @hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: Any) -> None:
        if report.nodeid in self._files:
            report.syncmill_file = self._files[report.nodeid]
            report.syncmill_is_file = report.nodeid in self._file_collectors

    @hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        # xdist sends a report's attributes to the controller, which collects nothing itself.
        if report.nodeid in self._files:
            report.syncmill_file = self._files[report.nodeid]

    def pytest_sessionfinish(self, session: Any) -> None:
        # A script must go on to its next runner, which may be the one that has the files.
        if self._only is not None and session.exitstatus == _NO_TESTS_STATUS:
            session.exitstatus = 0


class _Reporter:
    """Writes one result for each test, from pytest's reports on its setup, call, subtests and teardown."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._root = ""
        self._is_root_outside = False
        self._selected: set[str] | None = None
        self._finished: set[str] = set()
        self._running: dict[tuple[str, object], tuple[str, str]] = {}
        self._not_set_up: set[tuple[str, object]] = set()
        self._has_lost_tests = False

    @hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        self._is_root_outside = os.path.isabs(from_root(self._root))
        if any(getattr(config.option, name, None) for name in _RUNS_NO_TESTS.split()):
            self._report.discard()
            self._report.close()
            config.pluginmanager.unregister(self)
            config.pluginmanager.unregister(name="syncmill-selector")

    def pytest_collection_finish(self, session: Any) -> None:
        self._selected = {item.nodeid for item in session.items}

    @hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: "list[str]") -> None:
        self._selected = set(ids) | (self._selected or set())

    def pytest_collectreport(self, report: Any) -> None:
        # Each worker of xdist collects every file.
        if report.passed or report.nodeid in self._finished:
            return
        self._finished.add(report.nodeid)
        file = self._file(report)
        is_class = "::" in report.nodeid
        name = self._name(report) if is_class else file
        if report.skipped:
            self._report.add(name, "skipped", file)
            return
        self._report.add(name, "failed", file, _message(report), is_load_error=not is_class)
        if not is_class and not getattr(report, "syncmill_is_file", True):
            # A folder's conftest is broken, and there is no telling which tests it hides.
            self._has_lost_tests = True

    def pytest_runtest_logreport(self, report: Any) -> None:
        key = (report.nodeid, getattr(report, "node", None))
        if report.outcome not in ("passed", "failed", "skipped"):  # A plugin is going to run the test again.
            self._running.pop(key, None)
            return
        outcome, _ = self._running.get(key, ("", ""))
        if outcome != "failed":
            if report.failed:
                self._running[key] = ("failed", _message(report))
                if report.when == "setup":
                    self._not_set_up.add(key)
            elif report.when == "call" or (report.when == "setup" and report.skipped):
                # The test's own report comes after those of its subtests.
                self._running[key] = (report.outcome, "")
        # A test that crashed its process has one report, of no known phase.
        if report.when not in ("setup", "call") and key in self._running:
            outcome, message = self._running.pop(key)
            is_setup_error = outcome == "failed" and key in self._not_set_up
            self._report.add(self._name(report), outcome, self._file(report), message, is_setup_error=is_setup_error)
            self._finished.add(report.nodeid)

    def pytest_keyboard_interrupt(self) -> None:
        self._has_lost_tests = True  # Also called for `pytest.exit`, which can set any status.

    def pytest_internalerror(self) -> None:
        self._has_lost_tests = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self._has_lost_tests or self._running or exitstatus in _STOPPED_STATUSES:
            return
        if self._selected is not None and self._selected <= self._finished:
            self._report.end()

    def _file(self, report: Any) -> str:
        if hasattr(report, "syncmill_file"):
            return str(report.syncmill_file)
        return from_root(os.path.join(self._root, report.nodeid.partition("::")[0]))

    def _name(self, report: Any) -> str:
        """Return the node id. If pytest's root is above the workspace, the id would hold the workspace's name."""
        path, separator, rest = str(report.nodeid).partition("::")
        if not path or self._is_root_outside:
            path = self._file(report)
        return path + separator + rest


def _file_of(node: Any) -> str:
    # `path` came with pytest 7, and `fspath` is on its way out.
    return from_root(getattr(node, "path", None) or node.fspath)


def _message(report: Any) -> str:
    """Return the exception that a report is about, without its traceback."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return _exception_first(str(crash.message))
    text = str(report.longrepr)
    marked_blocks = re.findall(r"(?:^E(?: .*)?$\n?)+", text, re.MULTILINE)
    if not marked_blocks:
        return cause_first(text)
    return _exception_first(re.sub(r"(?m)^E {0,3}", "", marked_blocks[-1]))


def _exception_first(exception: str) -> str:
    """Put a syntax error's own line before its location, which Python prints first."""
    if exception.lstrip().startswith('File "'):
        return cause_first("  " + exception.lstrip())
    return exception
