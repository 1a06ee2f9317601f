"""Running the gate in a workspace that starts from nothing, as it is or with one thing changed."""

from collections.abc import Callable

from syncmill.gate.gate import Gate, GateRequest
from syncmill.jobs import Job
from syncmill.runs.parity.outcomes import Outcomes
from syncmill.state.project import Project
from syncmill.workspaces.provider import WorkspaceProvider
from syncmill.workspaces.workspace import Workspace

JOB_NAME = "doctor"


class WorkspaceGate:
    """Runs the gate in one leased workspace, and never reuses a pass."""

    def __init__(
        self, provider: WorkspaceProvider, workspace: Workspace, commit: str, head: str | None, job: Job
    ) -> None:
        self.provider = provider
        self.workspace = workspace
        self.commit = commit
        """The snapshot of the checkout."""
        self.has_tried_a_guess = False
        self._head = head
        self._job = job

    async def check(
        self, label: str, show: Callable[[str], None], *, project: Project | None = None, commit: str | None = None
    ) -> Outcomes:
        """Run every command. To try a guess, give the project with other settings, or a commit with other files."""
        commands = self.provider.project.settings.gate.commands
        provider = self.provider
        if project:
            self.has_tried_a_guess = True
            provider = WorkspaceProvider(project, provider.store, JOB_NAME, self._head, commands, self._job)
            # Its set-up logs are numbered from 1 again, and must not replace those that the user is shown.
            provider.logs = provider.logs / label
            provider.logs.mkdir()
        show("preparing the workspace")
        request = GateRequest(commit or self.commit, label, show, self.workspace, afresh=True)
        return Outcomes(await Gate(provider, commands).check(request), commands)
