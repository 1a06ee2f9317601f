"""Finding the notes that bear on a task."""

from collections.abc import Collection, Sequence

from syncmill.config.schema import MemorySettings
from syncmill.memory.analyser import STOP_WORDS, terms
from syncmill.memory.note import SHARED, Hit, Note, private
from syncmill.memory.notebook import open_notebook
from syncmill.runs.remember import with_current_outcome
from syncmill.state.project import Project

# In nearly every task or record, so sharing one of them says nothing.
_EMPTY_WORDS = frozenset(
    """add fix make use update change create write implement file files code task approach lesson verdict
    passed unchecked new py js ts txt md work now need""".split()
)
_STEM_LENGTH = 4
_SIMILAR = 0.4
_SHARE_OF_BEST = 0.2
_HITS = 30
_SHORTEST_CUT_NOTE = 100


def recall(
    project: Project, prompt: str, agents: Sequence[str], known_runs: Collection[str] = ()
) -> dict[str, list[Note]]:
    """Find each agent's notes, best first and within the budget. Raises Problem if the backend is broken."""
    settings = project.settings.memory
    if settings.backend == "none" or not settings.max_notes:
        return {}
    with open_notebook(settings, project.id) as notebook:
        hits = notebook.search(prompt, agents, (), _HITS + settings.max_notes, offered_only=True)
    hits = [hit for hit in hits if hit.note.run not in known_runs or hit.note.durable]
    # The run store knows better, if the backend was broken when a run was discarded.
    hits = [hit._replace(note=with_current_outcome(project, hit.note)) for hit in hits]
    task_stems = _stems(prompt[:20_000]) if hits else set()
    hits = [hit for hit in hits if hit.note.is_offered and _is_relevant(hit, task_stems)]
    notes = {}
    for agent in agents:
        visible = [hit for hit in hits if hit.note.reach in (SHARED, private(agent))]
        notes[agent] = _within_budget(visible, settings)
    return notes


def _is_relevant(hit: Hit, task_stems: set[str]) -> bool:
    """True if the note is close to the task in meaning, or shares a telling word with it."""
    return hit.similarity >= _SIMILAR or not task_stems.isdisjoint(_stems(hit.note.text))


def _stems(text: str) -> set[str]:
    return {term[:_STEM_LENGTH] for term in terms(text) if term not in STOP_WORDS and term not in _EMPTY_WORDS}


def _within_budget(hits: Sequence[Hit], settings: MemorySettings) -> list[Note]:
    """Take the best distinct notes that fit `max_notes` and `max_bytes`."""
    chosen: dict[str, Note] = {}
    room = settings.max_bytes
    for hit in hits:
        if len(chosen) >= settings.max_notes:
            break
        if hit.score < _SHARE_OF_BEST * hits[0].score or hit.note.text in chosen:
            continue
        # No one note takes more than half, and a stub of one is no use.
        note = hit.note.cut_to(min(room, max(settings.max_bytes // 2, 1)))
        if note == hit.note or len(note.text) >= _SHORTEST_CUT_NOTE:
            chosen[hit.note.text] = note
            room -= len(note.text.encode())
    return list(chosen.values())
