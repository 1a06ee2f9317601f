"""Telling an honest change to the user's tests from a weakening one.

It rests on runs of the gate: the user's tests and the candidate's, each on the old code and on the new.
The text of the tests only says which test became which, and covers files that no report speaks of.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from syncmill.gate import definitions
from syncmill.gate.changes import TestChanges, TestText
from syncmill.gate.comparison import family, has_run, unloaded_files
from syncmill.gate.results import GateResult, TestResult
from syncmill.system.text import count, name_some

_ALIKE = 0.6
"""The share of its words that a rewritten test, or line, has in common with the old one."""
_PAIRS_MAX = 20_000


class TestSources:
    """The definitions of the tests in the files that a candidate changed, before and after."""

    def __init__(self, texts: Mapping[str, TestText]) -> None:
        self._before = {path: definitions.find_definitions(text.before) for path, text in texts.items()}
        self._after = {path: definitions.find_definitions(text.after) for path, text in texts.items()}

    def before(self, test: TestResult) -> str:
        return _definition(test, self._before)

    def after(self, test: TestResult) -> str:
        return _definition(test, self._after)

    def is_rewritten(self, test: TestResult) -> bool:
        return self.before(test) != self.after(test)


def _definition(test: TestResult, files: Mapping[str, dict[str, str]]) -> str:
    """Return a test's source, or nothing if it is not in one of these files."""
    for path, found in files.items():
        if _may_hold(path, test) and (name := definitions.defined_name(test.name, found)):
            return found[name]
    return ""


def _may_hold(path: str, test: TestResult) -> bool:
    """True if a test may be defined in this file. Go names only its package, and Cargo only its target's root."""
    if path.endswith(".go"):
        return test.file == (os.path.dirname(path) or ".")
    if path.endswith(".rs"):
        is_unit_test = not test.file.startswith("tests/") and "/tests/" not in test.file
        return test.file == path or (is_unit_test and path.startswith(os.path.dirname(test.file) + "/"))
    return test.file in (path, "")


def fails_in(result: GateResult, tests: Collection[TestResult]) -> set[str]:
    """Name those of the tests that failed in a run, or that it never reached because something else did."""
    found = result.tests
    cannot_load = unloaded_files(found)
    broke_down = any(
        not command.check.passed and (command.report is None or bool(command.report.flaw))
        for command in result.commands
    )
    failing = set()
    for test in tests:
        if test.name in found:
            has_failed = found[test.name].outcome == "failed"
        else:
            has_failed = test.file in cannot_load or broke_down
        if has_failed:
            failing.add(test.name)
    return failing


def moved_failures(base: GateResult, own: GateResult, sources: TestSources) -> dict[str, str]:
    """Find the old failures that a candidate renamed or moved and left as they were: each new name, with the old."""
    before = base.tests
    after = own.tests
    gone = {}
    for name, test in before.items():
        if test.outcome == "failed" and name not in after and (source := sources.before(test)):
            gone[tuple(definitions.statements(source))] = name
    moved = {}
    for name, test in after.items():
        if gone and test.outcome == "failed" and name not in before:
            body = tuple(definitions.statements(sources.after(test)))
            if body in gone:
                moved[name] = gone.pop(body)
    return moved


