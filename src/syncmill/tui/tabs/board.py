"""The Board tab, which is also the dashboard."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, cast, get_args

from syncmill.board import decisions
from syncmill.board.item import ItemState
from syncmill.board.items import Items
from syncmill.state.project import Project
from syncmill.system.text import one_line
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form, choice
from syncmill.tui.run_forms import lineup_fields
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.tabs.reports import Reports
from syncmill.tui.tabs.teams import Teams
from syncmill.tui.text import Lines, age, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser, Keys, Page, key
from syncmill.views import board as views
from syncmill.views.board import DecisionView, ItemView

_STATES = get_args(ItemState)
_BY_HAND = [state for state in _STATES if state != "running"]
_NEEDS = Field("Depends on", "--depends-on", "words", hint="The ids of items that come first")
_NO_ITEMS = "The board is empty. It is a queue of tasks that agents work through. Press a to add one."


class _ItemList(Browser[ItemView]):
    HEADER: ClassVar[Sequence[str]] = ("ITEM", "STATE", "CODE", "GOAL", "OWNER", "FLAGS", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("a", "add", "Add", "Add an item"),
        key("e", "edit", "Edit", "Change the item's state, or add evidence or a note"),
        key("u", "unblock", "Unblock", "Queue a blocked item again"),
        key("h", "clear_human", "Clear human", "Let agents take an item that waits for a person"),
        key("f", "filter", "Filter", "Show one state or one goal"),
        key("s", "stats", "Stats", "Count items, repeated work and stalls"),
    ]
    NEEDS: ClassVar = {
        "edit": _BY_HAND,
        "unblock": ("blocked",),
        "clear_human": _BY_HAND,
        "run_item": ("planned",),
        "diffs": ANY_ROW,
    }
    empty = _NO_ITEMS
    _state = _goal = ""

    def fetch(self, project: Project, limit: int) -> list[ItemView]:
        return views.item_views(project, views.items_now(project, cast(ItemState, self._state), self._goal, limit))

    def key_of(self, row: ItemView) -> str:
        return row.id

    def state_of(self, row: ItemView) -> str:
        return row.state

    def cells(self, row: ItemView) -> Sequence[object]:
        *first, _run, flags, task = views.item_row(row)
        return *first, row.worker or "-", flags, task

    def describe(self, project: Project, row: ItemView) -> Lines:
        item = views.item_with_history(project, Items(project).find(row.id))
        fields = [paragraphs(each, rest=f"`syncmill board show {row.id}`") for each in views.item_lines(item)]
        for first, *_ in fields:
            first.highlight_regex(r"^\w[\w ]*:", "dim")
        return [each for field in fields for each in field]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        works = super().check_action(action, parameters)
        if works and action == "clear_human" and not self.row.human_required:
            return None
        if works and action == "diffs" and not self.row.run:
            return None
        return works

    def action_add(self) -> None:
        fields = (
            Field("Task", kind="prompt"),
            Field("Goal", "--goal", value=self._goal, hint="Groups items, and picks their team"),
            _NEEDS,
            Field("Human", "--human-required", "flag", hint="No agent takes it"),
        )
        self.app.push_screen(Form("Add an item", Command("board add", then=self.go_to), *fields, verb="Add"))

    def action_edit(self) -> None:
        row = self.row
        human = (
            ("--clear-human-required", "Let agents take it")
            if row.human_required
            else ("--human-required", "Keep agents off it")
        )
        fields = (
            choice("State", "--state", _BY_HAND, f"Leave it {row.state}"),
            Field("Evidence", "--evidence", hint="What shows that it is done"),
            Field("Note", "--note", hint="Given to its next run"),
            _NEEDS,
            Field("Sign off", "--sign-off", "flag", hint="Vouch for it yourself"),
            Field("Human", human[0], "flag", hint=human[1]),
        )
        command, about = Command("board update", (row.id,)), one_line(row.task, 140)
        self.app.push_screen(Form(f"Edit item {row.id}", command, *fields, verb="Save", about=about))

    def action_unblock(self) -> None:
        self.shell.run_command(Command("board update --state=planned", (self.row.id,)))

    def action_clear_human(self) -> None:
        self.shell.run_command(Command("board update --clear-human-required", (self.row.id,)))

    def action_filter(self) -> None:
        fields = choice("State", None, _STATES, "Any", self._state), Field("Goal", value=self._goal, hint="Any")
        self.app.push_screen(Form("Filter the board", self._filter, *fields, verb="Filter"))

    def _filter(self, state: str, goal: str) -> None:
        self._state, self._goal = state, goal.strip()
        wanted = ", ".join(filter(None, (state, self._goal)))
        self.empty = "No item matches. Press f to change the filter." if wanted else _NO_ITEMS
        self.listing.caption(wanted and f"only {wanted}")
        self.shell.wake()

    async def action_stats(self) -> None:
        await self.shell.open(Page(_stats))


class Board(_ItemList):
    BINDINGS: ClassVar[Keys] = [
        key("x", "run_item", "Run", "Run this item"),
        key("g", "run_queue", "Run queue", "Run items until none is ready"),
        key("w", "diffs", "Work", "Open the item's run (also enter)"),
        key("d", "decisions", "Decisions", "List and add the rules that runs are given"),
        key("i", "import", "Import", "Import Tracegraph's review candidates"),
    ]

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("diffs")

    async def action_diffs(self) -> None:
        if self.row.run:
            await self.shell.open(Compare(self.row.run))

    async def action_run_item(self) -> None:
        row = self.row
        command = Command("board run --detach", options=(("--id", row.id),), then=self._started)
        fields = await self.shell.read(lineup_fields)
        self.app.push_screen(Form(f"Run item {row.id}", command, *fields, verb="Run", about=one_line(row.task, 140)))

    async def action_run_queue(self) -> None:
        fields = (
            Field("Goal", "--goal", value=self._goal, hint="Any"),
            *await self.shell.read(lineup_fields),
            Field("At once", "--parallel", hint="1"),
        )
        command = Command("board run --loop --detach", then=self._started)
        self.app.push_screen(Form("Run items until none is ready", command, *fields, verb="Run"))

    def _started(self, job: Mapping[str, Any]) -> None:
        self.notify(f"Job {job['id']} has started. The Runs tab follows it." if "pid" in job else "No item is ready.")

    async def action_decisions(self) -> None:
        await self.shell.open(Decisions())

    def action_import(self) -> None:
        fields = (
            Field("File", kind="path", hint="Tracegraph's JSON report"),
            Field("Goal", "--goal", hint="tracegraph-review"),
        )
        command = Command("board import-review-candidates")
        self.app.push_screen(Form("Import review candidates", command, *fields, verb="Import"))


class BoardAlone(_ItemList):
    HEADER = (*_ItemList.HEADER[:-1], "AGE", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("t", "teams", "Teams", "Show the teams"),
        key("p", "reports", "Reports", "Show the runs' reports"),
    ]

    def cells(self, row: ItemView) -> Sequence[object]:
        *first, task = super().cells(row)
        return *first, age(row.changed), task

    async def action_teams(self) -> None:
        await self.shell.open(Teams())

    async def action_reports(self) -> None:
        await self.shell.open(Reports())


class Decisions(Browser[DecisionView]):
    HEADER = ("DECISION", "GOAL", "AGE", "TEXT")
    BINDINGS: ClassVar[Keys] = [key("a", "add", "Add", "Record a decision")]
    empty = "No decision stands. A decision is a rule that every matching item's run is given. Press a to add one."

    def fetch(self, project: Project, limit: int) -> list[DecisionView]:
        return [*map(views.decision_view, decisions.standing(project))]

    def key_of(self, row: DecisionView) -> str:
        return row.id

    def cells(self, row: DecisionView) -> Sequence[object]:
        return row.id, row.goal or decisions.EVERY_GOAL, age(row.created), row.text

    def describe(self, project: Project, row: DecisionView) -> Lines:
        return paragraphs(row.text, rest="`syncmill board decisions`")

    def action_add(self) -> None:
        earlier = [("", "None"), *((row.id, row.text) for row in self.listing.rows)]
        fields = (
            Field("Rule"),
            Field("Goal", "--scope", hint="Every item"),
            Field("Replaces", "--supersedes", "choice", choices=earlier),
        )
        self.app.push_screen(Form("Record a decision", Command("board decide", then=self.go_to), *fields, verb="Save"))


def _stats(project: Project) -> Lines:
    return table(("THE BOARD", ""), (each.split(": ") for each in views.stats_lines(views.board_stats(project))))
