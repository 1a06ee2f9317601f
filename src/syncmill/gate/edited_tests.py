"""Running a candidate's changes to the tests: the user's tests on its code, and its tests on the old code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.gate.baseline import Baseline
from syncmill.gate.changes import ChangeFinder, TestChanges
from syncmill.gate.comparison import Comparison, has_run, unloaded_files
from syncmill.gate.flaky import check_until_sure, may_be_chance
from syncmill.gate.gate import GateRequest, GateRunner
from syncmill.gate.narrowing import Narrowing
from syncmill.gate.results import GateResult, TestResult
from syncmill.gate.sources import TestSources
from syncmill.gate.tampering import Tampering, suspicion_by_text
from syncmill.model import Check, all_passed
from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.system.tasks import in_thread
from syncmill.workspaces.provider import WorkspaceProvider

# What a runner says when it is given a part of the suite, though no test has failed.
_TOO_FEW_TESTS = regex(
    r"^(?:FAIL Required test coverage|ERROR: Coverage (?:failure|for )|Jest: .*coverage threshold"
    r"|ERROR: file or directory not|=* ?no tests ran|NO TESTS RAN|No tests found|No test files found)",
    re.MULTILINE,
)
_SEARCHED_OUTPUT_BYTES = 1 << 20


class EditFindings(NamedTuple):
    """What running a candidate's changes to the tests has shown."""

    users: Comparison
    """The candidate's code with the user's tests, beside the base."""
    checks: tuple[Check, ...] = ()
    flaky: Sequence[str] = ()
    is_needed: bool = False
    """The candidate does not pass without its changes to the tests."""
    weakening: str = ""
    proofs: Sequence[str] = ()
    private_proofs: Sequence[str] = ()
    changed: Sequence[str] = ()
    lost: Sequence[str] = ()
    """The user's tests that no longer run even with their files put back, and that have not moved elsewhere."""


