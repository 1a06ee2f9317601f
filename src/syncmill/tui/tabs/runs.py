"""The Runs tab: each run, with its agents' activity or its result."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import asdict

from syncmill.api.results import Discard
from syncmill.model import Run
from syncmill.state.project import Project
from syncmill.tui.form import confirmation
from syncmill.tui.run_forms import RECOVER, apply_form, excerpt, follow_up_form, stop_form, undo_form
from syncmill.tui.run_text import summary
from syncmill.tui.submission import Submission
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.tabs.jobs import Jobs
from syncmill.tui.text import Lines, age, line, paragraphs
from syncmill.tui.view import ANY_ROW, Browser, Keys, key
from syncmill.views import messages
from syncmill.views.jobs import activities, is_in_background, job_error
from syncmill.views.runs import RunSummary, RunView, run_summary, run_view

_ENDED = ("pending", "no_changes", "failed", "interrupted", "discarded", "superseded")


class RunRow(RunSummary, frozen=True):
    """A run in the list."""

    agent: str


class Runs(Browser[RunRow]):
    """The runs, above the summary of the one under the cursor."""

    HEADER = ("RUN", "STATE", "STRATEGY", "AGENT", "AGE", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("d", "diffs", "Diffs", "Compare the candidates' diffs, or watch them work (also enter)"),
        key("o", "output", "Output", "Read the replies and the gate's output"),
        key("g", "apply", "Apply", "Apply a candidate to your files"),
        key("u", "undo", "Undo", "Take the apply back"),
        key("c", "follow_up", "Follow up", "Send a follow-up"),
        key("k", "discard", "Discard", "Discard the result"),
        key("s", "stop", "Stop", "Stop the run, and keep its edits"),
        key("R", "recover", "Recover", "Settle whatever a crash interrupted"),
        key("v", "jobs", "Jobs", "Switch to the background jobs and their logs"),
    ]
    NEEDS: ClassVar = {
        **dict.fromkeys(("diffs", "output"), ANY_ROW),
        **dict.fromkeys(("apply", "discard"), _ENDED),
        "follow_up": (*_ENDED, "applied"),
        "undo": ("applied",),
        "stop": ("running",),
    }
    empty = "No runs yet. Press n to give the agents a task. Your files stay as they are until you apply a result."

    def fetch(self, project: Project, limit: int) -> list[RunRow]:
        return [
            RunRow(**asdict(run_summary(run)), agent=_agent(project, run))
            for run in project.run_store.runs(limit=limit)
        ]

    def key_of(self, row: RunRow) -> str:
        return row.id

    def state_of(self, row: RunRow) -> str:
        return row.state

    def cells(self, row: RunRow) -> Sequence[object]:
        return row.id, row.state, row.strategy, row.agent, age(row.created), row.prompt

    def describe(self, project: Project, row: RunRow) -> Lines:
        calls = activities(project, row.id) if row.state == "running" else []
        headline, *rest = summary(_whole_run(project, row), calls)
        return [headline, *_job_news(row), *rest]

    async def on_option_list_option_selected(self) -> None:
        await self.action_diffs()

    async def action_diffs(self) -> None:
        await self.shell.open(Compare(self.row.id))

    async def action_output(self) -> None:
        await self.shell.open(Compare(self.row.id, shows="output"))

    async def action_apply(self) -> None:
        self.app.push_screen(apply_form(await self.shell.read(_whole_run, self.row)))

    def action_undo(self) -> None:
        self.app.push_screen(undo_form(self.row))

    async def action_follow_up(self) -> None:
        self.app.push_screen(follow_up_form(self.shell, await self.shell.read(_whole_run, self.row)))

    def action_discard(self) -> None:
        run = self.row
        discard = Submission(Discard(run.id), tell=messages.discarded)
        self.app.push_screen(confirmation(f"Discard run {run.id}?", discard, verb="Discard", about=excerpt(run.prompt)))

    def action_stop(self) -> None:
        self.app.push_screen(stop_form(self.row.id, self.row.prompt))

    def action_recover(self) -> None:
        self.shell.submit(RECOVER)

    async def action_jobs(self) -> None:
        await self.shell.open(Jobs())


def _whole_run(project: Project, row: RunRow) -> RunView:
    return run_view(project, project.run_store.find(row.id))


def _job_news(run: RunRow) -> Lines:
    """Say that a job is at work on a run that has ended, or that its last job failed."""
    if run.state == "running":
        return []
    if is_in_background(run.id):
        return [line("● Its job is at work; v shows the log.", "cyan")]
    error = job_error(run.id)
    if error and run.state != "applied":
        return paragraphs(f"Its last job failed. {error}", "red", most=8)
    return []


def _agent(project: Project, run: Run) -> str:
    """Name the agent whose result it is, or else who takes part."""
    for candidate in project.run_store.candidates(run.id):
        if candidate.id == (run.applied or run.winner):
            return candidate.agent
    return run.agents[0] if len(run.agents) == 1 else f"{len(run.agents)} agents"
