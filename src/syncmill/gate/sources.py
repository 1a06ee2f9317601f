"""Finding the source of the tests that a report names, before and after a candidate's changes."""

import os
from collections.abc import Mapping

from syncmill.gate import definitions
from syncmill.gate.changes import TestText
from syncmill.gate.results import TestResult


class TestSources:
    """The definitions of the tests in the files that a candidate changed, before and after."""

    def __init__(self, texts: Mapping[str, TestText]) -> None:
        self._texts = list(texts.values())
        self._before = {path: definitions.find_definitions(text.before) for path, text in texts.items()}
        self._after = {path: definitions.find_definitions(text.after) for path, text in texts.items()}

    def rows_before(self, label: str) -> list[str]:
        """List the lines that were taken out and hold a case's label, each without the label."""
        return _rows(label, [(text.before, text.after) for text in self._texts])

    def rows_after(self, label: str) -> list[str]:
        """List the lines that were put in and hold a case's label, each without the label."""
        return _rows(label, [(text.after, text.before) for text in self._texts])

    def before(self, test: TestResult) -> str:
        return _definition(test, self._before)

    def after(self, test: TestResult) -> str:
        return _definition(test, self._after)

    def is_rewritten(self, test: TestResult) -> bool:
        return self.before(test) != self.after(test)


def _rows(label: str, versions: list[tuple[str, str]]) -> list[str]:
    # Go writes the spaces in a subtest's name as underscores.
    quoted = [f"{quote}{text}{quote}" for text in (label, label.replace("_", " ")) for quote in "\"'"]
    rows = []
    for text, other in versions:
        unchanged = set(other.splitlines())
        for line in text.splitlines():
            rows += [line.replace(found, "") for found in set(quoted) if found in line and line not in unchanged]
    return rows


def _definition(test: TestResult, files: Mapping[str, dict[str, str]]) -> str:
    """Return a test's source, or nothing if it is not in one of these files."""
    for path, found in files.items():
        if may_hold(path, test) and (name := definitions.defined_name(test.name, found)):
            return found[name]
    return ""


def may_hold(path: str, test: TestResult) -> bool:
    """True if a test may be defined in this file. Go names only its package, and Cargo only its target's root."""
    if path.endswith(".go"):
        return test.file == (os.path.dirname(path) or ".")
    if path.endswith(".rs"):
        is_unit_test = not test.file.startswith("tests/") and "/tests/" not in test.file
        return test.file == path or (is_unit_test and path.startswith(os.path.dirname(test.file) + "/"))
    return test.file in (path, "")
