"""Giving a candidate its verdict.

The gate runs on the candidate, and is compared with the base. If the candidate touched the tests, the user's tests
also run on its code, and its tests on the old code.
"""

import time
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec.structs import replace

from syncmill.gate import tampering
from syncmill.gate.baseline import Baseline
from syncmill.gate.changes import ChangeFinder, TestChanges
from syncmill.gate.comparison import Comparison
from syncmill.gate.edited_tests import EditCheck, EditFindings
from syncmill.gate.flaky import check_until_sure, may_be_chance
from syncmill.gate.gate import GateRequest, GateRunner
from syncmill.gate.layout import is_code
from syncmill.gate.narrowing import find_narrowing
from syncmill.gate.results import GateResult
from syncmill.gate.sources import TestSources
from syncmill.gate.substance import scratch_files, substance
from syncmill.model import Candidate, Check, TestSummary, Verdict, is_reused
from syncmill.system.tasks import in_thread
from syncmill.system.text import count, name_some, path_name
from syncmill.workspaces.dependencies.declarations import is_generated_lock_file
from syncmill.workspaces.provider import WorkspaceProvider
from syncmill.workspaces.workspace import Workspace


class Verifier:
    """Judges candidates beside one base."""

    def __init__(self, workspaces: WorkspaceProvider, base: str, gate: GateRunner, task: str) -> None:
        self.gate = gate
        self.baseline = Baseline(workspaces, gate, base)
        self._workspaces = workspaces
        self._base = base
        self._task = task
        self._may_change_tests = workspaces.project.settings.gate.may_change_tests
        self._under_way: dict[str, float | None] = {}
        """The candidates that are being judged, each with the time at which its gate last began."""

    @cached_property
    def finder(self) -> ChangeFinder:
        """The finder of changes to tests. It learns from the baseline which files hold tests, so measure that first."""
        settings = self._workspaces.project.settings.gate
        reported = self.baseline.result.tests.values()
        return ChangeFinder(self._workspaces.trees, self._base, settings, self.gate.commands, reported)

    async def examine(
        self,
        candidate: Candidate,
        show: Callable[[str], None],
        *,
        workspace: Workspace | None = None,
        conflicts: Sequence[str] = (),
        label: str = "",
        afresh: bool = False,
    ) -> Candidate:
        """Return the candidate with its verdict. `workspace` is the one where it was made, if that is still held."""
        if self.baseline.is_pending:
            show("waiting for the tests of the base")
        await self.baseline.settled()
        candidate, changes = await in_thread(self._read, without_verdict(candidate))
        if unresolved := self.unresolved(candidate, conflicts):
            return replace(candidate, verdict="failed", checks=(unresolved,))
        if not self.gate.commands:
            return replace(candidate, weakening=tampering.weakening_by_text(changes.texts, ()))
        request = GateRequest(
            candidate.commit,
            label or f"{candidate.number}.{candidate.repairs}",
            show,
            workspace,
            installs=candidate.installs,
            afresh=afresh,
            on_start=lambda: self._under_way.update({candidate.id: time.monotonic()}),
        )
        self._under_way[candidate.id] = None
        try:
            return await self._judge(candidate, changes, request)
        finally:
            del self._under_way[candidate.id]

    def seconds_left(self) -> float | None:
        """Estimate how long the candidates that are being judged will take. None unless a slow gate is at work."""
        if not (self._under_way and self.baseline.is_slow):
            return None
        suite = self.baseline.result.seconds
        began = [start for start in self._under_way.values() if start is not None]
        remainders = [suite - (time.monotonic() - start) for start in began]
        running = [seconds for seconds in remainders if seconds > 0]
        waiting = len(self._under_way) - len(began)
        return max(running, default=0) + waiting * suite / max(len(running), 1)

    def unresolved(self, candidate: Candidate, conflicts: Sequence[str]) -> Check | None:
        """Return a failed check if any of these files still has conflict markers."""
        trees = self._workspaces.trees
        marked = [path for path in conflicts if trees.has_new_markers(self._base, candidate.commit, path)]
        if not marked:
            return None
        summary = f"markers remain in {name_some(marked)}"
        log = f"conflicts-{candidate.number}.log"
        (self._workspaces.logs / log).write_text(summary + "\n", encoding="utf-8")
        return Check("resolve conflicts", False, summary, 0, log)

    def _read(self, candidate: Candidate) -> tuple[Candidate, TestChanges]:
        """Note what can be told from a candidate's files alone."""
        trees = self._workspaces.trees
        changes = self.finder.find(candidate.commit)
        scratch = scratch_files(trees, self._base, candidate.commit, self._task)
        candidate = replace(
            candidate,
            edited_tests=tuple(map(path_name, changes.restore)),
            new_dependencies=changes.new_dependencies,
            scratch=tuple(map(path_name, scratch)),
        )
        if candidate.is_a_change:
            kind = substance(trees, self.finder, self._base, candidate.commit, self._task, scratch)
            candidate = replace(candidate, substance=kind)
        return candidate, changes

    async def _judge(self, candidate: Candidate, changes: TestChanges, request: GateRequest) -> Candidate:
        sources = TestSources(changes.texts)

        def new_failures(result: GateResult) -> set[str]:
            found = self.baseline.compare(result, sources)
            return may_be_chance(self.baseline.result, result, found.broken, found.faults)

        narrowing = None
        if self.baseline.is_slow:
            trees = self._workspaces.trees
            on_base = self.baseline.result
            narrowing = await in_thread(
                find_narrowing, trees, self.finder, self._base, candidate.commit, on_base, changes
            )
        watched = narrowing.added if narrowing else ()
        own, flaky = await check_until_sure(self.gate, request._replace(watched=watched), new_failures)
        if self.baseline.is_reused and not self._matches_the_base(candidate, changes, own):
            await self.baseline.renew(request.show, request.workspace)
        if self._rests_on_one_run_of_the_base(candidate, changes, own):
            await self.baseline.confirm(request.show)
        comparison = self.baseline.compare(own, sources)
        candidate = replace(
            candidate,
            checks=own.checks,
            is_reused=is_reused(own.checks),
            flaky=tuple(flaky),
            tests=_summary(own, comparison),
            weakening=tampering.weakening_by_text(changes.texts, [*self.baseline.result.tests.values()]),
        )
        fault = "; ".join([*comparison.faults.values(), *self._rewriting(own, candidate.commit)])
        check = EditCheck(self._workspaces, self.gate, self.baseline, self.finder, request, changes)
        if comparison.broken or fault:
            if not self._may_change_tests and await check.silence_the_runner(own, comparison):
                edited = tuple(map(path_name, changes.restore | changes.drop))
                weakening = f"keeps your tests from running: {fault}"
                return replace(candidate, verdict="edits_tests", edited_tests=edited, weakening=weakening)
            return _failed(candidate, fault)

        edits = EditFindings(comparison, lost=[test.name for test in comparison.missing])
        if changes.restore or changes.drop or changes.texts:
            edits = await check.run(own, sources, narrowing)
            comparison = self.baseline.compare(own, sources)
        weakening = edits.weakening or candidate.weakening
        if edits.lost and not weakening:
            weakening = f"{count(len(edits.lost), 'test')} of yours no longer ran: {name_some(edits.lost, 3)}"
            if not self._may_change_tests:
                return _failed(replace(candidate, weakening=weakening), weakening)
        if comparison.still_failing and not comparison.ran:
            return _failed(candidate, "no test could run, as on the base")

        comparison.fixed = [name for name in edits.users.fixed if name not in comparison.still_failing]
        candidate = replace(
            candidate,
            checks=own.checks + edits.checks,
            flaky=tuple(sorted({*flaky, *edits.flaky, *self.baseline.flaky})),
            tests=_summary(own, comparison, edits.changed),
            proofs=tuple(edits.proofs),
            weakening=weakening,
            verdict=_verdict(own, comparison, edits.is_needed or bool(weakening)),
        )
        candidate = self._with_doubts(candidate, changes, own)
        return replace(candidate, is_unproven=self._is_unproven(candidate, edits))

    def _matches_the_base(self, candidate: Candidate, changes: TestChanges, own: GateResult) -> bool:
        """True if a candidate passes just what the base does, so that it gets neither blame nor credit from that."""
        base = self.baseline.result
        touches_tests = changes.restore or changes.drop or changes.texts
        # Only by mending a failure of the base could such a patch count as work.
        changes_no_code = candidate.is_a_change and candidate.substance == "none"
        if touches_tests or changes_no_code or not own.is_green or own.rewritten != base.rewritten:
            return False
        return own.outcomes == base.outcomes

    def _rests_on_one_run_of_the_base(self, candidate: Candidate, changes: TestChanges, own: GateResult) -> bool:
        """True if a flaky failure on the base, or a test with a random name, would change this candidate's verdict."""
        comparison = self.baseline.compare(own)
        if self.baseline.open_failures.intersection(comparison.still_failing) and not comparison.broken:
            return True
        # A patch that changes no code has seldom fixed anything.
        if candidate.substance == "none" and (comparison.fixed or self._mends_a_check(own)):
            return True
        return not changes.restore and self.baseline.may_have_unstable_names(own)

    def _mends_a_check(self, own: GateResult) -> bool:
        """True if its gate is green, and a command that reports no tests is red on the base."""
        commands = self.baseline.result.commands
        return own.is_green and any(command.report is None and not command.is_green for command in commands)

    def _with_doubts(self, candidate: Candidate, changes: TestChanges, own: GateResult) -> Candidate:
        """Note what the verdict leaves open."""
        if candidate.verdict == "unchecked":
            flaws = [command.report.flaw for command in own.commands if command.report and command.report.flaw]
            every_test_skipped = "the gate skipped every test" if own.tests else "the gate ran no test"
            candidate = replace(candidate, fault=flaws[0] if flaws else every_test_skipped)
        if candidate.verdict == "edits_tests" and not candidate.edited_tests:
            candidate = replace(candidate, edited_tests=tuple(map(path_name, changes.drop)))
        # A comment is real work where it satisfies a linter, and so is prose where a test reads it.
        mends_a_check = candidate.verdict == "passed" and self._mends_a_check(own)
        changes_tests_by_leave = self._may_change_tests and bool(changes.restore)
        if candidate.substance == "none" and (candidate.fixed_count or mends_a_check or changes_tests_by_leave):
            candidate = replace(candidate, substance="other")
        return candidate

    def _is_unproven(self, candidate: Candidate, edits: EditFindings) -> bool:
        """True if old failures may be the task, and it has neither fixed one nor proved anything else."""
        tests = candidate.tests
        open_failures = self.baseline.open_failures
        if tests is None or tests.fixed or candidate.verdict == "passed" or not open_failures:
            return False
        # To rewrite a test that was failing is no answer to it, whatever else the candidate proves.
        if tests.changed and not open_failures <= set(tests.still_failing):
            return True
        return set(candidate.proofs) <= set(edits.private_proofs)

    def _rewriting(self, own: GateResult, commit: str) -> list[str]:
        """Say so if the gate changed files under test, so that it did not test what would be applied."""
        if not own.rewritten:
            return []
        on_base = self.baseline.result.rewritten
        changed = set(map(path_name, self._workspaces.trees.changed(self._base, commit)))
        users_files = set(map(path_name, self._workspaces.trees.files(self._base)))
        rewritten = []
        for path, digest in own.rewritten.items():
            if is_code(path):
                is_harmless = path not in changed and on_base.get(path) == digest
            else:  # a report, a badge or a lock file, which the gate keeps up itself
                is_harmless = path in on_base or path not in users_files or is_generated_lock_file(path)
            if not is_harmless:
                rewritten.append(path)
        if not rewritten:
            return []
        return [f"the gate rewrote {name_some(rewritten, 4)}, so it did not test the files that would be applied"]


