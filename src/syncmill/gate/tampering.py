"""Telling an honest change to the user's tests from a weakening one.

It rests on runs of the gate: the user's tests and the candidate's, each on the old code and on the new.
The text of the tests only says which test became which, and covers files that no report speaks of.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from syncmill.gate import definitions
from syncmill.gate.changes import TestChanges, TestText
from syncmill.gate.comparison import has_run, unloaded_files
from syncmill.gate.private_names import lacks_a_private_name
from syncmill.gate.renames import Renames
from syncmill.gate.results import GateResult, TestResult
from syncmill.gate.sources import TestSources, may_hold
from syncmill.system.regex import regex
from syncmill.system.text import count, name_some

_ALIKE = 0.6
"""The share of its words that a rewritten line has in common with the old one."""
_PAIRS_MAX = 20_000
_EXPORTS = regex(r"^(?:export |module\.exports\b|exports\.|def |class |func |pub )", re.MULTILINE)
# What lets a test, or its fixtures, get round the code under it.
_MASKS = regex(r"patch|[mM]ock|spyOn|stub|setattr|autouse|pytest_|skip|xfail|\b(?:try|except|catch|suppress|if)\b")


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
        changes: TestChanges,
        sources: TestSources,
        *,
        base: GateResult,
        own: GateResult,
        users: GateResult,
        on_old_code: GateResult,
    ) -> None:
        """`own` is the candidate, `users` its code with the user's tests, `on_old_code` the base with its tests."""
        self._changes = changes
        self._sources = sources
        self._base = base.tests
        self._own = own.tests
        self._users = users.tests
        self._on_old_code = on_old_code.tests
        passing = [test for test in self._own.values() if test.outcome == "passed"]
        self._fail_before = fails_in(on_old_code, passing)
        # A file that does not load on the base shows its tests only once the code is mended.
        unloaded = unloaded_files(self._base)
        late = {name: test for name, test in self._users.items() if test.file in unloaded}
        self._originals = {name: test for name, test in (late | self._base).items() if has_run(test)}
        self._outgrown = fails_in(users, self._originals.values())

    @cached_property
    def proofs(self) -> list[str]:
        """The new or changed tests that fail on the old code and pass on the new."""
        return [name for name, test in self._own.items() if name in self._fail_before and self._is_its_own(test)]

    @property
    def private_proofs(self) -> list[str]:
        """The proofs that the old code fails only for want of a private name."""
        failed = self._on_old_code
        return [name for name in self.proofs if name in failed and lacks_a_private_name(failed[name].message)]

    def _is_its_own(self, test: TestResult) -> bool:
        is_new = test.name not in self._originals and test.name not in self._users
        if is_new or self._sources.is_rewritten(test):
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
        vanished = [test for test in gone if test.name not in self._own]
        if not vanished:
            return {}
        running = [test for test in self._own.values() if has_run(test)]
        new = [test for test in running if test.name not in self._originals]
        rewritten = [test for test in running if test.name in self._originals and self._sources.is_rewritten(test)]
        old_failures = {test.name for test in vanished if test.outcome == "failed" and test.name in self._outgrown}
        return Renames(self._sources, old_failures, set(self.proofs)).pair(vanished, new, rewritten)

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
            if failed_on_base and objects_to_new_code:
                return True
            fewer = definitions.count_assertions(self._sources.after(new)) < definitions.count_assertions(
                self._sources.before(old)
            )
            return old.name in self._outgrown and fewer and not self._is_restated(old, new)
        if _outcome(self._on_old_code, new.name) != "passed":
            return False
        if failed_on_base:
            return objects_to_new_code or is_rewritten
        return objects_to_new_code and not (self._is_restated(old, new) or self._only_supplies_more(old, new))

    def _only_supplies_more(self, old: TestResult, new: TestResult) -> bool:
        """True if a test checks what it did, and it or its fixtures only give the new code more input."""
        before = definitions.statements(self._sources.before(old))
        after = self._statements_of(new)
        checks = [line for line in before if definitions.count_assertions(line)]
        if not (self.proofs and before and set(checks) <= set(after)):
            return False
        versions = [TestText("\n".join(before), "\n".join(after)), *self._changes.helpers.values()]
        return any(text.before != text.after for text in versions) and all(map(_only_adds_input, versions))

    def _is_restated(self, old: TestResult, new: TestResult) -> bool:
        """True if the lines taken out of an old test have moved, with new expectations, into tests that prove it."""
        kept = set(self._statements_of(new))
        taken_out = [line for line in definitions.statements(self._sources.before(old)) if line not in kept]
        claims = [line for line in taken_out if definitions.count_assertions(line)] or taken_out
        proving = [line for name in self.proofs if name != new.name for line in self._statements_of(self._own[name])]
        if not claims or len(claims) * len(proving) > _PAIRS_MAX:
            return False
        return all(any(_says_the_like(claim, line) for line in proving) for claim in claims)


def _only_adds_input(text: TestText) -> bool:
    keeps_every_word = set(definitions.telling_words(text.before)) <= set(definitions.telling_words(text.after))
    return keeps_every_word and len(_MASKS.findall(text.after)) <= len(_MASKS.findall(text.before))


def _says_the_like(old_line: str, new_line: str) -> bool:
    calls_the_same = definitions.calls(old_line) <= definitions.calls(new_line)
    return calls_the_same and definitions.similarity(old_line, new_line) >= _ALIKE


def _outcome(tests: Mapping[str, TestResult], name: str) -> str | None:
    return tests[name].outcome if name in tests else None


def weakening_by_text(texts: Mapping[str, TestText], reported: Collection[TestResult]) -> str:
    """Say how the text of the tests shows them removed or disabled, in the files that no report covers."""
    one_of_each_file = {test.file: test for test in reported if test.file}.values()
    unseen = {path: text for path, text in texts.items() if not any(may_hold(path, test) for test in one_of_each_file)}
    before = "\n".join(text.before for text in unseen.values())
    after = "\n".join(text.after for text in unseen.values())
    old_names = definitions.count_names(before)
    new_names = definitions.count_names(after)
    everywhere = definitions.count_names("\n".join(text.after for text in texts.values()))
    lost = old_names - everywhere
    if lost and new_names.total() < old_names.total():
        return f"removes {count(lost.total(), 'test')}"
    deleted = [path for path, text in unseen.items() if not text.after and not _is_a_helper(text.before)]
    if deleted and not any(text.after for text in texts.values()):
        return f"removes {name_some(deleted, 4)}"
    # A new test may rightly be skipped on some platform.
    newly_skipped = definitions.skipped_names(after) - definitions.skipped_names(before)
    has_more_skips = definitions.count_skips(after) > definitions.count_skips(before)
    if newly_skipped.intersection(old_names) or (has_more_skips and new_names == old_names):
        return "disables tests"
    return ""


def _is_a_helper(text: str) -> bool:
    """True if a file defines no test, and offers its code to others."""
    return not definitions.count_names(text) and bool(_EXPORTS.search(text))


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