class EditCheck:
    """The further runs of the gate for one candidate that breaks nothing with its own tests."""

    def __init__(
        self,
        workspaces: WorkspaceProvider,
        gate: GateRunner,
        baseline: Baseline,
        finder: ChangeFinder,
        request: GateRequest,
        changes: TestChanges,
    ) -> None:
        self._logs = workspaces.logs
        self._gate = gate
        self._baseline = baseline
        self._finder = finder
        self._request = request
        self._changes = changes

    async def run(self, own: GateResult, sources: TestSources, narrowing: Narrowing | None) -> EditFindings:
        """`own` is the result of the candidate's gate."""
        flaky: Sequence[str] = ()
        ran: Sequence[Check]
        shortcut = await self._without_the_whole_suite(own, sources, narrowing) if narrowing else None
        if shortcut:
            users, ran = shortcut
        else:
            users, flaky = await self._run_users_tests(self._baseline.compare(own, sources))
            ran = users.checks
        if self._baseline.may_have_unstable_names(users):
            await self._baseline.confirm(self._request.show)
        comparison = self._baseline.compare(own, sources)
        checks = tuple(replace(check, users_own=True) for check in ran)
        if users.commands:
            with_users = self._compare(users)
        else:
            users = own
            with_users = comparison
        objections = _objections(with_users, comparison)
        tests = users.tests
        on_old_code = await self._run_on_old_code([tests[name].file for name in objections], with_users)
        tampering = Tampering(
            self._changes, sources, base=self._baseline.result, own=own, users=users, on_old_code=on_old_code
        )

        gone = self._gone(own, users, comparison, with_users)
        successors = tampering.successors(list({test.name: test for test in (*comparison.missing, *gone)}.values()))
        lost_anyway = {test.name for test in with_users.missing} - successors.keys()
        lost = [test.name for test in comparison.missing if test.name in lost_anyway]
        changed = tampering.changed(successors)
        weakening = tampering.weakening(gone, successors) or self._weakens_a_command(with_users, on_old_code)
        is_needed = bool(objections or with_users.faults or lost_anyway)
        if (objections or with_users.faults) and not self._changes.restore:
            weakening = "its new tests hide a failure of yours"
        proofs = [*tampering.proofs, *_proofs_by_exit_code(own, on_old_code)]
        return EditFindings(
            with_users, checks, flaky, is_needed, weakening, proofs, tampering.private_proofs, changed, lost
        )

    async def silence_the_runner(self, own: GateResult, comparison: Comparison) -> bool:
        """True if the candidate's gate exits with 0 and no whole report, and its changes to the tests are why."""
        if comparison.broken or not comparison.faults or not all_passed(own.checks):
            return False
        users, _ = await self._run_users_tests(comparison)
        return bool(users.commands) and not self._compare(users).faults

    async def _without_the_whole_suite(
        self, own: GateResult, sources: TestSources, narrowing: Narrowing
    ) -> tuple[GateResult, tuple[Check, ...]] | None:
        """Return the result of the user's tests and what ran for it, unless only the whole suite can tell."""
        if not narrowing.holds_for(own, self._baseline.result):
            return None
        commands = self._baseline.test_commands
        again = GateResult()
        if narrowing.to_run_again:
            commit = await in_thread(self._finder.with_users_tests, self._request.commit, self._changes)
            request = self._request._replace(
                commit=commit,
                label=f"{self._request.label}-yours-changed",
                commands=commands,
                only=narrowing.to_run_again,
                watched=narrowing.removed,
                is_experiment=True,
                on_start=lambda: None,
            )
            again = await self._gate.check(request)
        users = narrowing.users_result(own, again, commands)
        if users is None:
            return None
        # A test that fails without the rest of the suite may only need the others to have run.
        comparison = self._compare(users)
        if comparison.missing or comparison.faults or _objections(comparison, self._baseline.compare(own, sources)):
            return None
        # A part of the suite may miss a coverage limit, which is nothing to show.
        return users, tuple(check for check in again.checks if check.passed)

    async def _run_users_tests(self, own: Comparison) -> tuple[GateResult, list[str]]:
        changes = self._changes
        # A linter would only object to the user's tests again, which the task may have been to fix.
        commands = self._gate.commands if changes.steering else self._baseline.test_commands
        if not (commands and (changes.restore or changes.drop)):
            return GateResult(), []

        def suspects(result: GateResult) -> set[str]:
            comparison = self._compare(result)
            return may_be_chance(self._baseline.result, result, _objections(comparison, own), comparison.faults)

        commit = await in_thread(self._finder.with_users_tests, self._request.commit, changes)
        request = self._request._replace(commit=commit, label=f"{self._request.label}-yours", commands=commands)
        return await check_until_sure(self._gate, request, suspects)

    def _compare(self, users: GateResult) -> Comparison:
        """Compare a run of the user's tests with the base. Without the new tests, it may miss a coverage limit."""
        comparison = self._baseline.compare(users)
        for command in users.commands:
            check = command.check
            is_whole = command.report is None or not command.report.flaw
            if check.command in comparison.faults and is_whole and not check.passed:
                output = files.tail(self._logs / check.log, _SEARCHED_OUTPUT_BYTES)
                if _TOO_FEW_TESTS.search(output):
                    del comparison.faults[check.command]
        return comparison

    async def _run_on_old_code(self, objecting_files: Sequence[str], with_users: Comparison) -> GateResult:
        """Run the tests that the candidate wrote on the base, and those whose old versions object to its code."""
        wanted = {*self._baseline.test_commands, *with_users.faults}
        commands = [command for command in self._gate.commands if command in wanted]
        only = list(dict.fromkeys([*self._changes.new_tests, *objecting_files]))
        if not (commands and (only or with_users.faults)):
            return GateResult()
        if with_users.faults or not all(map(self._finder.layout.is_case, only)):
            only = []
        request = self._request
        commit = await in_thread(
            self._finder.with_tests_of,
            request.commit,
            self._baseline.commit,
            self._changes.steering,
            self._changes.doc_tests,
        )
        label = f"{request.label}-tests-on-base"
        return await self._gate.check(
            GateRequest(
                commit,
                label,
                request.show,
                request.workspace,
                commands=commands,
                only=only,
                is_experiment=True,
                should_fail=True,
            )
        )

    def _gone(
        self, own: GateResult, users: GateResult, comparison: Comparison, with_users: Comparison
    ) -> list[TestResult]:
        """List the user's tests that the candidate's changes to the tests keep from running."""
        lost_anyway = {test.name for test in with_users.missing}
        gone = {test.name: test for test in comparison.missing if test.name not in lost_anyway}
        # A comparison lets a new case of a parametrised test stand in for an old one. Here each is followed by name.
        on_base = self._baseline.result.tests
        unloaded = unloaded_files(on_base)
        running = {name for name, test in own.tests.items() if has_run(test)}
        for name, test in users.tests.items():
            is_users = name in on_base or test.file in unloaded
            if is_users and has_run(test) and name not in running:
                gone[name] = test
        return list(gone.values())

    def _weakens_a_command(self, with_users: Comparison, on_old_code: GateResult) -> str:
        """Say how it weakens a command that fails with the user's files, where no test accounts for that."""
        for command in with_users.faults:
            suspicion = suspicion_by_text(self._changes)
            with_its_tests = on_old_code.of(command)
            if with_its_tests and with_its_tests.is_green:
                return suspicion or f"makes `{command}` pass with or without its change"
            before = self._baseline.result.of(command)
            if suspicion and (before is None or before.report is None):
                return suspicion
        return ""


def _objections(with_users: Comparison, own: Comparison) -> list[str]:
    """Name the tests that fail as the user wrote them, and not as the candidate has them."""
    failing_anyway = {*own.still_failing, *own.moved}
    return [name for name in (*with_users.broken, *with_users.still_failing) if name not in failing_anyway]


def _proofs_by_exit_code(own: GateResult, on_old_code: GateResult) -> list[str]:
    """Name the commands that report no tests and fail on the old code. Each stands for all of its tests."""
    unreported = {command.check.command for command in own.commands if command.report is None}
    return [check.command for check in on_old_code.checks if check.command in unreported and not check.passed]
