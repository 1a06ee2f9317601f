"""Learning how the user's tests do on a candidate's code without running a slow suite a second time.

The candidate's own gate has run every file that it left alone. Those results stand for the user's tests too, provided
that the candidate's tests cannot have swayed them. That is so where the runner loads each file apart from the others.
In Python it is so where the changed tests do nothing until they run, and are seen to leave the process as it was.
"""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.gate.changes import ChangeFinder, TestChanges
from syncmill.gate.definitions import defined_name
from syncmill.gate.imports import is_imported
from syncmill.gate.plain_tests import imported_modules, plain_change
from syncmill.gate.results import CommandResult, GateResult, TestResult
from syncmill.snapshots.trees import Trees

_LOADS_FILES_APART = {"jest", "vitest", "node:test"}
_PYTHON_RUNNERS = {"pytest", "unittest"}


class Narrowing(NamedTuple):
    """The part of a suite that a candidate's changes to the tests can bear on."""

    files: tuple[str, ...]
    """The test files that it changed or added."""
    to_run_again: tuple[str, ...]
    """Those that have to run as the user wrote them. To the others it only added tests."""
    added: frozenset[str] = frozenset()
    """The Python tests that it wrote or edited, by their functions' names."""
    removed: frozenset[str] = frozenset()
    """The user's Python tests that it edited or removed."""
    new_files: tuple[str, ...] = ()

    def users_result(self, own: GateResult, again: GateResult, commands: Collection[str]) -> GateResult | None:
        """Join the candidate's run with that of `to_run_again`. Return None if a test may have swayed others."""
        if not (self.added <= own.tidy_tests and self.removed <= again.tidy_tests):
            return None
        joined = []
        for command in own.commands:
            if command.check.command not in commands:
                continue
            rerun = again.of(command.check.command)
            if not _is_whole(command) or (self.to_run_again and not _is_whole(rerun)):
                return None
            assert command.report
            tests = [test for test in command.report.tests if self._stands(test)]
            if rerun:
                tests += [test for test in rerun.tests.values() if test.file in self.to_run_again]
            joined.append(replace(command, report=replace(command.report, tests=tuple(tests))))
        return GateResult(tuple(joined))

    def _stands(self, test: TestResult) -> bool:
        """True for a result of the candidate's own run that is of a test as the user wrote it."""
        if test.file not in self.files:
            return True
        if test.file in self.to_run_again or test.file in self.new_files:
            return False
        return defined_name(test.name, dict.fromkeys(self.added, "")) is None


def _is_whole(command: CommandResult | None) -> bool:
    return bool(command and command.report and not command.report.flaw and command.check.ending == "exited")


def find_narrowing(
    trees: Trees, finder: ChangeFinder, base: str, on_base: GateResult, changes: TestChanges
) -> Narrowing | None:
    """Return the part of the suite in question, or None if that could be all of it."""
    paths = (*changes.restore, *changes.drop)
    if not paths or changes.steering or changes.helpers or changes.doc_tests:
        return None
    if not all(finder.layout.is_case(path) and path in changes.texts for path in paths):
        return None
    # Where one name may stand for several tests, a number tells them apart, and that depends on what else ran.
    if any(test.file in paths and " #" in test.name for test in on_base.tests.values()):
        return None
    users_tests = _texts_of_tests(trees, finder, base)
    if any(is_imported(path, text) for path in paths for text in users_tests):
        return None

    runners = {runner for command in on_base.commands if command.report for runner in command.report.runners}
    if all(path.endswith(".py") for path in paths):
        return _in_python(changes, users_tests) if runners & _PYTHON_RUNNERS else None
    if runners and runners <= _LOADS_FILES_APART:
        return Narrowing(paths, tuple(changes.restore), new_files=tuple(changes.drop))
    return None


def _texts_of_tests(trees: Trees, finder: ChangeFinder, base: str) -> list[str]:
    blobs = [blob for path, blob in trees.files(base).items() if finder.layout.is_case(path)]
    trees.preload(blobs)
    return [trees.text(blob) for blob in blobs]


def _in_python(changes: TestChanges, users_tests: Collection[str]) -> Narrowing | None:
    paths = (*changes.restore, *changes.drop)
    # Importing a module for the first time can do anything.
    known_modules = {module for text in users_tests for module in imported_modules(text)}
    added: set[str] = set()
    removed: set[str] = set()
    to_run_again = []
    for path in paths:
        change = plain_change(*changes.texts[path], known_modules)
        if change is None:
            return None
        added |= change.added
        removed |= change.removed
        if change.removed:
            to_run_again.append(path)
    return Narrowing(paths, tuple(to_run_again), frozenset(added), frozenset(removed), tuple(changes.drop))
