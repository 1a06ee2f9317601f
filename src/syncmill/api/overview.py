"""The action that says what is going on."""

from typing import ClassVar

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.state.every_project import projects_with_work
from syncmill.state.project import Project
from syncmill.views.overview import Overview, overview


class ShowOverview(Action[Overview], frozen=True):
    """List what is running, what needs an answer and what waits for review."""

    needs_settings: ClassVar[bool] = False
    every_project: bool = False

    def perform(self, project: Project, progress: LineProgress) -> Overview:
        if self.every_project:
            return overview(*projects_with_work(progress.say))
        return overview(project)
