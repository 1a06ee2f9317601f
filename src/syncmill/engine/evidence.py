"""Running each candidate's new tests against the others. No model is called."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from syncmill.engine.examiner import Examiner
from syncmill.gate.gate import Trial
from syncmill.gate.layout import test_commands
from syncmill.model import Candidate, Check, Evidence, Suite, no_test_failed
from syncmill.snapshots.workspace import Workspace
from syncmill.system.tasks import in_thread, together
from syncmill.system.text import path_name
from syncmill.workspaces.workshop import Workshop

_LEAST_TIMEOUT_SECONDS = 20


def _failing(checks: Sequence[Check]) -> set[str] | None:
    names = [check.failing for check in checks]
    return None if None in names else {name for some in names for name in some or ()}


def _to_the_end(command: str) -> str:
    """Cargo stops at the first test binary that fails, which may not be the one in question."""
    return command if "--no-fail-fast" in command else re.sub(r"\bcargo test\b", "cargo test --no-fail-fast", command)


class CrossTester:
    def __init__(self, workshop: Workshop, examiner: Examiner, base: str, show: Callable[[str], None]) -> None:
        self._workshop, self._examiner, self._base, self._show = workshop, examiner, base, show
        # A rival's test that a linter dislikes says nothing about the code.
        self._commands = test_commands(examiner.gate.commands)
        self._homes: dict[str, Workspace] = {}

    async def gather(self, candidates: Sequence[Candidate]) -> Evidence:
        first_with: dict[str, Candidate] = {}
        originals = [first_with.setdefault(self._workshop.store.tree(each.commit), each) for each in candidates]
        duplicates = tuple(
            (each.id, first.id) for each, first in zip(candidates, originals, strict=True) if each is not first
        )
        contenders = list(first_with.values())
        authors = contenders if len(contenders) > 1 and self._commands else []
        with ExitStack() as leases:
            # What an agent installed is only in the workspace where it worked.
            for each in filter(lambda each: each.new_dependencies, authors):
                self._homes[each.commit] = leases.enter_context(self._workshop.lease(each.workspace))
            suites = await together(self._suite(author, contenders) for author in authors)
        return Evidence(tuple(each.id for each in contenders), duplicates, tuple(filter(None, suites)))

    async def _suite(self, author: Candidate, contenders: Sequence[Candidate]) -> Suite | None:
        paths = await in_thread(self._examiner.inspector.new_tests, author.commit)
        if not paths:
            return None
        suite = Suite(author.id, tuple(map(path_name, paths)), counted=False)
        # Its tests alone are quicker, and free of old failures. They may need the other test files, though.
        control = await self._try(author, author.commit, "itself", alone=True)
        alone = no_test_failed(control)
        timeout = max(
            _LEAST_TIMEOUT_SECONDS, 10 * sum(check.seconds for check in (control if alone else author.checks))
        )

        on_base = await self._try(author, self._base, "base", alone=alone, timeout=timeout)
        baseline = [check for check in self._examiner.baseline if check.command in self._commands]
        telling, failed_anyway = _failing(on_base), _failing(baseline)
        if no_test_failed(on_base) or (not alone and failed_anyway is None):
            return suite

        async def passes(rival: Candidate) -> bool:
            if rival is author:
                return True
            checks = await self._try(author, rival.commit, str(rival.number), alone=alone, timeout=timeout)
            names = _failing(checks)
            return no_test_failed(checks) or (names is not None and telling is not None and not names & telling)

        results = await together(map(passes, contenders))
        # A test that was failing already says something new only if it tells the candidates apart.
        if all(results) and telling is not None and telling <= (failed_anyway or set()):
            return suite
        passed_by = tuple(rival.id for rival, passed in zip(contenders, results, strict=True) if passed)
        return Suite(suite.author, suite.files, counted=True, passed_by=passed_by)

    async def _try(
        self, author: Candidate, target: str, name: str, *, alone: bool, timeout: float | None = None
    ) -> tuple[Check, ...]:
        commit = await in_thread(lambda: self._examiner.inspector.with_tests_of(author.commit, target, alone=alone))

        def show(_: str) -> None:
            self._show(f"running the new tests of {author.id}")

        trial = Trial(
            commit,
            f"tests-of-{author.number}-on-{name}",
            show,
            self._homes.get(target),
            own_installs=target in self._homes,
            commands=[*map(_to_the_end, self._commands)],
            timeout=timeout,
        )
        return await self._examiner.gate.check(trial)
