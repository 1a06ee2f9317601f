"""A prompt that is typed in the editor, and kept until it has started something."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from syncmill.cli.consent import can_ask
from syncmill.cli.output import note
from syncmill.cli.request import read_prompt
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.editor import edit
from syncmill.system.problem import Problem

# Only this line is taken out: in a task, any other that starts with `#` is a heading or code.
_GUIDE = "<!-- Write the task above, then save and quit. An empty text starts nothing. -->"


@contextmanager
def prompt_or_draft(
    project: Project, prompt: str | None, file: BinaryIO | None, *, is_dry_run: bool = False
) -> Iterator[str]:
    """Yield the prompt that was given or, on a terminal, one from the editor.

    If the context ends with an error, or is a dry run, the editor opens with that text the next time.
    """
    if prompt is not None or file is not None or not can_ask():
        yield read_prompt(prompt, file)
        return
    unsent = files.private_directory(project.directory / "drafts") / "unsent.md"
    draft = _take_up(unsent)
    is_used = False
    try:
        edit(draft, project.checkout.root)
        text = _text_of(draft)
        if not text:
            raise Problem("the task is empty, so nothing was started", "Write it in the editor, or give it in quotes.")
        yield text
        is_used = not is_dry_run
    except SystemExit:  # how a command ends once it has shown its run, whatever came of that
        is_used = True
        raise
    finally:
        if is_used or not _text_of(draft):
            draft.unlink(missing_ok=True)
        else:
            _put_aside(draft, unsent)


def edited(project: Project, text: str) -> str:
    """Return a text as the user leaves it in the editor."""
    with files.scratch_directory() as scratch:
        draft = scratch / "task.md"
        draft.write_bytes(f"{text}\n".encode(errors="surrogateescape"))
        edit(draft, project.checkout.root)
        return _text_of(draft)


def _take_up(unsent: Path) -> Path:
    """Make this command's own draft, with the text that an earlier one left."""
    draft = unsent.with_name(f"task-{os.urandom(3).hex()}.md")
    with suppress(FileNotFoundError):
        unsent.rename(draft)
    files.replace(draft, f"{_text_of(draft)}\n\n{_GUIDE}\n".encode(errors="surrogateescape"))
    return draft


def _text_of(draft: Path) -> str:
    if not draft.exists():
        return ""
    with draft.open("rb") as file:
        return read_prompt(None, file).replace(_GUIDE, "").strip()


def _put_aside(draft: Path, unsent: Path) -> None:
    if unsent.exists():  # another command has left its text meanwhile
        note(f"Your text is kept in {draft}")
    else:
        draft.rename(unsent)
        note(f"Your text is kept in {unsent}, and the editor opens with it next time.")
