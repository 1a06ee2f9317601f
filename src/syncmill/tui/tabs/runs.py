"""The Runs tab: each run, with its agents' activity or its result."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import asdict

from syncmill.model import Run, run_of
from syncmill.state.project import Project
from syncmill.tui.keys import Keys, key
from syncmill.tui.listing import Row
from syncmill.tui.run_forms import RECOVER
from syncmill.tui.run_keys import RunKeys, read_run
from syncmill.tui.run_text import summary
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.tabs.jobs import Jobs
from syncmill.tui.text import Lines, age, line, paragraphs
from syncmill.tui.view import Browser
from syncmill.views.jobs import activities, is_in_background, job_error
from syncmill.views.runs import RunSummary, run_summary, shown_state

NO_RUNS = (
    "No runs yet. Press n to give the agents a task, or A to ask them a question. "
    "Your files stay as they are until you apply a result."
)


class RunList(RunKeys, Browser[Row]):
    """A list whose rows stand for runs."""

    BINDINGS: ClassVar[Keys] = [
        key("diffs", "Review the candidates' diffs, or watch them work"),
        key("output", "Read the replies and the gate's output"),
        key("jobs", "Show the background jobs and their logs", show=False),
        key("recover", "Settle whatever a crash interrupted", show=False),
    ]

    def run_of(self, row: Row) -> str | None:
        raise NotImplementedError

    def run_at_hand(self) -> tuple[str, str] | None:
        row = self.listing.current
        name = self.run_of(row) if row else None
        return (name, self.state_of(self.row) or "") if name else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("diffs", "output") and not self.run_at_hand():
            return None
        return super().check_action(action, parameters)

    async def on_option_list_option_selected(self) -> None:
        await self.open_row()

    async def open_row(self) -> None:
        await self.action_diffs()

    async def show_candidate(self, name: str) -> None:
        await self.shell.open(Compare(run_of(name), name))

    async def action_diffs(self) -> None:
        if name := self.run_of(self.row):
            await self.shell.open(Compare(name))

    async def action_output(self) -> None:
        if name := self.run_of(self.row):
            await self.shell.open(Compare(name, shows="output"))

    def action_recover(self) -> None:
        self.shell.submit(RECOVER)

    async def action_jobs(self) -> None:
        await self.shell.open(Jobs())


class RunRow(RunSummary, frozen=True):
    """A run in the list."""

    agent: str
    shown_state: str


class Runs(RunList[RunRow]):
    """Every run, above the summary of the one under the cursor."""

    HEADER = ("RUN", "STATE", "STRATEGY", "AGENT", "AGE", "TASK")
    empty = NO_RUNS

    def fetch(self, project: Project, limit: int) -> list[RunRow]:
        return [
            RunRow(**asdict(run_summary(run)), agent=_agent(project, run), shown_state=shown_state(project, run))
            for run in project.run_store.runs(limit=limit)
        ]

    def key_of(self, row: RunRow) -> str:
        return row.id

    def run_of(self, row: RunRow) -> str:
        return row.id

    def state_of(self, row: RunRow) -> str:
        return row.state

    def cells(self, row: RunRow) -> Sequence[object]:
        return row.id, row.shown_state, row.strategy, row.agent, age(row.created), row.prompt

    def describe(self, project: Project, row: RunRow) -> Lines:
        return run_details(project, row.id)


def run_details(project: Project, name: str) -> Lines:
    run = read_run(project, name)
    calls = activities(project, name) if run.state == "running" else []
    headline, *rest = summary(run, calls)
    return [headline, *_job_news(run), *rest]


def _job_news(run: RunSummary) -> Lines:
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
