"""The frame around the views: the tabs, the loop that keeps them current, and running commands."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult, SuspendNotSupported, SystemCommand
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from syncmill.state.project import Project
from syncmill.system import itself
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.tui.bars import KeyBar, TabBar, explained_keys
from syncmill.tui.command import Command, complaint, document_of, is_refusal, notices
from syncmill.tui.reader import Reader, catch_up
from syncmill.tui.text import heading, paragraphs, table
from syncmill.tui.typeahead import InOrder
from syncmill.tui.view import Keys, Page, View, key
from syncmill.views.jobs import is_in_background, job_error, live_job_views

_LIVE_SECONDS = 0.5
_MOVING = "Move with the arrows, page keys, home and end. Tab goes to the next pane."


class Shell(InOrder):
    CSS_PATH = "style.tcss"
    TITLE = "syncmill"
    TABS: ClassVar[Mapping[str, Callable[[], View]]]
    BINDINGS: ClassVar[Keys] = [
        key("escape", "back", "Back", "Go back, or close a dialog"),
        Binding("r", "refresh", "Refresh", show=False, tooltip="Read everything again"),
        Binding("ctrl+p", "command_palette", "Palette", show=False, priority=True, tooltip="Find an action by name"),
        key("question_mark", "help", "Help", "List the keys"),
        key("q", "quit", "Quit", "Quit; all work goes on"),
    ]

    def __init__(self, project: Project, refresh: float, tab: str) -> None:
        super().__init__()
        self.animation_level = "none"
        self.read = Reader(project)
        self.checkout = project.checkout.root
        self.drafts: dict[str, str] = {}
        """Prompts that were not sent, by the title of their form."""
        self._usual_notices = project.loaded.notices
        self._awaited: set[str] = set()
        """The detached jobs whose end is still to be told."""
        self._seconds, self._tab = refresh, tab
        self._stacks: dict[str, list[View]] = {name: [] for name in self.TABS}
        self._woken = asyncio.Event()
        self._tab_bar, self._key_bar = TabBar(list(self.TABS)), KeyBar()
        self._problem, self._body = Static(id="problem"), Container()

    def compose(self) -> ComposeResult:
        yield from (self._tab_bar, self._problem, self._body, self._key_bar)

    async def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self.wake())
        await self.action_tab(self._tab)

    def on_unmount(self) -> None:
        self.read.close()

    @property
    def view(self) -> View:
        return self._stacks[self._tab][-1]

    async def action_tab(self, name: str) -> None:
        self._tab = name
        self._tab_bar.choose(name)
        await self.open(None if self._stacks[name] else self.TABS[name]())

    async def open(self, view: View | None) -> None:
        """Over what the tab shows now."""
        self.workers.cancel_group(self, "reading")
        if view is not None:
            self._stacks[self._tab].append(view)
            await self._body.mount(view)
        for each in self._body.children:
            each.display = each is self.view
        self._body.screen.set_focus(next((each for each in self.view.query("*") if each.focusable), None), False)
        self._key_bar.show()
        self._keep_current()

    async def action_back(self) -> None:
        left = self._stacks[self._tab].pop()
        await self.open(None)
        await left.remove()

    async def home(self, tab: str) -> View:
        """Show a tab's first view."""
        await self.action_tab(tab)
        while self._stacks[tab][1:]:
            await self.action_back()
        return self.view

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "command_palette":
            return not self.screen_stack[1:]
        return bool(self._stacks[self._tab][1:]) if action == "back" else True

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*arguments, **options)
        except Problem as problem:
            self.notify(f"Error: {problem.cause}\nHint: {problem.hint}", severity="error")
            return True

    def action_help_quit(self) -> None:
        """Ctrl-C, where Textual would only name another key. In a form it must not cost what was typed."""
        if not self.screen_stack[1:]:
            self.exit(return_code=130)

    def action_refresh(self) -> None:
        self.view.action_refresh()

    def wake(self) -> None:
        self._woken.set()

    @work(group="reading", exclusive=True)
    async def _keep_current(self) -> None:
        view = self.view
        while True:
            self._woken.clear()
            problems = []
            for step in (partial(self.read, catch_up), self._watch_jobs, view.reload):
                try:
                    await step()
                except Problem as problem:
                    problems.append(f"{problem.cause}. {problem.hint}")
            self._problem.display = bool(problems)
            if problems:
                self._problem.update(paragraphs(one_line(problems[0], 400))[0])
            self._key_bar.show()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LIVE_SECONDS if view.is_live else self._seconds):
                    await self._woken.wait()

    async def started(self, job: Mapping[str, Any]) -> None:
        """Show a run that has just been detached."""

    async def _watch_jobs(self) -> None:
        live = await self.read(live_job_views)
        self._tab_bar.show(self.checkout.name, len({job.pid for job in live}))
        working = {name for name in (*self._awaited, *(job.id for job in live)) if is_in_background(name)}
        self._awaited |= working
        for name in self._awaited - working:
            if error := job_error(name):
                self.notify(error, severity="error")
            elif run := await self.read(lambda project, job: project.run_store.get(job), name):
                self.notify(f"Run {name} is {run.state}.")
            else:
                self.notify(f"Job {name} has ended.")
            self._awaited.discard(name)

    def notify(self, message: str, **options: Any) -> None:
        """Never as markup. An error stays long enough for its hint to be read."""
        text = "\n".join(each.plain for each in paragraphs(message[:1500], most=10))
        options |= {"markup": False, "timeout": 15 if "severity" in options else 5}
        super().notify(text, **options)

    def run_command(self, command: Command, ended: Callable[[str | None], None] | None = None) -> None:
        """`ended` gets the error, or None."""

        async def run() -> None:
            result = await self.call(command)
            error = complaint(result) if is_refusal(result) else None
            if ended:
                ended(error)
            elif error:
                self.notify(error, severity="error")
            if not error:
                self._report(command, result)
            self.wake()

        self.run_worker(run())

    def _report(self, command: Command, result: itself.Ended) -> None:
        if news := [each for each in notices(result) if each not in self._usual_notices]:
            self.notify("\n".join(news))
        document = document_of(result)
        if command.is_detached and "pid" in document:
            self._awaited.add(document["id"])
        if command.then:
            self.call_later(command.then, document)
        elif command.is_detached:
            self.notify("It goes on in the background. The Runs tab follows it.")
        elif result.exit_code:  # it has left the user something to do, which must not fade away
            self.call_later(self.open, Page(lambda _: paragraphs(result.stdout)))
        elif result.stdout:
            self.notify(result.stdout)

    async def call(self, command: Command) -> itself.Ended:
        return await itself.call(command.line(self.checkout), command.stdin.encode(errors="surrogatepass"))

    def hand_over(self, command: Command) -> None:
        """Give a command the terminal, and come back when it ends."""
        try:
            with self.suspend():
                ended = itself.call_in_terminal(command.line(self.checkout))
        except SuspendNotSupported:
            self.run_command(command)
            return
        if ended.exit_code:
            self.notify(complaint(ended), severity="error")
        self.refresh(layout=True)
        self.wake()

    async def action_help(self) -> None:
        if not self.view.has_class("help"):
            keys = [(self.get_key_display(each.binding), each.binding.tooltip) for each in explained_keys(self.screen)]
            keys += [(f"1-{len(self.TABS)}", "Go to a tab")] * (len(self.TABS) > 1)
            lines = [*paragraphs(_MOVING), *heading("Keys"), *table(("", ""), keys)[1:]]
            await self.open(Page(lambda _: lines).add_class("help"))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for node, binding, enabled, _ in explained_keys(screen):
            if enabled and binding.action != "command_palette":
                act = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip, f"Key: {self.get_key_display(binding)}", act)
        for number, name in enumerate(self.TABS, 1):
            yield SystemCommand(f"Go to {name.title()}", f"Key: {number}", partial(self.action_tab, name))
        yield SystemCommand("Change the theme", "Light, dark and others", self.action_change_theme)
