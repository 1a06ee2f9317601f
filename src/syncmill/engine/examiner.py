"""Giving a candidate its verdict."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from syncmill.engine.lane import Lane
from syncmill.gate.changes import Findings, Inspector
from syncmill.gate.gate import Gate, Trial
from syncmill.gate.layout import test_commands
from syncmill.model import Candidate, Check, all_passed, no_test_failed
from syncmill.system.problem import Problem
from syncmill.system.tasks import in_thread
from syncmill.system.text import name_some, path_name
from syncmill.workspaces.workshop import SetupFailed, Workshop


class Examiner:
    def __init__(self, workshop: Workshop, base: str, gate: Gate) -> None:
        self._workshop, self._base, self.gate = workshop, base, gate
        self.inspector = Inspector(workshop.trees, base, workshop.project.settings.gate, gate.commands)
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

    async def examine(
        self, candidate: Candidate, lane: Lane | None, show: Callable[[str], None], label: str = ""
    ) -> Candidate:
        findings = await in_thread(self.inspector.inspect, candidate.commit)
        candidate = replace(
            candidate,
            edited_tests=tuple(map(path_name, findings.edited)),
            weakening=findings.weakening,
            new_dependencies=findings.new_dependencies,
        )
        if unresolved := self.unresolved(candidate, lane.conflicts if lane else ()):
            return replace(candidate, verdict="failed", checks=(unresolved,))
        if not self.gate.commands:
            return replace(candidate, verdict="unchecked", checks=())
        trial = Trial(candidate.commit, label or f"{candidate.number}.{candidate.repairs}", show)
        if lane:
            lane.own_installs = findings.new_dependencies
            trial = trial._replace(workspace=lane.workspace, own_installs=lane.own_installs)
        checks = await self.gate.check(trial)
        if not all_passed(checks):
            return replace(candidate, verdict="failed", checks=checks)
        users_own = await self._with_users_tests(trial, findings)
        if no_test_failed(users_own):
            return replace(candidate, verdict="passed", checks=checks + users_own)
        return replace(
            candidate,
            verdict="edits_tests",
            checks=checks + users_own,
            edited_tests=candidate.edited_tests or tuple(map(path_name, findings.drop)),
            weakening=findings.suspicion or ("" if findings.restore else "its new tests hide a failure of yours"),
        )

    async def _with_users_tests(self, trial: Trial, findings: Findings) -> tuple[Check, ...]:
        """Without its new tests too, since one of those can skip the others or patch the code under them."""
        # A linter would only object to the user's tests again, which the task may have been to fix.
        commands = self.gate.commands if findings.steers else test_commands(self.gate.commands)
        if not (commands and (edits := findings.restore | findings.drop)):
            return ()
        commit = await in_thread(self._workshop.trees.edited, trial.commit, edits)
        checks = await self.gate.check(trial._replace(commit=commit, label=f"{trial.label}-yours", commands=commands))
        return tuple(replace(check, users_own=True) for check in checks)

    def unresolved(self, candidate: Candidate, conflicts: Sequence[str]) -> Check | None:
        trees = self._workshop.trees

        if marked := [path for path in conflicts if trees.has_new_markers(self._base, candidate.commit, path)]:
            summary, log = f"markers remain in {name_some(marked)}", f"conflicts-{candidate.number}.log"
            (self._workshop.logs / log).write_text(summary + "\n", encoding="utf-8")
            return Check("resolve conflicts", False, summary, 0, log)
        return None
