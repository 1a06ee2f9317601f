"""Stored workflows. Only the plan and a few marks are kept: the state comes from the run."""

import time
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from syncmill.model import Call, Owner, Run
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.state.database import encode
from syncmill.state.ids import the_one, unused_id
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.workflows.plan import WorkflowPlan

WorkflowState = Literal[
    "planned", "running", "needs_input", "completed", "failed", "recovery_required", "cancelling", "cancelled"
]


class Workflow(Struct, frozen=True):
    """A stored plan, with the runs that made it and that carry it out."""

    id: str
    plan: WorkflowPlan
    created: float
    team: str | None = None
    planning_run: str | None = None
    run: str | None = None
    cancelled: float | None = None
    control_plan: str | None = None
    """The text that the preflight checks, which never changes once it is set."""
    refusals: dict[str, str] = field(default_factory=dict)
    """Why a node that was ready got no call, in the latest run or resume."""

    @property
    def owner(self) -> Owner:
        return Owner("workflow", self.id)


class Workflows:
    """One project's workflows."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database = project.database
        self._run_store = project.run_store

    def add(self, plan: WorkflowPlan, team: str | None, planning_run: str | None = None) -> Workflow:
        taken = "SELECT 1 FROM workflows WHERE id = ?1 UNION SELECT 1 FROM runs WHERE id = ?1"
        with self._database.transaction():
            name = unused_id(lambda name: self._database.execute(taken, name).fetchone())
            frozen = self.frozen_for_preflight(name, plan)
            workflow = Workflow(name, plan, time.time(), team, planning_run, control_plan=frozen)
            statement = "INSERT INTO workflows (id, project, record) VALUES (?, ?, ?)"
            self._database.execute(statement, name, self._project.id, encode(workflow))
            if planning_run:
                self._run_store.update_run(planning_run, stored_owner=str(workflow.owner), is_held=True)
        return workflow

    def frozen_for_preflight(self, name: str, plan: WorkflowPlan) -> str | None:
        """Write the control plan that Toolgraph will check, or return None if it checks none."""
        toolgraph = self._project.settings.integration.toolgraph
        if not (toolgraph.control_plan_enabled and toolgraph.candidate_tools):
            return None
        from syncmill.workflows.control_plan import control_plan

        return control_plan(name, plan, self._project.settings)

    def update(self, name: str, **changes: Any) -> Workflow:
        with self._database.transaction():
            workflow = replace(self.get(name), **changes)
            self._database.execute("UPDATE workflows SET record = ? WHERE id = ?", encode(workflow), name)
        return workflow

    def delete(self, workflow: Workflow) -> None:
        with self._database.transaction():
            for run in self.runs(workflow):
                self._run_store.update_run(run.id, is_held=False)
            self._database.execute("DELETE FROM workflows WHERE id = ?", workflow.id)

    def _select(self, condition: str, *values: Any) -> list[Workflow]:
        query = f"SELECT record FROM workflows WHERE project = ? AND {condition} ORDER BY sequence DESC"
        return self._database.records(Workflow, query, self._project.id, *values)

    def every(self) -> list[Workflow]:
        """List the workflows, newest first."""
        recover_dead_runs(self._project)
        return self._select("TRUE")

    def get(self, prefix: str) -> Workflow:
        """Find a workflow by its own id or a unique prefix, or else by the whole id of one of its runs."""
        found = []
        if prefix.isalnum():
            by_run = "? IN (json_extract(record, '$.run'), json_extract(record, '$.planning_run'))"
            found = self._select("substr(id, 1, ?) = ?", len(prefix), prefix.lower()) or self._select(by_run, prefix)
        return the_one(found, prefix, "workflow", "workflow list")

    def find(self, prefix: str | None) -> Workflow:
        """Find a workflow, or with no prefix the latest. A run whose process is gone is recovered first."""
        if prefix is not None:
            recover_dead_runs(self._project)
            return self.get(prefix)
        if workflows := self.every():
            return workflows[0]
        raise Problem("this project has no workflows yet", 'Plan one with `syncmill workflow plan "your goal"`.')

    def run(self, workflow: Workflow) -> Run | None:
        return self._run_store.get(workflow.run) if workflow.run else None

    def runs(self, workflow: Workflow) -> list[Run]:
        """List the run that planned it and the one that carries it out, as far as they exist."""
        runs = [self._run_store.get(name) for name in (workflow.planning_run, workflow.run) if name]
        return [run for run in runs if run]

    def calls(self, workflow: Workflow) -> list[Call]:
        return [call for run in self.runs(workflow) for call in self._run_store.calls(run.id)]

    def state(self, workflow: Workflow) -> WorkflowState:
        """Derive the workflow's state from its run."""
        run = self.run(workflow)
        if run and run.state == "running":
            return "cancelling" if workflow.cancelled else "running"
        if run and run.winner:
            return "completed"
        if run and run.state == "needs_input" and not workflow.cancelled:
            return "needs_input"
        # A failed run that was discarded, or applied in part, is given up as well.
        if workflow.cancelled or (run and run.state not in ("failed", "interrupted")):
            return "cancelled"
        # A run that called nobody, say because the gate could not start, fixes neither the files nor the gate.
        if run is None or (run.state == "failed" and not (workflow.refusals or self._run_store.calls(run.id))):
            return "planned"
        return "failed" if run.state == "failed" else "recovery_required"
