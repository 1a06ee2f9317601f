"""Sending a message to a run that is working."""

from syncmill.model import Run, run_of
from syncmill.runs.find import find_run
from syncmill.state.messages import Messages, Said
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import require_text, without_colors
from syncmill.workspaces.included.included import Included
from syncmill.workspaces.secrets import project_secrets

_MESSAGE_MAX_KIB = 2048


def say(project: Project, name: str | None, text: str, agent: str | None) -> Said:
    """Put a message in the inbox of the run that a name means. A run that can no longer pass it on refuses it."""
    require_text(text, "message", _MESSAGE_MAX_KIB)
    run = find_listening_run(project, name)
    masked = mask(without_colors(text), project_secrets(project, Included(project, ())))
    messages = Messages(project.database, project.run_store)
    # A run closes its inbox in a transaction too, so a message is either heard or refused.
    with project.database.transaction():
        run = project.run_store.find(run.id)
        if run.state != "running" or messages.is_closed(run.id):
            hint = _what_instead(run)
            others = [other.id for other in project.run_store.runs("running") if other.id != run.id]
            if others and not name:
                hint += f" To tell a run that is still working, name it: {', '.join(others)}."
            raise Problem(f"run {run.id} has ended, so the message was not sent", hint)
        kind = run.kind
        if not run.agents or not (kind.is_agents_work or kind.only_answers or kind.is_review or kind.is_workflow):
            raise Problem(f"no agent works in run {run.id}", "`syncmill jobs` lists what is running.")
        return messages.add(run.id, text, masked, _recipient(project, run, name, agent))


def find_listening_run(project: Project, name: str | None) -> Run:
    """Find a run by its id or a candidate's, or by the room, workflow or item that owns it."""
    if not name:
        return find_run(project, None)
    running = project.run_store.runs("running")
    fitting = [run for run in running if run.id.startswith(name) or (run.owner and run.owner.id.startswith(name))]
    if len(fitting) > 1:
        raise Problem(f"{name!r} fits {len(fitting)} runs", f"Name one: {', '.join(run.id for run in fitting)}.")
    found = fitting[0] if fitting else project.run_store.latest_of(name)
    return find_run(project, found.id if found else name)


def _what_instead(run: Run) -> str:
    if run.state == "interrupted":
        return f"`{run.resume_command}` goes on with it, and then it can hear you."
    if run.owner and run.owner.kind == "room":
        return f'`syncmill room round {run.owner.id} "your message"` gives it to the members as a follow-up.'
    if run.state == "discarded":
        return 'Start a new one with `syncmill run "your task"`.'
    return f'`syncmill continue {run.id} "your message"` sends it as a follow-up.'


def _recipient(project: Project, run: Run, name: str | None, agent: str | None) -> str | None:
    """Return the candidate or the agent that a message is for, or None if it is for all."""
    if agent and agent not in run.agents:
        raise Problem(f"{agent!r} is not an agent of run {run.id}", f"Its agents are {', '.join(run.agents)}.")
    if not name or name == run_of(name):
        return agent
    candidates = project.run_store.candidates(run.id)
    candidate = next((made for made in candidates if str(made.number) == name.partition("-")[2]), None)
    if candidate is None:
        labels = ", ".join(made.label for made in candidates) or "it has none yet"
        raise Problem(f"run {run.id} has no candidate {name!r}", f"Name one of these, or only the run: {labels}.")
    if agent not in (None, candidate.agent):
        raise Problem(f"{candidate.id} is the work of {candidate.agent}, not {agent}", "Leave out `--agent`.")
    if candidate.status not in ("running", "completed"):
        raise Problem(
            f"the agent of {candidate.id} has stopped, so the message was not sent",
            f'When the run has ended, `syncmill continue {candidate.id} "your message"` sends it as a follow-up.',
        )
    return candidate.id
