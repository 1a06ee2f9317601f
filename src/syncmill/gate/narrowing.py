"""Learning how the user's tests do on a candidate's code without running a slow suite a second time.

The candidate's own gate has run every file that it left alone. Those results stand for the user's tests too, provided
that the candidate's tests cannot have swayed them. That is so where the runner loads each file apart from the others.
In Python it is so where the changed tests do nothing until they run, and are seen to leave the process as it was.
In both cases its gate must leave the same files behind as the base's.
"""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.gate.changes import ChangeFinder, TestChanges
from syncmill.gate.definitions import defined_name
from syncmill.gate.imports import is_imported
from syncmill.gate.layout import is_code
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

    def holds_for(self, own: GateResult, on_base: GateResult) -> bool:
        """True if the candidate's own run shows no way in which its tests could have swayed the others."""
        if any(command.shares_globals for command in own.commands):
            return False
        if own.leftovers != on_base.leftovers or own.rewritten != on_base.rewritten:
            return False
        # A file with no test in it is there for the others, as a runner's set-up file is.
        with_tests = {test.file for result in (own, on_base) for test in result.tests.values()}
        return with_tests.issuperset(self.files) and self.added <= own.tidy_tests

    def users_result(self, own: GateResult, again: GateResult, commands: Collection[str]) -> GateResult | None:
        """Join the candidate's run with that of `to_run_again`. Return None if a test may have swayed others."""
        if not self.removed <= again.tidy_tests:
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
    trees: Trees, finder: ChangeFinder, base: str, commit: str, on_base: GateResult, changes: TestChanges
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
    texts = _texts_for_tests(trees, finder, base)
    if any(_may_load(text, path) for path in paths for other, text in texts.items() if other != path):
        return None

    runners = {runner for command in on_base.commands if command.report for runner in command.report.runners}
    if all(path.endswith(".py") for path in paths):
        if not runners & _PYTHON_RUNNERS:
            return None
        users_tests = [text for path, text in texts.items() if finder.layout.is_case(path)]
        return _in_python(changes, users_tests, _module_names(trees.files(commit)))
    if runners and runners <= _LOADS_FILES_APART:
        return Narrowing(paths, tuple(changes.restore), new_files=tuple(changes.drop))
    return None


def _texts_for_tests(trees: Trees, finder: ChangeFinder, base: str) -> dict[str, str]:
    """Read the code of the user's tests, of their helpers and of the runners' settings."""
    layout = finder.layout
    blobs = {}
    for path, blob in trees.files(base).items():
        if is_code(path) and (layout.is_test(path) or layout.steers(path)):
            blobs[path] = blob
    trees.preload(blobs.values())
    return {path: trees.text(blob) for path, blob in blobs.items()}


def _may_load(code: str, path: str) -> bool:
    """True if this code imports that file, or names it as an import of several lines or a runner's setting would."""
    stem = os.path.splitext(os.path.basename(path))[0]
    if stem not in code:
        return False
    name = re.escape(stem)
    as_a_path = rf"""[/.]{name}(\.\w+)?['"`]"""
    in_a_list = rf"^[ \t]+{name}( as \w+)?,\s*$"
    return is_imported(path, code) or bool(re.search(f"{as_a_path}|{in_a_list}", code, re.MULTILINE))


def _module_names(paths: Collection[str]) -> set[str]:
    """List the last parts of the names of a project's Python modules and packages."""
    return {part for path in paths if path.endswith(".py") for part in path.removesuffix(".py").split("/")}


def _in_python(changes: TestChanges, users_tests: Collection[str], submodules: Collection[str]) -> Narrowing | None:
    paths = (*changes.restore, *changes.drop)
    # Importing a module for the first time can do anything.
    known_modules = {module for text in users_tests for module in imported_modules(text)}
    added: set[str] = set()
    removed: set[str] = set()
    to_run_again = []
    for path in paths:
        change = plain_change(*changes.texts[path], known_modules, submodules)
        if change is None:
            return None
        added |= change.added
        removed |= change.removed
        if change.removed:
            to_run_again.append(path)
    return Narrowing(paths, tuple(to_run_again), frozenset(added), frozenset(removed), tuple(changes.drop))
