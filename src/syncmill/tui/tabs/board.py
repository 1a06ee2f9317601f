"""The Board tab, which is also the dashboard."""

from collections.abc import Sequence
from typing import Any, ClassVar, get_args

from syncmill.api.board import (
    IMPORTED_GOAL,
    PARALLEL_MAX,
    AddItem,
    BoardResult,
    Decide,
    ImportReviewCandidates,
    RemoveItem,
    RunBoard,
    UpdateItem,
)
from syncmill.board import decisions
from syncmill.board.edits import Edit
from syncmill.board.item import ItemState
from syncmill.state.project import Project
from syncmill.tui import fields
from syncmill.tui.fields import Answers
from syncmill.tui.form import Form
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import excerpt, lineup_fields
from syncmill.tui.submission import Submission
from syncmill.tui.tabs.compare import Compare
from syncmill.tui.tabs.reports import Reports
from syncmill.tui.tabs.teams import Teams
from syncmill.tui.text import Lines, age, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser, Page
from syncmill.views import board as views
from syncmill.views import messages
from syncmill.views.board import DecisionView, ItemView

_STATES: tuple[ItemState, ...] = get_args(ItemState)
_BY_HAND: list[ItemState] = [state for state in _STATES if state != "running"]
_DEPENDS_ON = fields.words("Depends on", "The ids of items that come first")
_NO_ITEMS = "The board is empty. It is a queue of tasks that agents work through. Press a to add one."


class _ItemList(Browser[ItemView]):
    """The board's items, and the keys that start no agent."""

    HEADER: ClassVar[Sequence[str]] = ("ITEM", "STATE", "CODE", "GOAL", "OWNER", "FLAGS", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("add", "Add an item"),
        key("edit", "Change the item's task or state, or add evidence or a note"),
        key("discard", "Remove the item from the board"),
        key("unblock", "Queue a blocked item again"),
        key("clear_human", "Let agents take an item that waits for a person"),
        key("filter", "Show one state or one goal"),
        key("stats", "Count items, repeated work and stalls"),
    ]
    NEEDS: ClassVar = {
        "edit": _BY_HAND,
        "discard": _BY_HAND,
        "unblock": ("blocked",),
        "clear_human": _BY_HAND,
        "start": ("planned",),
        "show_run": ANY_ROW,
    }
    empty = _NO_ITEMS
    _state: ItemState | None = None
    _goal = ""

    def fetch(self, project: Project, limit: int) -> list[ItemView]:
        return views.item_views(project, views.items_now(project, self._state, self._goal, limit))

    def key_of(self, row: ItemView) -> str:
        return row.id

    def state_of(self, row: ItemView) -> str:
        return row.state

    def cells(self, row: ItemView) -> Sequence[object]:
        *first, _run, flags, task = views.item_row(row)
        return *first, row.worker or "-", flags, task

    def describe(self, project: Project, row: ItemView) -> Lines:
        item = views.named_item(project, row.id)
        lines = []
        for fact in views.item_lines(item):
            shown = paragraphs(fact, rest=f"`syncmill board show {row.id}`")
            shown[0].highlight_regex(r"^\w[\w ]*:", "dim")
            lines += shown
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        works = super().check_action(action, parameters)
        if works and action == "clear_human" and not self.row.human_required:
            return None
        if works and action == "show_run" and not self.row.run:
            return None
        return works

    def action_add(self) -> None:
        task = fields.required_prompt("Task")
        goal = fields.optional_line("Goal", "Groups items, and picks their team", self._goal)
        human = fields.flag("Human", "No agent takes it")

        def add(answers: Answers) -> Submission[Any]:
            action = AddItem(answers[task], answers[goal], answers[_DEPENDS_ON], answers[human])
            return Submission(action, then=lambda item: self.go_to(item.id))

        self.app.push_screen(Form("Add an item", add, task, goal, _DEPENDS_ON, human, verb="Add"))

    def action_edit(self) -> None:
        item = self.row
        task = fields.required_prompt("Task", initial=item.task)
        state = fields.choice_of("State", _BY_HAND, f"Leave it {item.state}")
        evidence = fields.optional_line("Evidence", "What shows that it is done")
        note = fields.optional_line("Note", "Given to its next run")
        sign_off = fields.flag("Sign off", "Vouch for it yourself")
        switch_human = fields.flag("Human", "Let agents take it" if item.human_required else "Keep agents off it")

        def save(answers: Answers) -> Submission[Any]:
            reference = answers[evidence]
            edit = Edit(
                task=None if answers[task] == item.task else answers[task],
                state=answers[state],
                evidence=(reference,) if reference else (),
                sign_off=answers[sign_off],
                note=answers[note],
                human_required=not item.human_required if answers[switch_human] else None,
                needs=answers[_DEPENDS_ON],
            )
            return _update(item, edit)

        shown = (task, state, evidence, note, _DEPENDS_ON, sign_off, switch_human)
        self.app.push_screen(Form(f"Edit item {item.id}", save, *shown, verb="Save"))

    def action_discard(self) -> None:
        item = self.row
        force = fields.flag("Force", "Even if other items need it")

        def remove(answers: Answers) -> Submission[Any]:
            removed = [messages.Said(f"Removed item {item.id}.")]
            return Submission(RemoveItem(item.id, answers[force]), tell=lambda _: removed)

        about = f"{excerpt(item.task)}\nIts runs and their results stay."
        self.app.push_screen(Form(f"Remove item {item.id}?", remove, force, verb="Remove", about=about))

    def action_unblock(self) -> None:
        self.shell.submit(_update(self.row, Edit(state="planned")))

    def action_clear_human(self) -> None:
        self.shell.submit(_update(self.row, Edit(human_required=False)))

    def action_filter(self) -> None:
        state = fields.choice_of("State", _STATES, "Any", self._state or "")
        goal = fields.optional_line("Goal", "Any", self._goal)

        def set_filter(answers: Answers) -> None:
            self._filter(answers[state], answers[goal] or "")

        self.app.push_screen(Form("Filter the board", set_filter, state, goal, verb="Filter"))

    def _filter(self, state: ItemState | None, goal: str) -> None:
        self._state = state
        self._goal = goal.strip()
        wanted = ", ".join(filter(None, (state, self._goal)))
        self.empty = "No item matches. Press f to change the filter." if wanted else _NO_ITEMS
        self.listing.caption(f"only {wanted}" if wanted else "")
        self.shell.wake()

    async def action_stats(self) -> None:
        await self.shell.open(Page(_stats))


