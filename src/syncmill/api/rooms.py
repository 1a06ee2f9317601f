"""The actions on a room."""

from typing import ClassVar

from syncmill.api.action import Action, Misuse
from syncmill.api.cluster import open_cluster
from syncmill.api.progress import LineProgress
from syncmill.api.results import AcceptedVerdict, apply_candidate, exit_code_after
from syncmill.api.runs import RunAction
from syncmill.jobs import Busy
from syncmill.model import Run, RunRequest
from syncmill.rooms.decision import Expected, close, select, selected_candidate
from syncmill.rooms.room import Rooms, RoundSetup
from syncmill.runs.own_edits import require_no_overlooked_edits
from syncmill.state.project import Project
from syncmill.views.changes import ApplyView
from syncmill.views.rooms import RoomSummary, room_summary


class CreateRoom(Action[RoomSummary], frozen=True):
    """Open a room for a task. No agent is called."""

    prompt: str
    agents: tuple[str, ...] = ()
    remote: bool = False

    def perform(self, project: Project, progress: LineProgress) -> RoomSummary:
        from syncmill.rooms.rounds import create_room

        room = create_room(project, self.prompt, self.agents, progress, open_cluster(project, self.remote))
        return room_summary(project, room)


class PlayRound(RunAction, frozen=True):
    """Have every member of a room attempt once, or finish a round that was interrupted."""

    room: str
    prompt: str | None = None
    setup: RoundSetup = RoundSetup()
    limits: RunRequest = RunRequest()

    def __post_init__(self) -> None:
        setup = self.setup
        if (setup.lineage == "branch-from") != (setup.base_candidate is not None):
            raise Misuse("--lineage branch-from and --base-candidate go together.")
        if setup.fork and (setup.fresh_session or setup.lineage == "fresh"):
            raise Misuse("--fork needs the conversations that --fresh-session and --lineage fresh drop.")

    def play(self, project: Project, progress: LineProgress) -> Run:
        from syncmill.rooms.rounds import play_round

        cluster = open_cluster(project, self.limits.remote)
        return play_round(project, self.room, self.prompt, self.setup, self.limits, progress, cluster)


class SelectInRoom(Action[RoomSummary], frozen=True):
    """Choose a candidate of any round."""

    room: str
    candidate: str
    rationale: str = ""
    revision: int | None = None
    """Refuse if the room is at another revision."""
    digest: str | None = None
    """Refuse if the candidate's patch has another digest."""

    def perform(self, project: Project, progress: LineProgress) -> RoomSummary:
        expected = Expected(self.revision, self.digest)
        room = select(project, self.room, self.candidate, self.rationale.strip(), expected, progress)
        return room_summary(project, room)


class ApplyRoom(Action[ApplyView], frozen=True):
    """Merge a room's selection into the checkout."""

    room: str
    verify: bool = False
    accept: tuple[AcceptedVerdict, ...] = ()
    revision: int | None = None
    """Refuse if the room is at another revision."""
    allow_risky: bool = False
    """Take its risky files too, without asking."""

    def perform(self, project: Project, progress: LineProgress) -> ApplyView:
        with Rooms(project).holding(self.room, progress) as room:
            candidate = selected_candidate(project, room, self.revision)
            require_no_overlooked_edits(project, project.run_store.find(candidate.run), "apply")
            return apply_candidate(project, candidate, progress, self.verify, self.accept, allow_risky=self.allow_risky)

    @staticmethod
    def exit_code(result: ApplyView) -> int:
        return exit_code_after(result)


class CloseRoom(Action[RoomSummary], frozen=True):
    """End a room. Its candidates stay until it is pruned."""

    room: str

    def perform(self, project: Project, progress: LineProgress) -> RoomSummary:
        return room_summary(project, close(project, self.room, progress))


class RecoverRooms(Action[list[RoomSummary]], frozen=True):
    """Settle a round or an apply whose process died: in one room, or in each that may have one."""

    needs_settings: ClassVar[bool] = False
    room: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> list[RoomSummary]:
        rooms = Rooms(project)
        if self.room is None:
            unsettled = ("running", "applying", "recovery_required")
            chosen = [room for room in rooms.matching() if rooms.state(room) in unsettled]
        else:
            chosen = [rooms.find(self.room)]
        summaries = []
        for room in chosen:
            try:
                # Taking hold of a room is what settles it.
                with rooms.holding(room.id, progress) as settled:
                    summaries.append(room_summary(project, settled))
            except Busy:
                summaries.append(room_summary(project, room))
        return summaries
