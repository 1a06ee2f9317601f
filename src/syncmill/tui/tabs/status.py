"""The Status tab: the lineup, the memory and sync. The last two are slow, so they are probed only when asked."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from syncmill.api.action import Action, Result
from syncmill.api.memory import CheckMemory, SearchMemory
from syncmill.api.sync import CheckSync
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.tui import fields
from syncmill.tui.fields import Answers
from syncmill.tui.form import Form
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import lineup
from syncmill.tui.submission import Submission
from syncmill.tui.text import Lines, bare_table, error_text, heading, joined, line, paragraphs, table, word
from syncmill.tui.view import Browser, Page
from syncmill.views.agents import agent_state
from syncmill.views.memory import FoundNote, MemoryStatus, note_counts
from syncmill.views.sync import SyncStatus, check_text

_NOTES_SHOWN = 50


def _memory(status: MemoryStatus) -> Lines:
    if not status.location:
        return [line("Switched off.")]
    notes = note_counts(status)
    return [joined(word("ok"), line(f"{status.backend}; notes: {notes}")), *paragraphs(status.location, "dim")]


def _sync(status: SyncStatus) -> Lines:
    is_well = status.ok and not any(check.is_fault for check in status.checks)
    state = "Nothing to do." if is_well else "`syncmill sync` brings the text up to date."
    size = f"The canon has {status.bytes:,} of {status.budget:,} bytes. {state}"
    lines = [joined(word("ok" if is_well else "stale"), line(size))]
    files = [("stale" if file.stale else "ok", file.target, file.path) for file in status.files]
    files += [("stale", file.target, f"{file.path} (agent-sync: {file.what})") for file in status.takeover]
    if status.stale_notes:
        files.append(("stale", "notes", count(status.stale_notes, "project note")))
    files += [(check.state, check.part, check_text(check)) for check in status.checks]
    lines += bare_table(files)
    for problem in status.problems:
        lines += paragraphs(problem, "red")
    for notice in status.notices:
        lines += paragraphs(notice, "yellow")
    return lines


class Status(Page):
    """The agents, and what the last probes of the memory and of sync found."""

    BINDINGS: ClassVar[Keys] = [
        key("refresh", "Probe the memory and sync again"),
        key("search", "Search this project's notes and your global ones"),
    ]

    def __init__(self) -> None:
        super().__init__(self._describe)
        self._probed: dict[str, Lines] = {}

    def on_mount(self) -> None:
        self.action_refresh()

    def action_refresh(self) -> None:
        self._probed = {title: [line("Probing…", "dim")] for title in ("Memory", "Sync")}
        self.run_worker(self._probe_all(), exclusive=True)
        self.shell.wake()

    async def _probe_all(self) -> None:
        await self._probe("Memory", CheckMemory(), _memory)
        await self._probe("Sync", CheckSync(), _sync)

    async def _probe(self, title: str, action: Action[Result], describe: Callable[[Result], Lines]) -> None:
        try:
            self._probed[title] = describe(await self.shell.result_of(action))
        except Problem as problem:
            self._probed[title] = paragraphs(error_text(problem), "red")
        self.shell.wake()

    def _describe(self, project: Project) -> Lines:
        agents = lineup(project)
        rows = [
            (agent.id, agent_state(agent), agent.driver, agent.model or "-", agent.rest or agent.path or "-")
            for agent in agents
            if agent.installed
        ]
        lines = table(("AGENT", "STATE", "DRIVER", "MODEL", "PROGRAM"), rows)
        if missing := [agent.id for agent in agents if not agent.installed]:
            lines += paragraphs(f"Not installed: {', '.join(missing)}", "dim")
        for title, found in self._probed.items():
            lines += [*heading(title), *found]
        return lines

    def action_search(self) -> None:
        query = fields.required_line("Words")

        def search(answers: Answers) -> Submission[Any]:
            return Submission(SearchMemory(answers[query], _NOTES_SHOWN), then=self._show_notes)

        self.app.push_screen(Form("Search the memory", search, query, verb="Search"))

    async def _show_notes(self, notes: list[FoundNote]) -> None:
        await self.shell.open(Notes(notes))


class Notes(Browser[FoundNote]):
    """The notes that a search found."""

    HEADER = ("NOTE", "SCOPE", "OUTCOME", "TEXT")
    empty = "No note matches. Runs leave notes, and `syncmill memory add` adds your own."

    def __init__(self, notes: list[FoundNote]) -> None:
        super().__init__()
        self._notes = notes

    def fetch(self, project: Project, limit: int) -> list[FoundNote]:
        return self._notes

    def key_of(self, row: FoundNote) -> str:
        return row.id

    def cells(self, row: FoundNote) -> Sequence[object]:
        return row.id, row.scope, row.outcome or "-", row.text

    def describe(self, project: Project, row: FoundNote) -> Lines:
        facts = (row.namespace, row.agent, f"run {row.run}" if row.run else None, *row.tags)
        return [line(" · ".join(filter(None, facts)), "dim"), *paragraphs(row.text)]
