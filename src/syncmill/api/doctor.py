"""The action that compares the gate in a workspace with the gate in the checkout."""

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.runs.parity.compare import compare_gates
from syncmill.state.project import Project
from syncmill.views.parity import ParityView, parity_view


class CompareGates(Action[ParityView], frozen=True):
    """Run the gate in a fresh workspace and in the checkout, and say where and why they differ."""

    def perform(self, project: Project, progress: LineProgress) -> ParityView:
        return parity_view(compare_gates(project, progress))

    @staticmethod
    def exit_code(result: ParityView) -> int:
        return 0 if result.agree else 1
