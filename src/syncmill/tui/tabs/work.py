"""The Work tab, where the UI opens: what needs an answer, waits for review or is running, and what has just ended."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.state.project import Project
from syncmill.tui.tabs.runs import NO_RUNS, RunList, run_details
from syncmill.tui.text import Lines, line, paragraphs
from syncmill.views.overview import WorkView, age, overview, work_of_run
from syncmill.views.runs import shown_state

_ENDED_SHOWN = 3
_OWN_TABS = {"room": "rooms", "item": "board"}


class WorkRow(NamedTuple):
    """A piece of work, and what it waits for."""

    standing: str
    work: WorkView


class Work(RunList[WorkRow]):
    """The work that waits, most urgent first, above the details of the piece under the cursor."""

    HEADER = ("ID", "STATE", "OF", "AGENT", "AGE", "TASK")
    empty = NO_RUNS

    def fetch(self, project: Project, limit: int) -> list[WorkRow]:
        found = overview(project)
        rows = [WorkRow("needs an answer", work) for work in found.needs_input]
        rows += [WorkRow("running", work) for work in found.running]
        rows += [WorkRow("to review", work) for work in found.review]
        rows += [WorkRow(work.state, work) for work in found.stopped]
        # An answer is read here, and an apply is undone here, so the latest of what has ended stays in sight.
        listed = {row.work.run for row in rows}
        for run in project.run_store.runs("applied", "no_changes", "discarded", limit=_ENDED_SHOWN):
            if run.id not in listed and not run.request.part_of:
                rows.append(WorkRow(shown_state(project, run), work_of_run(project, run)))
        return rows

    def key_of(self, row: WorkRow) -> str:
        return row.work.run or row.work.id

    def state_of(self, row: WorkRow) -> str:
        return row.work.state

    def run_of(self, row: WorkRow) -> str | None:
        return row.work.run

    def cells(self, row: WorkRow) -> Sequence[object]:
        work = row.work
        kind = "" if work.kind == "run" else work.kind
        # Seconds would have the list drawn anew at every look.
        shown_age = age(work.age_seconds) if work.age_seconds >= 60 else "now"
        return work.id, row.standing, kind, ",".join(work.agents), shown_age, work.task

    def describe(self, project: Project, row: WorkRow) -> Lines:
        work = row.work
        lines = []
        if work.kind in _OWN_TABS:
            lines.append(line(f"Enter goes to {work.kind} {work.id}.", "dim"))
        if work.state == "planned" and work.kind == "workflow":
            lines.append(line(f"The plan waits for you: {work.next}", "cyan"))
        if work.edits:
            lines.append(line(f"Your own edits are in {work.edits} alone.", "yellow"))
        if work.question and work.state != "needs_input":
            lines += paragraphs(work.question, "yellow")
        return [*lines, *(run_details(project, work.run) if work.run else paragraphs(work.task))]

    async def open_row(self) -> None:
        work = self.row.work
        if work.kind in _OWN_TABS:
            await self.shell.show_row(_OWN_TABS[work.kind], work.id)
        else:
            await super().open_row()
