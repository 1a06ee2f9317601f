"""The Rooms tab: the rooms, one room's candidates, and its events."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar, get_args

from textual.app import ComposeResult

from syncmill.api.rooms import ApplyRoom, CloseRoom, CreateRoom, PlayRound, RecoverRooms, SelectInRoom
from syncmill.model import run_of
from syncmill.rooms.room import ENDED, Lineage, Rooms, RoomState, RoundSetup
from syncmill.state.project import Project
from syncmill.tui import fields
from syncmill.tui.fields import Answers
from syncmill.tui.form import Form, confirmation
from syncmill.tui.keys import CANDIDATE_KEYS, Keys, key
from syncmill.tui.listing import Listing
from syncmill.tui.run_forms import ALLOW_RISKY, VERIFY, agents_field, candidate_choices, candidate_label, excerpt
from syncmill.tui.run_text import candidate_details
from syncmill.tui.submission import Submission
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.text import Lines, line, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser, Page
from syncmill.views import messages
from syncmill.views.figures import cost, size, verdict
from syncmill.views.rooms import RoomCandidate, RoomSummary, room_events, room_summary, room_view

_OPEN = [state for state in get_args(RoomState) if state not in ENDED]
_AT_REST = [state for state in _OPEN if state not in ("running", "applying")]
_LINEAGES: tuple[Lineage, ...] = get_args(Lineage)
_ON_A_CANDIDATE = ("zoom", "output", "details", "diffs", "select")


def _mark(candidate: RoomCandidate) -> str:
    if candidate.selected:
        return "★"
    if candidate.eligible:
        return "✓"
    return " " if candidate.status == "running" else "✗"


def _candidate_cells(candidate: RoomCandidate) -> Sequence[object]:
    figures = (verdict(candidate), size(candidate), cost(candidate))
    return _mark(candidate), candidate.id, candidate.round, candidate.agent, *figures


class RoomList(Browser[RoomSummary]):
    """The rooms, above the candidates and the events of the one under the cursor."""

    HEADER = ("ROOM", "STATE", "ROUNDS", "MEMBERS", "TASK")
    BINDINGS: ClassVar[Keys] = [
        *CANDIDATE_KEYS,
        key("add", "Open a room for a task"),
        key("start", "Have every member attempt once"),
        key("terminal", "Watch the latest round in tmux"),
        key("diffs", "Put the candidates of this one's round side by side"),
        key("zoom", "Give the candidate's diff the whole screen"),
        key("output", "Read the candidate's reply and its gate's output"),
        key("details", "Show the candidate's checks, files, cost and digest"),
        key("select", "Select the candidate"),
        key("apply", "Apply the selection to your files"),
        key("recover", "Settle a round or an apply whose process died"),
        key("close", "End the room"),
    ]
    NEEDS: ClassVar = {
        **dict.fromkeys(("recover", *_ON_A_CANDIDATE), ANY_ROW),
        **dict.fromkeys(("start", "select", "close"), _AT_REST),
        "terminal": [state for state in _OPEN if state != "draft"],
        "apply": ("selected",),
    }
    empty = "No rooms yet. In a room, agents try one task over several rounds and you choose. Press a to create one."

    def __init__(self) -> None:
        super().__init__()
        self.candidates = Listing(
            ("", "CANDIDATE", "ROUND", "AGENT", "VERDICT", "SIZE", "COST"),
            _candidate_cells,
            lambda candidate: candidate.id,
        )
        self.candidates.display = False
        self._room: RoomSummary | None = None
        """The row that the candidates were read for."""

    def compose(self) -> ComposeResult:
        yield from (self.listing, self.candidates, self.pager)

    def fetch(self, project: Project, limit: int) -> list[RoomSummary]:
        return [room_summary(project, room) for room in Rooms(project).matching()[:limit]]

    def key_of(self, row: RoomSummary) -> str:
        return row.id

    def state_of(self, row: RoomSummary) -> str:
        return row.state

    def cells(self, row: RoomSummary) -> Sequence[object]:
        return row.id, row.state, len(row.rounds), ",".join(row.members), row.prompt

    def describe(self, project: Project, row: RoomSummary) -> Lines:
        lines = paragraphs(row.prompt, most=8, rest=f"`syncmill room show {row.id}`")
        if row.selection:
            lines += paragraphs(f"Selected {row.selection.candidate}. {row.selection.rationale}", "cyan", most=8)
        events = []
        for event in room_events(project, Rooms(project).find(row.id)):
            local_time = datetime.fromisoformat(event.time).astimezone().strftime("%X")
            events.append((local_time, event.round, event.kind, event.subject))
        if events:
            lines += [line(), *table(("TIME", "ROUND", "EVENT", "OF"), events)]
        return lines

    async def reload(self) -> None:
        await super().reload()
        room = self.listing.current
        # A digest takes a git process, so a room at rest is read once.
        if room == self._room and not self.is_live:
            return
        found = await self.shell.read(_candidates, room.id) if room else []
        self._room = room
        self.candidates.display = room is not None
        self.candidates.show(found, "No candidates yet. Press x to start a round.")
        self.candidates.caption("←→ picks a candidate" if len(found) > 1 else "")

    def _shown_candidates(self) -> list[RoomCandidate]:
        """Return the candidates on the screen, unless they are still those of another room."""
        return self.candidates.rows if self._room and self._room.id == self.row.id else []

    @property
    def candidate(self) -> RoomCandidate:
        assert self.candidates.current
        return self.candidates.current

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        works = super().check_action(action, parameters)
        if works and action in _ON_A_CANDIDATE and not self._shown_candidates():
            return None
        return works

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("diffs")

    def action_next_candidate(self) -> None:
        self.candidates.options.action_cursor_down()

    def action_previous_candidate(self) -> None:
        self.candidates.options.action_cursor_up()

    async def action_add(self) -> None:
        task = fields.required_prompt("Task")
        agents = await self.shell.read(agents_field)

        def create(answers: Answers) -> Submission[Any]:
            return Submission(CreateRoom(answers[task], answers[agents]), then=lambda room: self.go_to(room.id))

        self.app.push_screen(Form("Create a room", create, task, agents, verb="Create"))

    def action_start(self) -> None:
        name = self.row.id
        prompt = fields.optional_prompt("Prompt", "Left empty, it is the room's task")
        lineage = fields.choice_of("Lineage", _LINEAGES)
        base = fields.choice("Base", [("", "Only for branch-from"), *candidate_choices(self._shown_candidates())])
        fresh_session = fields.flag("Fresh session", "Start new conversations")

        def start(answers: Answers) -> Submission[Any]:
            chosen_lineage = answers[lineage]
            assert chosen_lineage  # the field has no blank choice
            setup = RoundSetup(chosen_lineage, answers[base], answers[fresh_session])
            return Submission(PlayRound(name, answers[prompt], setup), detached=True)

        self.app.push_screen(Form(f"A round in room {name}", start, prompt, lineage, base, fresh_session, verb="Start"))

    def action_terminal(self) -> None:
        self.shell.attach_to_room(self.row.id)

    async def action_diffs(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id))

    async def action_zoom(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id, alone=True))

    async def action_output(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id, "output", alone=True))

    async def action_details(self) -> None:
        lines = candidate_details(self.candidate)
        await self.shell.open(Page(lambda _: lines))

    def action_select(self) -> None:
        room = self.row
        candidate = self.candidate
        rationale = fields.optional_line("Rationale", "Why this one")

        def select(answers: Answers) -> Submission[Any]:
            action = SelectInRoom(room.id, candidate.id, answers[rationale] or "", room.revision, candidate.digest)
            return Submission(action, tell=messages.room_status)

        about = candidate_label(candidate)
        self.app.push_screen(Form(f"Select in room {room.id}", select, rationale, verb="Select", about=about))

    def action_apply(self) -> None:
        room = self.row
        assert room.selection

        def apply(answers: Answers) -> Submission[Any]:
            action = ApplyRoom(room.id, answers[VERIFY], revision=room.revision, allow_risky=answers[ALLOW_RISKY])
            return Submission(action, detached=action.verify, tell=messages.applied)

        title = f"Apply {room.selection.candidate} to your files"
        self.app.push_screen(Form(title, apply, VERIFY, ALLOW_RISKY, verb="Apply", about=excerpt(room.prompt)))

    def action_recover(self) -> None:
        self.shell.submit(Submission(RecoverRooms(self.row.id), tell=messages.rooms_recovered))

    def action_close(self) -> None:
        room = self.row
        close = Submission(CloseRoom(room.id), tell=messages.room_status)
        about = f"{excerpt(room.prompt)}\nIt can have no more rounds."
        self.app.push_screen(confirmation(f"Close room {room.id}?", close, verb="Close", about=about))


def _candidates(project: Project, name: str) -> list[RoomCandidate]:
    """List a room's candidates, with the latest round's first."""
    room = Rooms(project).find(name)
    candidates: list[RoomCandidate] = []
    for played in reversed(room_view(project, room, room.rounds).rounds):
        candidates += played.candidates
    return candidates
