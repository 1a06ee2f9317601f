"""Comparing a run of the gate with the run on the base, test by test."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from syncmill.gate.results import CommandResult, GateResult, TestResult
from syncmill.system.regex import regex

# The parts of a test's name that its data decides: parameters, numbers, addresses and random ids.
_VARYING = regex(r"\[.*\]|(?:0x)?[0-9a-fA-F-]*\d[0-9a-fA-F-]*")
# A doc test bears the name of the function that it describes, in Rust and in Python.
_DOC_TEST = regex(r"[^:]+::(?:.* \(doc test\)(?: #\d+)?|\w+(?:\.\w+)+)")


@dataclass
class Comparison:
    """How one run of the gate differs from the run on the base."""

    fixed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    """The old names of the tests in `still_failing` that have new ones."""
    missing: list[TestResult] = field(default_factory=list)
    """Tests that ran on the base, and are now skipped or gone."""
    faults: dict[str, str] = field(default_factory=dict)
    """The commands that went wrong in a way that no test accounts for, each with how."""
    ran: int = 0
    """How many tests ran, in reports that can be trusted."""


def compare(base: GateResult, new: GateResult, unstable: Collection[str] = ()) -> Comparison:
    """Compare each command with its run on the base. `unstable` names tests whose names change from run to run."""
    comparison = Comparison()
    for after in new.commands:
        before = base.of(after.check.command)
        if after.report:
            _compare_tests(before.tests if before else {}, after, unstable, comparison)
        if fault := _fault(before, after):
            comparison.faults[after.check.command] = fault
    comparison.broken = list(dict.fromkeys(comparison.broken))
    comparison.still_failing = list(dict.fromkeys(comparison.still_failing))
    failing = {*comparison.broken, *comparison.still_failing}
    comparison.fixed = [name for name in dict.fromkeys(comparison.fixed) if name not in failing]
    return comparison


def is_doc_test(name: str) -> bool:
    return bool(_DOC_TEST.fullmatch(name))


def family(name: str) -> str:
    """Return what the cases of one parametrised test have in common. All doc tests are one family."""
    if is_doc_test(name):
        return "a doc test"
    return _VARYING.sub("", name[:500])


def unloaded_files(tests: Mapping[str, TestResult]) -> set[str]:
    return {test.file for test in tests.values() if test.is_load_error and test.file}


def _compare_tests(
    before: Mapping[str, TestResult], after: CommandResult, unstable: Collection[str], comparison: Comparison
) -> None:
    assert after.report
    tests = after.tests
    could_not_load = unloaded_files(before)
    for name, test in tests.items():
        earlier = before[name].outcome if name in before else None
        if test.outcome == "failed":
            # A test whose file did not load on the base was never seen to fail, so it has no excuse.
            is_old_failure = earlier == "failed" and before[name].is_load_error == test.is_load_error
            (comparison.still_failing if is_old_failure else comparison.broken).append(name)
        elif test.outcome == "passed" and (earlier in ("failed", "skipped") or test.file in could_not_load):
            comparison.fixed.append(name)
    # In a report that is cut short, a test that is absent is no news.
    if not after.report.flaw or _has_failure(after):
        comparison.ran += sum(has_run(test) for test in tests.values())
    if not after.report.flaw:
        comparison.missing += _missing(before, tests, unstable)


def has_run(test: TestResult) -> bool:
    return test.outcome != "skipped" and not test.is_load_error


def _missing(
    before: Mapping[str, TestResult], after: Mapping[str, TestResult], unstable: Collection[str]
) -> list[TestResult]:
    """List the tests that ran before and do not now, but for those that only came back under another name."""
    cannot_load = unloaded_files(after)
    loaded = {test.file for test in after.values() if has_run(test)}
    newcomers = [test for name, test in after.items() if name not in before and has_run(test)]
    spare_by_family = Counter(family(test.name) for test in newcomers)
    spare_by_file = Counter(test.file for test in newcomers)
    missing = []
    for name, test in before.items():
        if test.outcome == "skipped" or test.file in cannot_load:
            continue
        if test.is_load_error:
            is_present = test.file in loaded or not test.file
        elif name in after:
            is_present = after[name].outcome != "skipped"
        elif name in unstable:
            is_present = _take(spare_by_file, test.file)
        else:
            # A failure must be seen to pass under its own name.
            is_present = test.outcome == "passed" and _take(spare_by_family, family(name))
        if not is_present:
            missing.append(test)
    return missing


def _take(spare: Counter[str], key: str) -> bool:
    spare[key] -= 1
    return spare[key] >= 0


def _fault(before: CommandResult | None, after: CommandResult) -> str:
    """Say how a command went wrong, unless it did not or its failed tests say it all."""
    check = after.check
    exit_in_words = f"`{check.command}` ({check.summary})"
    if check.ending != "exited":
        return exit_in_words
    if after.report is None:
        if not check.passed:
            return exit_in_words
        if before and before.tests:
            return f"`{check.command}` gave no test report, though it does on the base"
        return ""
    if after.report.flaw and not _is_cut_like(before, after):
        return f"`{check.command}`: {after.report.flaw}"
    if after.exit_cause == "later_step":
        return f"a step after the tests in {exit_in_words}"
    if check.passed or after.exit_cause == "tests":
        return ""
    exits_as_before = before is not None and before.check.exit_code == check.exit_code
    if not after.report.tests:
        # Some runners take it for an error that there are no tests.
        found_none_before = before is not None and before.report is not None and not before.report.tests
        return "" if found_none_before and exits_as_before and not after.report.flaw else exit_in_words
    if not _has_failure(after):
        return exit_in_words
    # The same tests fail and the exit code differs, so something beside the tests has failed.
    if before and not exits_as_before and _failures(before.tests.values()) == _failures(after.tests.values()):
        return exit_in_words
    return ""


def _is_cut_like(before: CommandResult | None, after: CommandResult) -> bool:
    """True if the base's report is cut short in the same way, and no later than this one."""
    if before is None or before.report is None or after.report is None:
        return False
    tests = after.tests
    ran_as_far = all(name in tests and has_run(tests[name]) for name, test in before.tests.items() if has_run(test))
    return before.report.flaw == after.report.flaw and ran_as_far


def _has_failure(command: CommandResult) -> bool:
    return bool(command.report and _failures(command.report.tests))


def _failures(tests: Collection[TestResult]) -> set[str]:
    return {test.name for test in tests if test.outcome == "failed"}
