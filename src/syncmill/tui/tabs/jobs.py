"""The Runs tab's other view: background jobs and their logs."""

from collections.abc import Sequence
from typing import ClassVar

from syncmill.state.project import Project
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import RECOVER, stop_form
from syncmill.tui.text import Lines, paragraphs
from syncmill.tui.view import Browser
from syncmill.views.jobs import JobView, activities, job_output, job_views


class Jobs(Browser[JobView]):
    """The jobs, above the log of the one under the cursor."""

    HEADER = ("JOB", "KIND", "STATE", "PROCESS", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("follow", "Keep to the end of the log, or stop doing so"),
        key("stop", "Stop the job, and keep its edits"),
        key("kill", "Kill a job that does not stop"),
        key("recover", "Settle whatever a crash interrupted"),
        key("jobs", "Leave the jobs"),
    ]
    NEEDS: ClassVar = dict.fromkeys(("stop", "kill"), ("running",))
    empty = "No jobs. What you start here goes on after you quit, and is listed when you come back."
    follows = True

    def fetch(self, project: Project, limit: int) -> list[JobView]:
        return job_views(project, limit)

    def key_of(self, row: JobView) -> str:
        return row.id

    def state_of(self, row: JobView) -> str:
        return row.state

    def cells(self, row: JobView) -> Sequence[object]:
        return row.id, row.kind, row.state, row.pid or "-", row.prompt

    def describe(self, project: Project, row: JobView) -> Lines:
        lines = job_output(row.id)
        if not lines and row.run:  # a job in a terminal has no log
            for call in activities(project, row.run):
                lines += [f"[{call.agent}] {step}" for step in call.lines]
        return paragraphs("\n".join(lines[-500:]) or "It has printed nothing yet.")

    def action_follow(self) -> None:
        if self.pager.keeps_up:
            self.pager.is_paused = True
        else:
            self.pager.action_scroll_end()
        self.notify("The log stands still." if self.pager.is_paused else "Following the log.")
        self.shell.wake()

    def action_stop(self) -> None:
        self.app.push_screen(stop_form(self.row.id, self.row.prompt))

    def action_kill(self) -> None:
        self.app.push_screen(stop_form(self.row.id, self.row.prompt, force=True))

    async def action_jobs(self) -> None:
        await self.app.run_action("back")

    def action_recover(self) -> None:
        self.shell.submit(RECOVER)
