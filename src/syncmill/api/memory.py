"""The actions that read a project's memory. A backend may be slow, so the TUI has a job do them.

The commands also work outside a project, so they call the same views themselves.
"""

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.memory.notebook import open_notebook
from syncmill.state.project import Project
from syncmill.views.memory import FoundNote, MemoryStatus, found_notes, memory_status


class SearchMemory(Action[list[FoundNote]], frozen=True):
    """Search the project's notes and the global ones, best first."""

    query: str
    limit: int

    def perform(self, project: Project, progress: LineProgress) -> list[FoundNote]:
        with open_notebook(project.settings.memory, project.id) as notebook:
            return found_notes(notebook, project.settings, self.query, self.limit)


class CheckMemory(Action[MemoryStatus], frozen=True):
    """Write a note, read it back, and count the notes."""

    def perform(self, project: Project, progress: LineProgress) -> MemoryStatus:
        return memory_status(project.settings.memory, project.id)
