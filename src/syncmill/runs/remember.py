"""Storing a compact record of each candidate, and keeping its outcome true."""

from collections.abc import Collection

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.memory.echoes import without_echoes
from syncmill.memory.lessons import lessons_in, without_lessons
from syncmill.memory.note import SHARED, Note, Outcome, note_id, private
from syncmill.memory.notebook import Notebook, open_notebook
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
    """Derive the id of a run's note. `name` is a candidate's id, or "plan"."""
    return note_id(run.project, name, repr(run.created))


def _outcome(run: Run, candidate: Candidate) -> Outcome:
    """Say what has become of a candidate."""
    if candidate.id == run.applied:
        return "applied"
    if run.state in ("discarded", "superseded"):
        return "discarded" if run.state == "discarded" else "superseded"
    if candidate.id in run.undone:
        return "undone"
    if run.state == "needs_input" and (candidate.eligible or candidate.question):
        return "not_chosen"
    if not candidate.eligible or run.winner is None:
        return "failed"
    if candidate.verdict == "edits_tests" or candidate.weakening:
        return "edits_tests"
    if candidate.id != run.winner or run.applied:
        return "undone" if run.winner in run.undone and not run.applied else "not_chosen"
    return "pending" if candidate.files else "no_changes"


def with_current_outcome(project: Project, note: Note) -> Note:
    """Bring a run's note up to date with what has become of its candidate.

    It is shared once the user has applied that. Until then it stays with the agent that made it.
    """
    run = project.run_store.get(note.run) if note.run and not note.durable else None
    if run is None:
        return note
    for candidate in project.run_store.candidates(run.id):
        is_result = candidate.id == (run.applied or run.winner)
        # A plan stands or falls with the result.
        if note.id == _id(run, "plan") and is_result:
            return replace(note, outcome=_outcome(run, candidate))
        if note.id == _id(run, candidate.id):
            ends_room = candidate.id == run.applied and run.owner is not None and run.owner.kind == "room"
            tags = [tag for tag in note.tags if tag not in ("task-result", "room-result")]
            if is_result:
                tags.append("task-result")
            if ends_room:
                tags.append("room-result")
            return replace(
                note,
                outcome=_outcome(run, candidate),
                namespace=SHARED if candidate.id == run.applied else private(candidate.agent),
                tags=tuple(tags),
            )
    return note


def _note_text(task: str, candidate: Candidate, reply: str) -> str | None:
    """Sum up an attempt in a few lines, or return None if it left neither files nor lessons.

    The task and the reply are masked before they come here, since a secret that is cut short loses its shape.
    """
    lessons = lessons_in(reply)
    if not (candidate.files or lessons):
        return None
    lines = [f"Task: {one_line(task, 300)}"]
    approach = one_line(without_lessons(reply), 500)
    if approach:
        lines.append(f"Approach: {approach}")
    lines.append(f"Files: {name_some(candidate.files, 10) or 'none'}")
    lines.append(f"Verdict: {candidate.verdict if candidate.status == 'completed' else candidate.status}")
    lines += [f"Lesson: {one_line(lesson, 400)}" for lesson in lessons]
    return "\n".join(lines)


def remember(project: Project, run: Run, secrets: Collection[str]) -> None:
    """Store a note on each of a run's candidates, and one on its plan. Raises Problem if the backend is broken."""
    task = mask(run.titled_prompt[:20_000], secrets)
    calls = project.run_store.calls(run.id)

    def make_note(name: str, text: str, agent: str, *tags: str) -> Note:
        note = Note(
            id=_id(run, name),
            text=mask(text, secrets),
            scope=run.project,
            namespace=private(agent),
            tags=tags,
            created=run.created,
            run=run.id,
            agent=agent,
            outcome="failed",
        )
        return with_current_outcome(project, note)

    with open_notebook(project.settings.memory, project.id) as notebook:
        notes = []
        for candidate in project.run_store.candidates(run.id):
            reply = mask("\n".join(call.reply for call in calls if call.candidate == candidate.id), secrets)
            reply = without_echoes(reply, _given_notes(project, notebook, run, candidate.agent))
            if text := _note_text(task, candidate, reply):
                tags = [tag for step, tag in _STEP_TAGS.items() if candidate.step.startswith(step)]
                notes.append(make_note(candidate.id, text, candidate.agent, *tags))
        planning = next((call for call in calls if call.step == "plan" and call.status == "completed"), None)
        if planning:
            text = f"Task: {one_line(task, 300)}\nPlan: {one_line(mask(planning.reply, secrets), 800)}"
            notes.append(make_note("plan", text, planning.agent, "decompose-plan"))
        if notes:
            notebook.backend.put(notes)


def _given_notes(project: Project, notebook: Notebook, run: Run, agent: str) -> list[Note]:
    """Return the notes that an agent was given, in this run or earlier in its conversation."""
    note_ids: list[str] = []
    link: Run | None = run
    while link:
        note_ids += link.recalled
        link = project.run_store.get(link.parent) if link.parent else None
    notes = filter(None, map(notebook.backend.get, dict.fromkeys(note_ids)))
    return [note for note in notes if note.reach in (SHARED, private(agent))]


def _with_repeated_lessons(project: Project, notebook: Notebook, run: Run, note: Note) -> Note:
    """Add to an applied result's note the lessons that were left out because its agent had said them before.

    They were that agent's alone, and the user has now taken work that came with them.
    """
    given = _given_notes(project, notebook, run, note.agent or "")
    settled = [earlier for earlier in given if earlier.reach == SHARED or not earlier.is_offered]
    reply = "\n".join(call.reply for call in project.run_store.calls(run.id) if call.candidate == run.applied)
    new = lessons_in(without_echoes(reply, given))
    repeated = [lesson for lesson in lessons_in(without_echoes(reply, settled)) if lesson not in new]
    lines = [f"Lesson: {one_line(lesson, 400)}" for lesson in repeated]
    return replace(note, text="\n".join([note.text, *(line for line in lines if line not in note.text)]))


def update_outcomes(project: Project, run_id: str | None, progress: Progress) -> None:
    """Update the notes of a run whose state has changed, and its parent's. A note that was forgotten stays so."""
    run = project.run_store.get(run_id) if run_id else None
    if run is None or project.settings.memory.backend == "none":
        return
    note_ids = _note_ids(project, run)
    parent = project.run_store.get(run.parent) if run.parent else None
    if parent:
        note_ids += _note_ids(project, parent)
    try:
        with open_notebook(project.settings.memory, project.id) as notebook:
            changed = []
            for stored in filter(None, map(notebook.backend.get, note_ids)):
                current = with_current_outcome(project, stored)
                if run.applied and current.id == _id(run, run.applied) and not current.durable:
                    current = _with_repeated_lessons(project, notebook, run, current)
                if current != stored:
                    changed.append(current)
            notebook.backend.put(changed)
    except Problem as problem:
        progress.say(f"the memory was not updated: {one_line(problem.cause)}")


def _note_ids(project: Project, run: Run) -> list[str]:
    """List the id of every note that a run may have left."""
    names = ["plan", *(candidate.id for candidate in project.run_store.candidates(run.id))]
    return [_id(run, name) for name in names]
