"""Storing a compact record of each candidate, and keeping its outcome true."""

from collections.abc import Collection

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.memory.lessons import lessons_in, without_lessons
from syncmill.memory.note import SHARED, Note, Outcome, note_id, private
from syncmill.memory.notebook import open_notebook
from syncmill.model import Candidate, Run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import name_some, one_line

_STEP_TAGS = {
    "pipeline": "pipeline-stage",
    "propose": "council-proposal",
    "critique": "council-critique",
    "subtask": "decompose-subtask",
}


def _id(run: Run, name: str) -> str:
    return note_id(run.project, name, repr(run.created))


def _outcome(run: Run, candidate: Candidate) -> Outcome:
    if candidate.id == run.applied:
        return "applied"
    if run.state in ("discarded", "superseded"):
        return "discarded" if run.state == "discarded" else "superseded"
    if candidate.id in run.undone:
        return "undone"
    if not candidate.eligible or run.winner is None:
        return "failed"
    if candidate.verdict == "edits_tests" or candidate.weakening:
        return "edits_tests"
    if candidate.id != run.winner or run.applied:
        return "undone" if run.winner in run.undone and not run.applied else "not_chosen"
    return "pending" if candidate.files else "no_changes"


def with_current_outcome(project: Project, note: Note) -> Note:
    """The result is shared. Every other attempt stays with the agent that made it."""
    run = project.run_store.get(note.run) if note.run and not note.durable else None
    if run is None:
        return note
    for candidate in project.run_store.candidates(run.id):
        # A plan stands or falls with the result.
        if note.id == _id(run, "plan") and candidate.id == (run.applied or run.winner):
            return replace(note, outcome=_outcome(run, candidate))
        if note.id == _id(run, candidate.id):
            is_result = candidate.id == (run.applied or run.winner)
            ends_room = candidate.id == run.applied and (run.owner or "").startswith("room ")
            marks = {"task-result": is_result, "room-result": ends_room}
            return replace(
                note,
                outcome=_outcome(run, candidate),
                namespace=SHARED if is_result else private(candidate.agent),
                tags=(*(tag for tag in note.tags if tag not in marks), *(tag for tag in marks if marks[tag])),
            )
    return note


def _record(task: str, candidate: Candidate, reply: str) -> str | None:
    """Its parts are masked before they come here, since a secret that is cut short loses its shape."""
    lessons = lessons_in(reply)
    if not (candidate.files or lessons):
        return None
    lines = [
        f"Task: {one_line(task, 300)}",
        *[f"Approach: {approach}" for approach in [one_line(without_lessons(reply), 500)] if approach],
        f"Files: {name_some(candidate.files, 10) or 'none'}",
        f"Verdict: {candidate.verdict if candidate.status == 'completed' else candidate.status}",
        *(f"Lesson: {one_line(lesson, 400)}" for lesson in lessons),
    ]
    return "\n".join(lines)


def remember(project: Project, run: Run, secrets: Collection[str]) -> None:
    """Raises Problem if the backend is broken."""
    task, calls, notes = mask(run.prompt[:20_000], secrets), project.run_store.calls(run.id), []

    def note(name: str, text: str, agent: str, *tags: str) -> Note:
        made = Note(
            _id(run, name), mask(text, secrets), run.project, private(agent), tags, run.created, run.id, agent, "failed"
        )
        return with_current_outcome(project, made)

    for candidate in project.run_store.candidates(run.id):
        reply = mask("\n".join(call.reply for call in calls if call.candidate == candidate.id), secrets)
        if text := _record(task, candidate, reply):
            tags = [tag for step, tag in _STEP_TAGS.items() if candidate.step.startswith(step)]
            notes.append(note(candidate.id, text, candidate.agent, *tags))
    for call in [call for call in calls if call.step == "plan" and call.status == "completed"][:1]:
        text = f"Task: {one_line(task, 300)}\nPlan: {one_line(mask(call.reply, secrets), 800)}"
        notes.append(note("plan", text, call.agent, "decompose-plan"))
    if notes:
        with open_notebook(project.settings.memory, project.id) as notebook:
            notebook.backend.put(notes)


def update_outcomes(project: Project, run_id: str | None, progress: Progress) -> None:
    """After a run's state has changed, and so perhaps its parent's. A note that was forgotten stays so."""
    run = project.run_store.get(run_id) if run_id else None
    if run is None or project.settings.memory.backend == "none":
        return
    runs = filter(None, (run, project.run_store.get(run.parent) if run.parent else None))
    ids = [
        _id(each, name) for each in runs for name in ("plan", *(c.id for c in project.run_store.candidates(each.id)))
    ]
    try:
        with open_notebook(project.settings.memory, project.id) as notebook:
            stored = filter(None, map(notebook.backend.get, ids))
            notebook.backend.put([now for note in stored if (now := with_current_outcome(project, note)) != note])
    except Problem as problem:
        progress.say(f"the memory was not updated: {one_line(problem.cause)}")
