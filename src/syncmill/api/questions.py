"""The action that asks agents a question."""

from msgspec.structs import replace

from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.model import Run, RunRequest
from syncmill.state.project import Project


class AskQuestion(RunAction, frozen=True):
    """Get answers from one agent or several, with no file changed. Each is the `reply` of a candidate."""

    request: RunRequest

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.runs.ask import ask

        request = replace(self.request, folder=project.subfolder)
        return ask(project, request, open_cluster(project, request.remote), progress)