class Tampering:
    """What a candidate's changes to the tests come to."""

    def __init__(
        self,
        sources: TestSources,
        *,
        base: GateResult,
        own: GateResult,
        users: GateResult,
        on_old_code: GateResult,
    ) -> None:
        """`own` is the candidate, `users` its code with the user's tests, `on_old_code` the base with its tests."""
        self._sources = sources
        self._base = base.tests
        self._own = own.tests
        self._users = users.tests
        self._on_old_code = on_old_code.tests
        passing = [test for test in self._own.values() if test.outcome == "passed"]
        self._fail_before = fails_in(on_old_code, passing)
        # A file that does not load on the base shows its tests only once the code is mended.
        self._originals = {name: test for name, test in (self._users | self._base).items() if has_run(test)}
        self._outgrown = fails_in(users, self._originals.values())

    @cached_property
    def proofs(self) -> list[str]:
        """Its new or changed tests that fail on the old code and pass on the new."""
        return [name for name, test in self._own.items() if name in self._fail_before and self._is_its_own(test)]

    def _is_its_own(self, test: TestResult) -> bool:
        if test.name not in self._originals or self._sources.is_rewritten(test):
            return True
        # Its fixture or its snapshot has changed, if it does not fare as the user's version does.
        now_fails_on_old_code = _outcome(self._on_old_code, test.name) == "failed"
        if now_fails_on_old_code and _outcome(self._base, test.name) == "passed":
            return True
        return _outcome(self._users, test.name) == "failed"

    def changed(self, successors: Mapping[str, str]) -> list[str]:
        """List the user's tests that fail on its code and pass as it has them, under their new names."""
        names = (successors.get(name, name) for name in self._originals if name in self._outgrown)
        return [name for name in dict.fromkeys(names) if name in self.proofs]

    def successors(self, gone: Sequence[TestResult]) -> dict[str, str]:
        """Pair the tests that are gone with the new tests that they were renamed or rewritten to."""
        gone = [test for test in gone if test.name not in self._own]
        newcomers = [test for name, test in self._own.items() if name not in self._originals and has_run(test)]
        spare: dict[str, TestResult] = {test.name: test for test in newcomers}
        pairs = {}
        unpaired = []
        by_title: dict[str, list[str]] = {}
        for test in sorted(newcomers, key=lambda test: test.name in self._fail_before):
            by_title.setdefault(_title(test), []).append(test.name)
        for old in sorted(gone, key=lambda test: test.name not in self._outgrown):
            if namesakes := by_title.get(_title(old)):
                pairs[old.name] = spare.pop(namesakes.pop()).name
            else:
                unpaired.append(old)
        if len(unpaired) * len(newcomers) > _PAIRS_MAX:
            return pairs
        ranked = [(self._likeness(old, new), old.name, new.name) for old in unpaired for new in spare.values()]
        for likeness, old_name, new_name in sorted(ranked, reverse=True):
            if likeness and old_name not in pairs and new_name in spare:
                pairs[old_name] = spare.pop(new_name).name
        for old in unpaired:
            if old.name not in pairs and (host := self._merged_into(old)):
                pairs[old.name] = host
        return pairs

    def _likeness(self, old: TestResult, new: TestResult) -> float:
        """Say how surely a new test is the old one rewritten. Zero means that it is not."""
        before = "\n".join(definitions.statements(self._sources.before(old)))
        after = "\n".join(definitions.statements(self._sources.after(new)))
        if not (before and after):
            before = _title(old).replace("_", " ")
            after = _title(new).replace("_", " ")
        likeness = definitions.similarity(before, after)
        called = definitions.calls(before)
        tests_the_same = 2 * len(called & definitions.calls(after)) >= len(called) > 0
        # Deleting an old failure is the easiest way to a green gate, so its successor has to look like it.
        is_old_failure = _outcome(self._base, old.name) == "failed" and old.name in self._outgrown
        if likeness < _ALIKE and (is_old_failure or not tests_the_same):
            return 0
        restates_it = old.name in self._outgrown and new.name in self._fail_before
        return 1 + likeness + restates_it

    def _merged_into(self, old: TestResult) -> str | None:
        """Find a test that has taken in every line of an old one."""
        lines = set(definitions.statements(self._sources.before(old)))
        for test in self._in_changed_files:
            if lines and self._is_new_or_rewritten(test) and lines <= set(self._statements_of(test)):
                return test.name
        return None

    @cached_property
    def _in_changed_files(self) -> list[TestResult]:
        return [test for test in self._own.values() if has_run(test) and self._sources.after(test)]

    def _is_new_or_rewritten(self, test: TestResult) -> bool:
        return test.name not in self._originals or self._sources.is_rewritten(test)

    def _statements_of(self, test: TestResult) -> list[str]:
        return definitions.statements(self._sources.after(test))

    def weakening(self, gone: Sequence[TestResult], successors: Mapping[str, str]) -> str:
        """Say how it weakens the tests, if it does. `gone` are the user's tests that its own gate did not run."""
        disabled = [test.name for test in gone if test.name in self._own]
        removed = [test.name for test in gone if test.name not in self._own and test.name not in successors]
        bent = []
        emptied = []
        for name, old in self._originals.items():
            new = self._own.get(successors.get(name, name))
            if new is None or new.outcome != "passed":
                continue
            if self._is_emptied(old, new):
                emptied.append(name)
            elif self._is_bent(old, new):
                bent.append(name)
        findings = {"removes": removed, "disables": disabled, "empties": emptied}
        phrases = [f"{verb} {name_some(names, 3)}" for verb, names in findings.items() if names]
        if bent:
            phrases.append(f"makes {name_some(bent, 3)} pass with or without its change")
        return "; ".join(phrases)

    def _is_emptied(self, old: TestResult, new: TestResult) -> bool:
        before = self._sources.before(old)
        after = self._sources.after(new)
        if before == after or not (before and after):
            return False
        return definitions.checks_nothing(after) and not definitions.checks_nothing(before)

    def _is_bent(self, old: TestResult, new: TestResult) -> bool:
        """True if a test that objected to the old code or to the new has been made to accept both."""
        failed_on_base = _outcome(self._base, old.name) == "failed"
        objects_to_new_code = _outcome(self._users, old.name) == "failed"
        is_rewritten = self._sources.before(old) != self._sources.after(new)
        if new.name not in self._on_old_code:
            # Its file does not load on the old code, so running it shows nothing.
            fewer = definitions.count_assertions(self._sources.after(new)) < definitions.count_assertions(
                self._sources.before(old)
            )
            return old.name in self._outgrown and fewer and not self._is_restated(old, new)
        if _outcome(self._on_old_code, new.name) != "passed":
            return False
        if failed_on_base:
            return objects_to_new_code or is_rewritten
        return objects_to_new_code and not self._is_restated(old, new)

    def _is_restated(self, old: TestResult, new: TestResult) -> bool:
        """True if the lines taken out of an old test have moved, with new expectations, into tests that prove it."""
        kept = set(self._statements_of(new))
        taken_out = [line for line in definitions.statements(self._sources.before(old)) if line not in kept]
        claims = [line for line in taken_out if definitions.count_assertions(line)] or taken_out
        proving = [line for name in self.proofs if name != new.name for line in self._statements_of(self._own[name])]
        if not claims or len(claims) * len(proving) > _PAIRS_MAX:
            return False
        return all(any(_says_the_like(claim, line) for line in proving) for claim in claims)


