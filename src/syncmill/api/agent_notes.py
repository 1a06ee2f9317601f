"""The action that saves a note for an agent."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.memory.note import BY_AGENT, LESSON, SYNCED, note_id
from syncmill.memory.notebook import open_notebook, require_storable
from syncmill.state.project import Project
from syncmill.sync.scanner import SecretScanner
from syncmill.system.problem import Problem
from syncmill.system.secrets import MASK, mask
from syncmill.system.text import printable
from syncmill.views.memory import NoteView, note_view
from syncmill.workspaces.secrets import project_secrets

_NAME_CHARACTERS = 40


class SaveAgentNote(Action[NoteView], frozen=True):
    """Save a shared note in the project, labelled as an agent's. Sync puts it in nobody's instructions."""

    text: str
    agent: str
    """The name that the agent gives itself."""
    tags: tuple[str, ...] = ()

    def perform(self, project: Project, progress: LineProgress) -> NoteView:
        scanner = SecretScanner()
        secrets = project_secrets(project)
        # Sync deletes notes with one of these tags, and the other would make the note private.
        own_tags = [tag for tag in self.tags if tag not in (SYNCED, LESSON)]
        with open_notebook(project.settings.memory, project.id) as notebook:
            try:
                text = _screened(self.text, secrets, scanner)
                tags = [_screened(tag, secrets, scanner) for tag in own_tags]
                note = notebook.draft(text, [BY_AGENT, *tags])
            except ValueError as error:
                raise Problem(f"cannot store this note: {error}", "A note is UTF-8 text of up to 64 KiB.") from None
            agent = re.sub(r"[^\w.-]+", "-", mask(self.agent, secrets), flags=re.ASCII)[:_NAME_CHARACTERS]
            # Its id is not that of a person's note with the same words, which it must not replace.
            note = replace(note, id=note_id(note.id, BY_AGENT), agent=agent, durable=False)
            stored = notebook.backend.get(note.id)
            if stored is None:
                notebook.backend.put([note])
            return note_view(stored or note)


def _screened(text: str, secrets: Collection[str], scanner: SecretScanner) -> str:
    """Mask the secrets in a text. Where the scanner still finds one, its whole line goes."""
    require_storable(text)
    text = mask(printable(text.replace("\r\n", "\n")), secrets)
    suspect = scanner.lines(text)
    return "\n".join(MASK if number in suspect else line for number, line in enumerate(text.split("\n"), 1))