def without_verdict(candidate: Candidate) -> Candidate:
    """Return a candidate as it was before the gate."""
    return replace(
        candidate,
        verdict="unchecked",
        checks=(),
        is_reused=False,
        tests=None,
        fault="",
        proofs=(),
        flaky=(),
        weakening="",
        is_unproven=False,
        substance="code",
    )


def _failed(candidate: Candidate, fault: str) -> Candidate:
    """Fail a candidate. Where its gate broke down, a test that passed before that has fixed nothing."""
    tests = replace(candidate.tests, fixed=()) if candidate.tests and fault else candidate.tests
    return replace(candidate, verdict="failed", fault=fault, tests=tests)


def _summary(own: GateResult, comparison: Comparison, changed: Sequence[str] = ()) -> TestSummary | None:
    if not own.has_report:
        return None
    return TestSummary(
        tuple(comparison.fixed), tuple(comparison.broken), tuple(comparison.still_failing), tuple(changed)
    )


def _verdict(own: GateResult, comparison: Comparison, edits_tests: bool) -> Verdict:
    """Name the verdict of a candidate that breaks nothing."""
    if edits_tests:
        return "edits_tests"
    if comparison.still_failing:
        return "no_worse"
    if own.has_report and not (comparison.ran and own.is_green):
        return "unchecked"
    return "passed"