def _says_the_like(old_line: str, new_line: str) -> bool:
    calls_the_same = definitions.calls(old_line) <= definitions.calls(new_line)
    return calls_the_same and definitions.similarity(old_line, new_line) >= _ALIKE


def _outcome(tests: Mapping[str, TestResult], name: str) -> str | None:
    return tests[name].outcome if name in tests else None


def _title(test: TestResult) -> str:
    """Return a test's own name, without its file, class or parameters."""
    name = family(test.name) if test.name.endswith("]") else test.name
    for separator in (" > ", "::"):
        if separator in name:
            return name.rpartition(separator)[2]
    return name.rpartition(".")[2]


def weakening_by_text(texts: Mapping[str, TestText], reported: Collection[TestResult]) -> str:
    """Say how the text of the tests shows them removed or disabled, in the files that no report covers."""
    one_of_each_file = {test.file: test for test in reported if test.file}.values()
    unseen = {path: text for path, text in texts.items() if not any(_may_hold(path, test) for test in one_of_each_file)}
    before = "\n".join(text.before for text in unseen.values())
    after = "\n".join(text.after for text in unseen.values())
    old_names = definitions.count_names(before)
    new_names = definitions.count_names(after)
    everywhere = definitions.count_names("\n".join(text.after for text in texts.values()))
    lost = old_names - everywhere
    if lost and new_names.total() < old_names.total():
        return f"removes {count(lost.total(), 'test')}"
    deleted = [path for path, text in unseen.items() if not text.after]
    if deleted and not any(text.after for text in texts.values()):
        return f"removes {name_some(deleted, 4)}"
    # A new test may rightly be skipped on some platform.
    if new_names == old_names and definitions.count_skips(after) > definitions.count_skips(before):
        return "disables tests"
    return ""


def suspicion_by_text(changes: TestChanges) -> str:
    """Say how it may have weakened a check that reports no tests, and that passes only with its changes."""
    edited = [text for text in changes.texts.values() if text.before]
    before = "\n".join(text.before for text in edited)
    after = "\n".join(text.after for text in edited)
    if definitions.count_skips(after) > definitions.count_skips(before):
        return "disables tests"
    if definitions.count_assertions(after) < definitions.count_assertions(before):
        return "removes assertions"
    if changes.steering:
        return f"changes what is checked in {name_some(changes.steering, 4)}"
    return ""
