"""Giving a candidate its verdict."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from syncmill.engine.gate import Gate, Trial
from syncmill.engine.lane import Lane
from syncmill.engine.testing.inspector import Findings, Inspector
from syncmill.engine.workshop import SetupFailed, Workshop
from syncmill.model import Candidate, Check, all_passed
from syncmill.system.problem import Problem
from syncmill.system.tasks import in_thread
from syncmill.system.text import name_some

_MARKER = re.compile(r"^<{7} .*\n(?:.*\n)*?>{7} ", re.MULTILINE)


class Examiner:
    def __init__(self, workshop: Workshop, base: str, commands: Sequence[str]) -> None:
        self._workshop, self._base = workshop, base
        self.gate = Gate(workshop, commands)
        self.inspector = Inspector(workshop.trees, base, workshop.project.settings.gate, commands)
        self.baseline: tuple[Check, ...] = ()

    async def check_base(self, show: Callable[[str], None]) -> None:
        """A gate that fails here is normal. One that cannot start would fail every candidate."""
        self.baseline = await self.gate.check(Trial(self._base, "base", show), old_failure_stands=True)
        for check in self.baseline:
            if check.command not in self.gate.commands:
                raise SetupFailed(check, self._workshop.logs)
            if check.ending == "unstartable":
                raise Problem(
                    f"the gate `{check.command}` cannot start ({check.summary}), so no agent was called",
                    "Install what it needs, or set `[workspace] setup`; a workspace has no other ignored files.",
                )

    async def examine(self, candidate: Candidate, lane: Lane | None, show: Callable[[str], None]) -> Candidate:
        findings = await in_thread(self.inspector.inspect, candidate.commit)
        candidate = replace(
            candidate, edited_tests=tuple(name_some([path]) for path in findings.edited), weakening=findings.weakening
        )
        if unresolved := self._unresolved(candidate, lane.conflicts if lane else ()):
            return replace(candidate, verdict="failed", checks=(unresolved,))
        if not self.gate.commands:
            return replace(candidate, verdict="unchecked", checks=())
        trial = Trial(
            candidate.commit, f"{candidate.number}.{candidate.repairs}", show, lane.workspace if lane else None
        )
        checks = await self.gate.check(trial)
        if not (all_passed(checks) and findings.restore):
            return replace(candidate, verdict="passed" if all_passed(checks) else "failed", checks=checks)
        users_own = tuple(replace(check, users_own=True) for check in await self._users_way(trial, findings))
        if all_passed(users_own):
            return replace(candidate, verdict="passed", checks=checks + users_own)
        return replace(candidate, verdict="edits_tests", checks=checks + users_own, weakening=findings.suspicion)

    async def _users_way(self, trial: Trial, findings: Findings) -> tuple[Check, ...]:
        """With its new tests first, which a coverage limit may need; then without, since they may need its helpers."""
        attempts = {"yours": findings.restore} | (
            {"only-yours": findings.restore | findings.drop} if findings.drop else {}
        )
        results = []
        for label, edits in attempts.items():
            commit = await in_thread(self._workshop.trees.edited, trial.commit, edits)
            results.append(await self.gate.check(trial._replace(commit=commit, label=f"{trial.label}-{label}")))
            if all_passed(results[-1]):
                break
        return results[-1]

    def _unresolved(self, candidate: Candidate, conflicts: Sequence[str]) -> Check | None:
        trees = self._workshop.trees

        def markers(commit: str, path: str) -> int:
            return len(_MARKER.findall(trees.text(trees.files(commit).get(path))))

        if marked := [path for path in conflicts if markers(candidate.commit, path) > markers(self._base, path)]:
            summary, log = f"markers remain in {name_some(marked)}", f"conflicts-{candidate.number}.log"
            (self._workshop.logs / log).write_text(summary + "\n", encoding="utf-8")
            return Check("resolve conflicts", False, summary, 0, log)
        return None
