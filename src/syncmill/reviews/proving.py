"""Running the reviewers' tests on the change, and on its base. No model is called."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import count

from msgspec.structs import replace

from syncmill.engine.briefing import shortened
from syncmill.engine.run import ActiveRun
from syncmill.gate.changes import ChangeFinder
from syncmill.gate.gate import GateRequest
from syncmill.gate.layout import is_code
from syncmill.gate.private_names import invented_names, lacks_one_of
from syncmill.gate.results import GateResult, Outcome, TestResult
from syncmill.model import Candidate
from syncmill.model.findings import Change, Finding, Origin
from syncmill.reviews.outcomes import load_error, new_tests, share_out, source_of
from syncmill.reviews.reply import Claim
from syncmill.reviews.stored import confirmed_so_far
from syncmill.reviews.taking import TakenTest, TestTaker, Unusable
from syncmill.system import files
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.system.text import path_name, without_colors

_RUNS = 3
_LEAST_TIMEOUT_SECONDS = 60
_LOG_BYTES = 32 << 10
_OUTPUT_CHARACTERS = 4000
_SOURCE_CHARACTERS = 8000
_NAME = re.compile(r"[A-Za-z_]\w+")
_NO_FIXTURE = re.compile(r"fixture '.*' not found")
_FAILED_ASSERTION = re.compile(r"AssertionError|[Aa]ssertion.* failed|^not ok\b", re.MULTILINE)


class Prover:
    """Turns the claims about one change into findings."""

    def __init__(self, run: ActiveRun, change: Change) -> None:
        self._run = run
        self._change = change
        self._trees = run.trees
        self._known = run.baseline.result
        self._taker = TestTaker(run.trees, run.verifier.finder, change.commit)
        for vote in confirmed_so_far(run.project, change.candidate):
            for path in vote.finding.tests:
                self._taker.reserve(path, vote.finding.commit or change.commit)
        self._numbers = count(1)

    async def prove(self, reviewer: Candidate, claims: Sequence[Claim]) -> list[Finding]:
        """Run one reviewer's tests, a file at a time, so that none can break or bend another."""
        by_file: defaultdict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            by_file[claim.test].append(claim)
        findings = []
        for path, sharing in by_file.items():
            claimed = [Finding(each.file, each.line, each.summary, reviewer.agent, path or None) for each in sharing]
            try:
                taken = await self._take(reviewer, path)
            except Unusable as why:
                findings += [replace(finding, why_not=str(why)) for finding in claimed]
            else:
                findings += await self._prove_file(taken, sharing, claimed)
        return [self._fit_to_keep(finding) for finding in findings]

    async def _take(self, reviewer: Candidate, path: str) -> TakenTest:
        if not self._run.baseline.test_commands:
            raise Unusable("there is no gate to run a test with")
        if not path:
            raise Unusable("it comes with no test")
        return await in_thread(self._taker.take, reviewer.commit, path)

    async def _prove_file(self, taken: TakenTest, claims: Sequence[Claim], claimed: Sequence[Finding]) -> list[Finding]:
        commit = await in_thread(self._trees.edited, self._change.commit, taken.edits)
        number = next(self._numbers)
        self._run.store.retain(self._run.id, f"test-{number}", commit)
        laid = tuple(map(path_name, taken.edits))
        claimed = [
            replace(each, test=taken.path, source=taken.added, test_files=laid, commit=commit) for each in claimed
        ]

        first = await self.check(commit, f"test-{number}", [taken.path])
        tests = self._own_tests(first, taken)
        if not tests:
            why, output = self._why_none_ran(first, taken)
            return [replace(finding, why_not=why, output=output) for finding in claimed]
        again: dict[str, TestResult] = {}
        on_base = GateResult()
        if any(test.outcome == "failed" for test in tests.values()):
            again = await self._run_again(commit, f"test-{number}", taken)
            base = await in_thread(self._base_with, taken, commit)
            on_base = await self.check(base, f"test-{number}-on-base", [taken.path])

        findings = []
        for finding, names in zip(claimed, share_out(list(tests), claims, taken), strict=True):
            sources = dict.fromkeys(source_of(name, taken) for name in names)
            if len(claims) > 1 and names and all(sources):
                finding = replace(finding, source="\n".join(sources).rstrip())
            # A new case or assertion means little without the user's test that it was added to.
            extended = [source for source in sources if source and source.partition("\n")[0] not in finding.source]
            if extended:
                finding = replace(finding, source="\n".join([finding.source, "In this test:", *extended]).rstrip())
            findings.append(self._judged(finding, [tests[name] for name in names], again, on_base, taken))
        return findings

    async def _run_again(self, commit: str, label: str, taken: TakenTest) -> dict[str, TestResult]:
        """Run a file's tests some more times, and return those that failed every time."""
        failing: dict[str, TestResult] | None = None
        for number in range(2, _RUNS + 1):
            tests = self._own_tests(await self.check(commit, f"{label}-try{number}", [taken.path]), taken)
            failed = {name: test for name, test in tests.items() if test.outcome == "failed"}
            failing = failed if failing is None else {name: test for name, test in failed.items() if name in failing}
            if not failing:
                break
        return failing or {}

    async def check(self, commit: str, label: str, only: Sequence[str]) -> GateResult:
        """Run these files of tests. Linters are left out, since their dislike of a test says nothing of the code."""
        request = GateRequest(
            commit,
            label,
            partial(self._run.progress.show, "tests"),
            commands=self._run.baseline.test_commands,
            only=only,
            timeout=max(_LEAST_TIMEOUT_SECONDS, 10 * self._known.seconds),
            afresh=True,
        )
        return await self._run.verifier.gate.check(request)

    def _own_tests(self, result: GateResult, taken: TakenTest) -> dict[str, TestResult]:
        """Return a file's new tests. Where no runner reports any, each command that has turned red stands for them."""
        if tests := new_tests(result, self._known, taken):
            return tests
        if not self._run.verifier.finder.layout.is_case(taken.path):
            return {}
        for name, test in self._bare_commands(result).items():
            if test.outcome == "failed":
                tests[name] = test
        return tests

    def _bare_commands(self, result: GateResult) -> dict[str, TestResult]:
        """Return the outcome of each command that has only an exit code to give, and passes on the change itself."""
        outcomes = {}
        for command in result.commands:
            name = command.check.command
            known = self._known.of(name)
            if known and known.is_green and not (known.report or command.report) and command.check.ending == "exited":
                outcome: Outcome = "passed" if command.check.passed else "failed"
                outcomes[name] = TestResult(name, outcome, message=self._output(GateResult((command,))))
        return outcomes

    def _why_none_ran(self, result: GateResult, taken: TakenTest) -> tuple[str, str]:
        """Say why a file gave no test's result, with the output that shows it."""
        if error := load_error(result, taken.path):
            return "its test cannot be loaded", error.message
        if any(check.timed_out for check in result.checks):
            return "its test did not end in time", ""
        if result.has_report and result.is_green:
            return "the gate runs no new test from that file", ""
        if result.is_green:
            return "the gate still passes with its test, and does not report which tests ran", ""
        if not (result.has_report or self._known.has_report or self._known.is_green):
            return "the gate fails without its test too, and does not report which tests ran", ""
        return "the gate failed without a result for its test", self._output(result)

    def _judged(
        self,
        finding: Finding,
        tests: Sequence[TestResult],
        again: dict[str, TestResult],
        on_base: GateResult,
        taken: TakenTest,
    ) -> Finding:
        """Decide on a finding by its tests' first results, their second, and those on the base."""
        failed = [test for test in tests if test.outcome == "failed"]
        if not tests:
            return replace(finding, why_not="no new test in that file is this finding's own")
        if not failed and any(test.outcome == "skipped" for test in tests):
            return replace(finding, why_not="its test is skipped, or marked as expected to fail")
        if not failed:
            return replace(finding, standing="refuted", why_not="its test passes")
        steady = [test for test in failed if test.name in again]
        if not steady:
            return replace(finding, why_not="its test does not fail every time", output=_messages(failed))

        origins = {test.name: self._origin(test, finding, on_base, taken) for test in steady}
        # A test that passes on the base is known to work, whatever its failure says.
        doubts = {test.name: self._doubt(test, finding, taken) for test in steady if origins[test.name] != "regression"}
        proofs = [test for test in steady if not doubts.get(test.name)]
        if not proofs:
            return replace(finding, why_not=doubts[steady[0].name], output=_messages(steady))
        found = {origins[test.name] for test in proofs}
        ranked: tuple[Origin, ...] = ("regression", "new_code", "old_fault", "unknown")
        return replace(
            finding,
            confirmed=True,
            standing="confirmed",
            origin=next(origin for origin in ranked if origin in found),
            failing=tuple(test.name for test in proofs),
            output=_messages(proofs),
        )

    def _doubt(self, test: TestResult, finding: Finding, taken: TakenTest) -> str:
        """Say why a failure may be the test's own, and no fault of the change. Empty if nothing suggests that."""
        about = self._trees.text(self._trees.files(self._change.commit).get(finding.file))
        unknown = set(_NAME.findall(taken.text)) - self._names_in_the_change - set(_NAME.findall(about))
        # That None lacks an attribute tells of a wrong value, not of a wrong name.
        complaints = "\n".join(line for line in test.message.splitlines() if "'NoneType'" not in line)
        is_file_missing = any(posixpath.basename(path) in test.message for path in taken.left_behind)
        if lacks_one_of(unknown, complaints) or _NO_FIXTURE.search(test.message) or is_file_missing:
            return "its test fails for want of something that the project does not have"
        if test.is_setup_error:
            return "its test never starts, since its set-up fails"
        if self._known.of(test.name) and not _FAILED_ASSERTION.search(test.message):
            return "the gate reports no single tests, and its failure may only mean that the test cannot be loaded"
        return ""

    def _origin(self, test: TestResult, finding: Finding, on_base: GateResult, taken: TakenTest) -> Origin:
        before = (on_base.tests | self._bare_commands(on_base)).get(test.name)
        if before and before.outcome == "passed":
            return "regression"
        is_new_file = finding.file in self._changed and finding.file not in self._trees.files(self._change.base)
        if is_new_file or (before is None and load_error(on_base, taken.path)):
            return "new_code"
        if before is None or before.outcome == "skipped":
            return "unknown"
        return "new_code" if lacks_one_of(self._new_names, before.message) else "old_fault"

    def _base_with(self, taken: TakenTest, commit: str) -> str:
        """Make a commit of the base's code with a reviewer's test, and the change's helpers that it may need."""
        base = self._change.base
        finder = ChangeFinder(self._trees, base, self._run.settings.gate, self._run.executor.commands, ())
        mixed = finder.with_tests_of(commit, base)
        # The change's own tests may not compile on the base, and would take this one with them.
        edits = {path: self._trees.files(base).get(path) for path in self._changed if finder.layout.is_case(path)}
        edits |= taken.edits
        if finder.layout.is_case(taken.path) or taken.path.endswith(".rs"):
            del edits[taken.path]  # it is there already, in a form that suits the base
        return self._trees.edited(mixed, edits)

    @cached_property
    def _changed(self) -> list[str]:
        return self._trees.changed(self._change.base, self._change.commit)

    @cached_property
    def _new_names(self) -> set[str]:
        layout = self._run.verifier.finder.layout
        sources = [path for path in self._changed if is_code(path) and not layout.is_test(path)]
        return invented_names(self._trees, self._change.base, self._change.commit, sources, "")

    @cached_property
    def _names_in_the_change(self) -> set[str]:
        """The names in its purpose and its code. If one of these is missing, that may well be the fault."""
        blobs = [self._trees.files(self._change.commit).get(path) for path in self._changed if is_code(path)]
        self._trees.preload(blobs)
        return set(_NAME.findall("\n".join([self._change.purpose, *map(self._trees.text, blobs)])))

    def _output(self, result: GateResult) -> str:
        """Return the end of what the failed commands printed."""
        logs = [files.tail(self._run.logs / check.log, _LOG_BYTES) for check in result.checks if not check.passed]
        return mask(without_colors("\n".join(logs)), self._run.secrets)[-_OUTPUT_CHARACTERS:].strip()

    def _fit_to_keep(self, finding: Finding) -> Finding:
        """Mask and bound a finding's texts, which are stored and may be published."""

        def screened(text: str, most: int) -> str:
            return shortened(mask(without_colors(text), self._run.secrets), most).encode(errors="replace").decode()

        output = screened(finding.output, _OUTPUT_CHARACTERS)
        return replace(finding, output=output, source=screened(finding.source, _SOURCE_CHARACTERS))


def _messages(tests: Sequence[TestResult]) -> str:
    return "\n".join(f"{test.name}: {test.message.strip() or 'failed'}" for test in tests)