class Board(_ItemList):
    """The Board tab, which can also run items."""

    BINDINGS: ClassVar[Keys] = [
        key("start", "Run this item"),
        key("start_all", "Run items until none is ready"),
        key("show_run", "Open the item's run (also enter)"),
        key("decisions", "List and add the rules that runs are given"),
        key("import", "Import Tracegraph's review candidates"),
    ]

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("show_run")

    async def action_show_run(self) -> None:
        if self.row.run:
            await self.shell.open(Compare(self.row.run))

    async def action_start(self) -> None:
        item = self.row
        who = await self.shell.read(lineup_fields)

        def run(answers: Answers) -> Submission[Any]:
            return self._in_background(RunBoard(who.request(answers), item=item.id))

        self.app.push_screen(Form(f"Run item {item.id}", run, *who.shown, verb="Run", about=excerpt(item.task)))

    async def action_start_all(self) -> None:
        goal = fields.optional_line("Goal", "Any", self._goal)
        who = await self.shell.read(lineup_fields)
        at_once = fields.whole_number("At once", "1", PARALLEL_MAX)

        def run(answers: Answers) -> Submission[Any]:
            action = RunBoard(who.request(answers), goal=answers[goal], loop=True, parallel=answers[at_once])
            return self._in_background(action)

        self.app.push_screen(Form("Run items until none is ready", run, goal, *who.shown, at_once, verb="Run"))

    def _in_background(self, action: RunBoard) -> Submission[BoardResult]:
        return Submission(
            action,
            detached=True,
            started=lambda job: self.notify(f"Job {job} has started. The Work tab follows it."),
            then=lambda _: self.notify("No item is ready."),
        )

    async def action_decisions(self) -> None:
        await self.shell.open(Decisions())

    def action_import(self) -> None:
        file = fields.path("File", "Tracegraph's JSON report")
        goal = fields.optional_line("Goal", IMPORTED_GOAL)

        def import_report(answers: Answers) -> Submission[Any]:
            action = ImportReviewCandidates(file=answers[file], goal=answers[goal] or IMPORTED_GOAL)
            return Submission(action, tell=messages.items_imported)

        self.app.push_screen(Form("Import review candidates", import_report, file, goal, verb="Import"))


class BoardAlone(_ItemList):
    """The dashboard's board, with the time since each item changed."""

    HEADER = (*_ItemList.HEADER[:-1], "AGE", "TASK")
    BINDINGS: ClassVar[Keys] = [
        key("teams", "Show the teams"),
        key("reports", "Show the runs' reports"),
    ]

    def cells(self, row: ItemView) -> Sequence[object]:
        *first, task = super().cells(row)
        return *first, age(row.changed), task

    async def action_teams(self) -> None:
        await self.shell.open(Teams())

    async def action_reports(self) -> None:
        await self.shell.open(Reports())


class Decisions(Browser[DecisionView]):
    """The standing decisions."""

    HEADER = ("DECISION", "GOAL", "AGE", "TEXT")
    BINDINGS: ClassVar[Keys] = [key("add", "Record a decision")]
    empty = "No decision stands. A decision is a rule that every matching item's run is given. Press a to add one."

    def fetch(self, project: Project, limit: int) -> list[DecisionView]:
        return [views.decision_view(decision) for decision in decisions.standing(project)]

    def key_of(self, row: DecisionView) -> str:
        return row.id

    def cells(self, row: DecisionView) -> Sequence[object]:
        return row.id, row.goal or decisions.EVERY_GOAL, age(row.created), row.text

    def describe(self, project: Project, row: DecisionView) -> Lines:
        return paragraphs(row.text, rest="`syncmill board decisions`")

    def action_add(self) -> None:
        earlier = [(decision.id, decision.text) for decision in self.listing.rows]
        rule = fields.required_line("Rule")
        goal = fields.optional_line("Goal", "Every item")
        replaces = fields.choice("Replaces", [("", "None"), *earlier])

        def decide(answers: Answers) -> Submission[Any]:
            action = Decide(answers[rule], answers[goal], answers[replaces])
            return Submission(action, then=lambda decision: self.go_to(decision.id))

        self.app.push_screen(Form("Record a decision", decide, rule, goal, replaces, verb="Save"))


def _update(item: ItemView, edit: Edit) -> Submission[ItemView]:
    return Submission(UpdateItem(item.id, edit), tell=messages.item_saved)


def _stats(project: Project) -> Lines:
    facts = views.stats_lines(views.board_stats(project))
    return table(("THE BOARD", ""), [fact.split(": ") for fact in facts])
