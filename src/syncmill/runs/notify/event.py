"""What the user is told about a run that has stopped working."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncmill.model import RunState
from syncmill.runs.first_run import first_run_of
from syncmill.runs.next_command import next_command
from syncmill.state.announcements import Announcement
from syncmill.state.project import Project
from syncmill.system.secrets import mask
from syncmill.system.text import one_line, without_colors
from syncmill.workspaces.secrets import project_secrets

_HEADLINES = {
    "needs_input": "needs an answer",
    "pending": "waits for review",
    "failed": "has failed",
    "interrupted": "was interrupted",
}


class RunEvent(Struct, frozen=True):
    """A run that has ended or needs an answer, as `notify.command` gets it. Its texts have no secret."""

    event: Literal["ended", "needs_input", "green", "stuck"]
    id: str
    state: RunState
    owner: str | None
    project: str
    checkout: str
    task: str
    agents: tuple[str, ...]
    winner: str | None
    question: str | None
    reason: str
    next: str
    title: str
    message: str


def run_event(project: Project, announcement: Announcement) -> RunEvent:
    run = replace(project.run_store.find(announcement.run), state=announcement.state)
    secrets = project_secrets(project)

    def masked(text: str) -> str:
        return mask(without_colors(text), secrets)

    is_asking = run.state == "needs_input" or announcement.call_for_help is not None
    first = first_run_of(project, run)
    task = masked(first.masked_prompt or first.prompt)
    question = masked(announcement.call_for_help or run.question) if is_asking else None
    headline = _HEADLINES.get(run.state, "has ended")
    next_step = next_command(run)
    if announcement.call_for_help and run.owner:
        headline, next_step = "needs you", f"syncmill board show {run.owner.id}"
    return RunEvent(
        event="needs_input" if is_asking else "ended",
        id=run.id,
        state=run.state,
        owner=run.stored_owner,
        project=project.name,
        checkout=run.checkout,
        task=task,
        agents=tuple(dict.fromkeys(call.agent for call in project.run_store.calls(run.id))),
        winner=run.winner,
        question=question,
        reason=masked(run.reason),
        next=next_step,
        title=f"syncmill: run {run.id} in {project.name} {headline}",
        message=one_line(question or task),
    )
