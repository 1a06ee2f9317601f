"""The Status tab: the lineup, the memory and sync. The last two are slow, so they are probed only when asked."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from msgspec import convert

from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.tui.command import Command, complaint, document_of
from syncmill.tui.form import Field, Form
from syncmill.tui.run_forms import lineup
from syncmill.tui.text import Lines, heading, joined, line, paragraphs, table, word
from syncmill.tui.view import Browser, Keys, Page, key
from syncmill.views.agents import agent_state
from syncmill.views.memory import FoundNote, MemoryStatus, note_counts
from syncmill.views.sync import SyncStatus


def _memory(printed: object) -> Lines:
    status = convert(printed, MemoryStatus)
    if not status.location:
        return [line("Switched off.")]
    notes = note_counts(status)
    return [joined(word("ok"), line(f"{status.backend}; notes: {notes}")), *paragraphs(status.location, "dim")]


def _sync(printed: object) -> Lines:
    status = convert(printed, SyncStatus)
    state = "Nothing to do." if status.ok else "`syncmill sync` brings it up to date."
    size = f"The canon has {status.bytes:,} of {status.budget:,} bytes. {state}"
    lines = [joined(word("ok" if status.ok else "stale"), line(size))]
    files = [("stale" if file.stale else "ok", file.target, file.path) for file in status.files]
    files += [("stale", each.target, f"{each.path} (agent-sync: {each.what})") for each in status.takeover]
    files += [("stale", "notes", count(status.stale_notes, "project note"))] * bool(status.stale_notes)
    lines += table(("", "", ""), files)[1:]
    for texts, style in ((status.problems, "red"), (status.notices, "yellow")):
        lines += [each for text in texts for each in paragraphs(text, style)]
    return lines


_PROBES: dict[str, tuple[str, Callable[[object], Lines]]] = {
    "Memory": ("status", _memory),
    "Sync": ("sync status", _sync),
}


class Status(Page):
    BINDINGS: ClassVar[Keys] = [
        key("r", "refresh", "Probe", "Probe the memory and sync again"),
        key("slash", "search", "Search memory", "Search this project's notes and your global ones"),
    ]

    def __init__(self) -> None:
        super().__init__(self._describe)
        self._probed: dict[str, Lines] = {}

    def on_mount(self) -> None:
        self.action_refresh()

    def action_refresh(self) -> None:
        self._probed = {title: [line("Probing…", "dim")] for title in _PROBES}
        self.run_worker(self._probe(), exclusive=True)
        self.shell.wake()

    async def _probe(self) -> None:
        for title, (words, describe) in _PROBES.items():
            ended = await self.shell.call(Command(f"{words} --json"))
            found = document_of(ended)
            self._probed[title] = (
                describe(found) if found and "error" not in found else paragraphs(complaint(ended), "red")
            )
            self.shell.wake()

    def _describe(self, project: Project) -> Lines:
        rows = (
            (agent.id, agent_state(agent), agent.driver, agent.model or "-", agent.rest or agent.path or "-")
            for agent in lineup(project)
        )
        lines = table(("AGENT", "STATE", "DRIVER", "MODEL", "PROGRAM"), rows)
        return lines + [each for title, found in self._probed.items() for each in (*heading(title), *found)]

    def action_search(self) -> None:
        command = Command("memory search --limit=50", then=self._show_notes)
        self.app.push_screen(Form("Search the memory", command, Field("Words"), verb="Search"))

    async def _show_notes(self, printed: object) -> None:
        await self.shell.open(Notes(convert(printed, list[FoundNote])))


class Notes(Browser[FoundNote]):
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
