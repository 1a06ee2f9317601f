"""The message of a result's commit: what was first asked for, and what the agent said that it did."""

import os
import re
from collections.abc import Callable, Sequence

from syncmill.model import Candidate, Run, run_of
from syncmill.state.project import Project
from syncmill.system.text import count, name_some

_SUBJECT_MAX = 72
_PASSAGE_MAX = 4000
_SENTENCE_END = re.compile(r"(?<=\w{2}[.!?])\s+(?=[A-Z])|\n")


def default_message(
    project: Project,
    run: Run,
    candidate: Candidate,
    screen: Callable[[str], str],
    files: Sequence[str],
    *,
    is_part: bool,
    committed: str | None = None,
) -> str:
    """Describe a change. `screen` takes secrets out, and `committed` is a candidate that the parent commit has."""
    first, first_candidate = first_turn(project, run, candidate.id, committed)
    task = screen(first.masked_prompt or first.prompt).strip()
    replies = [call.reply for call in project.run_store.calls(first.id) if call.candidate == first_candidate]
    # A later reply is about a repair, and not about the change.
    summary = screen(next(filter(None, replies), "")).strip()
    title = screen(first.request.issue.title) if first.request.issue else ""
    subject = _opening(title) or _opening(task) or _opening(summary) or _by_files(files)
    paragraphs = [subject, "" if task.rstrip(".") == subject else _whole_lines(task)]
    if is_part:
        # The summary tells of work that this commit does not hold.
        paragraphs.append(f"This is a part of the result, in {name_some(files)}.")
    elif summary.rstrip(".") != subject:
        paragraphs.append(_whole_lines(summary))
    paragraphs.append(f"Written by {candidate.agent} in syncmill run {run.id}.")
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def first_turn(project: Project, run: Run, candidate_id: str, committed: str | None) -> tuple[Run, str]:
    """Go back through the follow-ups to the first run whose work is in this change."""
    while run.parent and run.carries and run.carries[0] != committed:
        earlier = project.run_store.get(run_of(run.carries[0]))
        if earlier is None or earlier.kind.only_answers:
            break
        run, candidate_id = earlier, run.carries[0]
    return run, candidate_id


def _opening(text: str) -> str:
    """Return a text's first line or first sentence, if one is short enough for a subject."""
    line = text.lstrip("# ").partition("\n")[0]
    for opening in (line, _SENTENCE_END.split(line)[0]):
        if len(opening) <= _SUBJECT_MAX:
            return " ".join(opening.split()).rstrip(".:")
    return ""


def _by_files(files: Sequence[str]) -> str:
    subject = f"Change {', '.join(map(os.path.basename, files))}"
    return subject if len(subject) <= _SUBJECT_MAX and subject.isprintable() else f"Change {count(len(files), 'file')}"


def _whole_lines(text: str) -> str:
    return text if len(text) <= _PASSAGE_MAX else text[:_PASSAGE_MAX].rpartition("\n")[0].rstrip()
