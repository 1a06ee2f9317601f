"""The actions on a room."""

from syncmill.api.action import Action
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.results import AcceptedVerdict, apply_candidate, exit_code_after
from syncmill.api.runs import RunAction
from syncmill.model import Run, RunRequest
from syncmill.rooms.decision import selected_candidate
from syncmill.rooms.room import Rooms, RoundSetup
from syncmill.state.project import Project
from syncmill.views.changes import ApplyView


class PlayRound(RunAction, frozen=True):
    """Have every member of a room attempt once, or finish a round that was interrupted."""

    room: str
    prompt: str | None = None
    setup: RoundSetup = RoundSetup()
    limits: RunRequest = RunRequest()

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.rooms.rounds import play_round

        cluster = open_cluster(project, self.limits.remote)
        return play_round(project, self.room, self.prompt, self.setup, self.limits, progress, cluster)


class ApplyRoom(Action[ApplyView], frozen=True):
    """Merge a room's selection into the checkout."""

    room: str
    verify: bool = False
    accept: tuple[AcceptedVerdict, ...] = ()
    revision: int | None = None
    """Refuse if the room is at another revision."""

    def perform(self, project: Project, progress: LineProgress) -> ApplyView:
        with Rooms(project).holding(self.room, progress) as room:
            candidate = selected_candidate(project, room, self.revision)
            return apply_candidate(project, candidate, progress, self.verify, self.accept)

    @staticmethod
    def exit_code(result: ApplyView) -> int:
        return exit_code_after(result)
