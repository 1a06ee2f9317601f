"""Running the gate in a fresh workspace and in the checkout, and telling real differences from flaky tests."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from syncmill.engine.progress import Progress
from syncmill.jobs import Job, Jobs
from syncmill.runs.live import project_subject
from syncmill.runs.parity.causes import Cause
from syncmill.runs.parity.checkout import CheckoutGate
from syncmill.runs.parity.diagnosis import Diagnosis
from syncmill.runs.parity.fresh import JOB_NAME, WorkspaceGate
from syncmill.runs.parity.outcomes import Outcomes, Subject
from syncmill.runs.parity.survey import Survey
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import ABSENT, Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.tasks import in_thread, run_interruptibly
from syncmill.system.text import path_name
from syncmill.workspaces.location import remove_workspace
from syncmill.workspaces.provider import WorkspaceProvider

_ROUNDS = 3
_SLOW_ROUND_SECONDS = 120


class Parity(NamedTuple):
    """How the gate in a workspace compares with the gate in the checkout."""

    workspace: Outcomes
    checkout: Outcomes
    differences: list[Subject]
    """What ended one way in every run in the workspace, and another way in every run in the checkout."""
    flaky: list[Subject]
    """What differed at first, and then ended in two ways on one side."""
    causes: list[Cause]
    changed: list[str]
    """The user's files that the gate changed or deleted in the checkout, but for those that git ignores."""
    logs: Path


def compare_gates(project: Project, progress: Progress) -> Parity:
    """Run the gate on both sides, and look for the causes of any difference."""
    commands = project.settings.gate.commands
    if not commands:
        raise Problem("no gate is set, so there is nothing to compare", "`syncmill init` suggests one.")
    store = Store(project)
    store.tell = progress.say
    with Jobs(project.database).claim(project_subject(project, "gate", JOB_NAME), wait=True) as job, store.in_use():
        files.remove(project.logs(JOB_NAME))
        before = snapshot(store)
        provider = WorkspaceProvider(project, store, JOB_NAME, before.head, commands, job)
        with provider.lease() as workspace:
            workspace.clear()
            fresh = WorkspaceGate(provider, workspace, before.commit, before.head, job)
            try:
                return run_interruptibly(_Comparison(fresh, job, progress).make())
            finally:
                # A guess may have been tried with files that the user does not include, such as a `.env`.
                if fresh.has_tried_a_guess:
                    remove_workspace(workspace.home)


class _Comparison:
    """One comparison, from the first run on each side to the causes."""

    def __init__(self, fresh: WorkspaceGate, job: Job, progress: Progress) -> None:
        self._fresh = fresh
        self._project = fresh.provider.project
        self._checkout = CheckoutGate(self._project, job, fresh.provider.logs)
        self._progress = progress

    async def make(self) -> Parity:
        # The gate in the checkout may leave files there, so the survey and the workspace come first.
        survey = await in_thread(Survey, self._fresh.provider.store, self._fresh.commit)
        workspace = await self._in_workspace("workspace")
        checkout = await self._in_checkout("checkout")
        found = workspace.differences(checkout)
        varying = await self._varying(workspace, checkout, found)
        differences = [subject for subject in found if subject not in varying]
        flaky = [subject for subject in found if subject in varying]

        show = partial(self._progress.show, "causes")
        causes = await Diagnosis(self._fresh, survey, workspace, checkout, differences, show).causes()
        self._progress.finish("causes", "")
        changed = await in_thread(self._changed_in_checkout)
        return Parity(workspace, checkout, differences, flaky, causes, changed, self._fresh.provider.logs)

    async def _varying(self, workspace: Outcomes, checkout: Outcomes, found: list[Subject]) -> set[Subject]:
        """Run each side again while a difference stands, and return what does not always end the same way."""
        varying: set[Subject] = set()
        if not (workspace.has_finished and checkout.has_finished):
            return varying
        is_slow = workspace.seconds + checkout.seconds > _SLOW_ROUND_SECONDS
        rounds = 2 if is_slow else _ROUNDS
        sides = [("workspace", self._in_workspace, workspace), ("checkout", self._in_checkout, checkout)]
        for number in range(2, rounds + 1):
            # In a fixed order, a test that fails every other time would always fail on the same side.
            sides.reverse()
            for name, run, first in sides:
                if varying.issuperset(found):
                    return varying
                varying.update(first.differences(await run(f"{name}-run{number}")))
        return varying

    async def _in_workspace(self, label: str) -> Outcomes:
        outcomes = await self._fresh.check(label, partial(self._progress.show, "workspace"))
        self._progress.finish("workspace", "")
        return outcomes

    async def _in_checkout(self, label: str) -> Outcomes:
        result = await self._checkout.check(label, partial(self._progress.show, "checkout"))
        self._progress.finish("checkout", "")
        return Outcomes(result, self._project.settings.gate.commands)

    def _changed_in_checkout(self) -> list[str]:
        store = self._fresh.provider.store
        differences = store.differences(self._fresh.commit, snapshot(store).commit)
        return [path_name(entry.path) for entry in differences if entry.old_mode != ABSENT]
