"""Running each candidate's new tests against the others. No model is called."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from syncmill.gate.gate import GateRequest
from syncmill.gate.layout import is_code
from syncmill.gate.private_names import invented_names, lacks_one_of
from syncmill.gate.results import GateResult, TestResult
from syncmill.gate.sources import TestSources
from syncmill.gate.verifier import Verifier
from syncmill.model import Candidate, Disagreement, Evidence, Suite
from syncmill.system import files
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread, together
from syncmill.system.text import one_line, path_name
from syncmill.workspaces.provider import WorkspaceProvider

_LEAST_TIMEOUT_SECONDS = 20
_SLOWDOWN_MAX = 2
_OUTPUT_BYTES = 16 << 10
_SOURCE_LINES = 25


class _Split(NamedTuple):
    """A test that some contenders fail."""

    name: str
    author: str
    source: str
    failures: dict[str, str]
    """Its message, for each of them."""


class CrossTester:
    """Builds the test matrix of one run."""

    def __init__(
        self, workspaces: WorkspaceProvider, verifier: Verifier, task: str, show: Callable[[str], None]
    ) -> None:
        self._workspaces = workspaces
        self._verifier = verifier
        self._task = task
        self._show = show
        self._splits: list[_Split] = []

    async def gather(self, candidates: Sequence[Candidate]) -> Evidence:
        """Merge identical patches, and find out who passes whose tests."""
        by_tree: dict[str, Candidate] = {}
        duplicates = []
        for candidate in candidates:
            first = by_tree.setdefault(self._workspaces.store.tree(candidate.commit), candidate)
            if first is not candidate:
                duplicates.append((candidate.id, first.id))
        contenders = list(by_tree.values())
        authors = contenders if len(contenders) > 1 and self._verifier.baseline.test_commands else []
        suites = await together(self._suite(author, contenders) for author in authors)
        return Evidence(tuple(candidate.id for candidate in contenders), tuple(duplicates), tuple(filter(None, suites)))

    def disagreement(self, evidence: Evidence, winner: str) -> Disagreement | None:
        """Find the smallest test that the winner fails, or else one on which two rivals fail each other."""
        fails = {(rival, split.author) for split in self._splits for rival in split.failures}
        splits = [split for split in self._splits if winner in split.failures]
        if not splits:
            splits = [
                split for split in self._splits if any((split.author, rival) in fails for rival in split.failures)
            ]
        if not splits:
            return None
        smallest = min(splits, key=lambda split: (not split.source, len(split.source), split.name))
        secrets = self._workspaces.dependencies.secrets
        lines = mask(smallest.source, secrets).encode(errors="replace").decode().splitlines()
        source = "\n".join(lines[:_SOURCE_LINES] + (["…"] if len(lines) > _SOURCE_LINES else []))
        passed_by = tuple(name for name in evidence.contenders if name not in smallest.failures)
        failures = {rival: one_line(mask(why, secrets).partition("\n")[0]) for rival, why in smallest.failures.items()}
        return Disagreement(smallest.name, smallest.author, source, passed_by, failures)

    async def _suite(self, author: Candidate, contenders: Sequence[Candidate]) -> Suite | None:
        changes = await in_thread(self._verifier.finder.find, author.commit)
        if not changes.new_tests:
            return None
        paths = tuple(map(path_name, changes.new_tests))
        proofs = _voting_tests(author, contenders)
        if not proofs:
            return Suite(author.id, paths, counted=False)

        # The files in question are quicker alone, but their tests may need the others to have run.
        only = changes.new_tests if all(map(self._verifier.finder.layout.is_case, changes.new_tests)) else []
        rivals = [rival for rival in contenders if rival is not author]
        timeout = _LEAST_TIMEOUT_SECONDS + _SLOWDOWN_MAX * sum(check.seconds for check in author.checks)
        results = await together(self._run(author, rival, only, timeout) for rival in rivals)
        tests: Mapping[str, TestResult] = {}
        # A failure counts against a rival only if the author passes under the same conditions.
        if any(self._failures(result, proofs) for result in results):
            control = await self._run(author, author, only)
            if only and self._failures(control, proofs):
                control = await self._run(author, author, [])
                results = await together(self._run(author, rival, [], timeout) for rival in rivals)
            proofs = [name for name in proofs if name not in self._failures(control, proofs)]
            tests = control.tests
        if not proofs:
            return Suite(author.id, paths, counted=False, why_not_counted="it did not pass again for its author")

        failures = {
            rival.id: self._failures(result, proofs, tests) for rival, result in zip(rivals, results, strict=True)
        }
        private = await in_thread(self._need_private_names, author, failures)
        counted = [name for name in proofs if name not in private]
        if not counted:
            return Suite(author.id, paths, counted=False, why_not_counted="it needs names that only its author has")

        sources = TestSources(changes.texts)
        for name in counted:
            messages = {rival: failed[name] for rival, failed in failures.items() if name in failed}
            if messages:
                source = sources.after(tests[name]) if name in tests else ""
                self._splits.append(_Split(name, author.id, source, messages))
        shares = {}
        for candidate in contenders:
            failed = failures.get(candidate.id, {})
            shares[candidate.id] = sum(name not in failed for name in counted) / len(counted)
        passed_by = tuple(name for name, share in shares.items() if share == 1)
        return Suite(author.id, paths, counted=True, passed_by=passed_by, shares=shares, why_not_counted="")

    async def _run(
        self, author: Candidate, target: Candidate, only: Sequence[str], timeout: float | None = None
    ) -> GateResult:
        """Run the author's tests on the target's code."""
        commit = author.commit
        if target is not author:
            commit = await in_thread(self._verifier.finder.with_tests_of, author.commit, target.commit)
        request = GateRequest(
            commit,
            f"tests-of-{author.number}-on-{target.number}",
            lambda _: self._show(f"running the new tests of {author.id}"),
            installs=target.installs,
            # A rival's test that a linter dislikes says nothing about the code.
            commands=self._verifier.baseline.test_commands,
            only=only,
            timeout=timeout,
            is_experiment=True,
        )
        return await self._verifier.gate.check(request)

    def _failures(
        self, result: GateResult, names: Sequence[str], known: Mapping[str, TestResult] | None = None
    ) -> dict[str, str]:
        """Say why each of these tests, or commands, did not pass in a run. `known` tells which file a test is in."""
        tests = result.tests
        load_errors = {test.file: test.message for test in tests.values() if test.is_load_error}
        failed = [check for check in result.checks if not check.passed]
        output = "\n".join(files.tail(self._workspaces.logs / check.log, _OUTPUT_BYTES) for check in failed)
        failures = {}
        for name in names:
            command = result.of(name)
            if command:
                if not command.check.passed:
                    failures[name] = f"{command.check.summary}\n{output}"
            elif name not in tests:
                file = known[name].file if known and name in known else ""
                failures[name] = load_errors.get(file) or f"it did not run\n{output}"
            elif tests[name].outcome != "passed":
                failures[name] = tests[name].message or tests[name].outcome
        return failures

    def _need_private_names(self, author: Candidate, failures: Mapping[str, Mapping[str, str]]) -> set[str]:
        """Name the author's tests that a rival fails for want of a name that the task does not give."""
        if not any(failures.values()):
            return set()
        trees = self._workspaces.trees
        base = self._verifier.baseline.commit
        changed = trees.changed(base, author.commit)
        layout = self._verifier.finder.layout_of([*trees.files(base), *changed])
        sources = [path for path in changed if is_code(path) and not layout.is_test(path)]
        names = invented_names(trees, base, author.commit, sources, self._task)
        return {test for failed in failures.values() for test, why in failed.items() if lacks_one_of(names, why)}


def _voting_tests(author: Candidate, contenders: Sequence[Candidate]) -> list[str]:
    """List the author's tests that fail on the base.

    Where a rival has made the user's failing tests pass and left the others whole, the user's tests have said what
    is wanted, and a rewritten one has no vote against them.
    """
    changed = author.tests.changed if author.tests else ()
    is_settled = any(rival.verdict != "edits_tests" and rival.fixed_count for rival in contenders)
    return [name for name in author.proofs if not (is_settled and name in changed)]
