"""The Rooms tab: the rooms, one room's candidates, and its events."""

from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar, get_args

from textual.app import ComposeResult
from textual.binding import Binding

from syncmill.model import run_of
from syncmill.rooms.room import ENDED, Lineage, Rooms, RoomState
from syncmill.state.project import Project
from syncmill.system.text import one_line
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form, choice
from syncmill.tui.listing import Listing
from syncmill.tui.run_forms import VERIFY, agents_field, candidate_choices
from syncmill.tui.run_text import candidate_details
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.text import Lines, line, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser, Keys, Page, key
from syncmill.views.figures import cost, size, verdict
from syncmill.views.rooms import RoomCandidate, RoomSummary, room_events, room_summary, room_view

_OPEN = [state for state in get_args(RoomState) if state not in ENDED]
_AT_REST = [state for state in _OPEN if state not in ("running", "applying")]
_ON_A_CANDIDATE = ("diff", "output", "details", "compare", "select")


def _candidate_cells(each: RoomCandidate) -> Sequence[object]:
    mark = "★" if each.selected else "✓" if each.eligible else " " if each.status == "running" else "✗"
    return mark, each.id, each.round, each.agent, verdict(each), size(each), cost(each)


class RoomList(Browser[RoomSummary]):
    HEADER = ("ROOM", "STATE", "ROUNDS", "MEMBERS", "TASK")
    BINDINGS: ClassVar[Keys] = [
        Binding("right", "move(1)", show=False, key_display="←→", priority=True, tooltip="Go to another candidate"),
        Binding("left", "move(-1)", show=False, priority=True),
        key("a", "create", "Create", "Open a room for a task"),
        key("x", "round", "Round", "Have every member attempt once"),
        key("t", "terminal", "Terminal", "Watch the latest round in tmux"),
        key("c", "compare", "Compare", "Put the candidates of this one's round side by side"),
        key("d", "diff", "Diff", "Read the candidate's diff"),
        key("o", "output", "Output", "Read the candidate's reply and its gate's output"),
        key("m", "details", "Details", "Show the candidate's checks, files, cost and digest"),
        key("e", "select", "Select", "Select the candidate"),
        key("g", "apply", "Apply", "Apply the selection to your files"),
        key("R", "recover", "Recover", "Settle a round or an apply whose process died"),
        key("k", "close", "Close", "End the room"),
    ]
    NEEDS: ClassVar = {
        **dict.fromkeys(("recover", *_ON_A_CANDIDATE), ANY_ROW),
        **dict.fromkeys(("round", "select", "close"), _AT_REST),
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
        if selection := row.selection:
            lines += paragraphs(f"Selected {selection.candidate}. {selection.rationale}", "cyan", most=8)
        events = [
            (
                datetime.fromisoformat(each.time).astimezone().strftime("%X"),
                each.round,
                each.kind,
                each.subject,
            )
            for each in room_events(project, Rooms(project).find(row.id))
        ]
        return [*lines, line(), *table(("TIME", "ROUND", "EVENT", "OF"), events)] if events else lines

    async def reload(self) -> None:
        await super().reload()
        # A digest takes a git process, so a room at rest is read once.
        if (room := self.listing.current) != self._room or self.is_live:
            found = await self.shell.read(_candidates, room.id) if room else []
            self._room, self.candidates.display = room, room is not None
            self.candidates.show(found, "No candidates yet. Press x to start a round.")
            self.candidates.caption("←→ picks a candidate" * (len(found) > 1))

    def _shown_candidates(self) -> list[RoomCandidate]:
        return self.candidates.rows if self._room and self._room.id == self.row.id else []

    @property
    def candidate(self) -> RoomCandidate:
        assert self.candidates.current
        return self.candidates.current

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        works = super().check_action(action, parameters)
        return None if works and action in _ON_A_CANDIDATE and not self._shown_candidates() else works

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("compare")

    def action_move(self, by: int) -> None:
        (self.candidates.options.action_cursor_down if by > 0 else self.candidates.options.action_cursor_up)()

    async def action_create(self) -> None:
        fields = Field("Task", "--prompt-file", "prompt"), await self.shell.read(agents_field)
        self.app.push_screen(Form("Create a room", Command("room create", then=self.go_to), *fields, verb="Create"))

    def action_round(self) -> None:
        bases = [("", "Only for branch-from"), *candidate_choices(self._shown_candidates())]
        fields = (
            Field("Prompt", "--prompt-file", "prompt", hint="Left empty, it is the room's task", may_be_empty=True),
            choice("Lineage", "--lineage", get_args(Lineage)),
            Field("Base", "--base-candidate", "choice", choices=bases),
            Field("Fresh session", "--fresh-session", "flag", hint="Start new conversations"),
        )
        name = self.row.id
        command = Command("room round --detach", (name,))
        self.app.push_screen(Form(f"A round in room {name}", command, *fields, verb="Start"))

    def action_terminal(self) -> None:
        self.shell.hand_over(Command("room attach", (self.row.id,)))

    async def action_compare(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id))

    async def action_diff(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id, alone=True))

    async def action_output(self) -> None:
        await self.shell.open(Compare(run_of(self.candidate.id), self.candidate.id, "output", alone=True))

    async def action_details(self) -> None:
        lines = candidate_details(self.candidate)
        await self.shell.open(Page(lambda _: lines))

    def action_select(self) -> None:
        room, candidate = self.row, self.candidate
        seen = ("--expected-revision", room.revision), ("--expected-digest", candidate.digest)
        command, about = (
            Command("room select", (room.id, candidate.id), seen),
            candidate_choices([candidate])[0][1],
        )
        rationale = Field("Rationale", "--rationale", hint="Why this one")
        self.app.push_screen(Form(f"Select in room {room.id}", command, rationale, verb="Select", about=about))

    def action_apply(self) -> None:
        room = self.row
        assert room.selection
        command = Command("room apply", (room.id,), (("--expected-revision", room.revision),))
        title = f"Apply {room.selection.candidate} to your files"
        self.app.push_screen(Form(title, command, VERIFY, verb="Apply", about=one_line(room.prompt, 140)))

    def action_recover(self) -> None:
        self.shell.run_command(Command("room recover", (self.row.id,)))

    def action_close(self) -> None:
        name, about = self.row.id, f"{one_line(self.row.prompt, 140)}\nIt can have no more rounds."
        self.app.push_screen(Form(f"Close room {name}?", Command("room close", (name,)), verb="Close", about=about))


def _candidates(project: Project, name: str) -> list[RoomCandidate]:
    """The latest round's first."""
    room = Rooms(project).find(name)
    rounds = room_view(project, room, room.rounds).rounds
    return [each for played in reversed(rounds) for each in played.candidates]
