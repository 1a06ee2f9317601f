"""The frame around the views: the tabs, the loop that keeps them current, and carrying actions out."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult, SuspendNotSupported, SystemCommand
from textual.containers import Container
from textual.events import Event, Key
from textual.screen import Screen
from textual.widgets import Static

from syncmill.api.action import Action, Outcome, Result
from syncmill.api.jobs import Begun
from syncmill.state.project import Project
from syncmill.system import foreground, itself
from syncmill.system.problem import Problem
from syncmill.system.text import count, one_line
from syncmill.tui.bars import KeyBar, TabBar, explained_keys
from syncmill.tui.form import Form
from syncmill.tui.keys import Keys, key
from syncmill.tui.news import News
from syncmill.tui.reader import Reader, catch_up
from syncmill.tui.review import Review
from syncmill.tui.submission import Submission, detach, perform
from syncmill.tui.text import bare_table, error_text, heading, paragraphs
from syncmill.tui.typeahead import InOrder
from syncmill.tui.view import Browser, Page, View

_LIVE_SECONDS = 0.5
_SECONDS_TO_READ = {"information": 2, "warning": 4, "error": 10}
_MOVING = "Move with the arrows, page keys, home and end. Tab goes to the next pane, and enter opens a row."


class Shell(InOrder):
    """An application whose tabs each hold a stack of views."""

    CSS_PATH = "style.tcss"
    TITLE = "syncmill"
    TABS: ClassVar[Mapping[str, Callable[[], View]]]
    BINDINGS: ClassVar[Keys] = [
        key("back", "Go back, or close a dialog"),
        key("refresh", "Read everything again", show=False),
        key("command_palette", "Find an action by name", show=False, priority=True),
        key("help", "List the keys"),
        key("quit", "Quit; all work goes on"),
    ]

    def __init__(self, project: Project, refresh: float, tab: str) -> None:
        super().__init__()
        self.animation_level = "none"
        self.read = Reader(project)
        self.checkout = project.checkout.root
        self.drafts: dict[str, str] = {}
        """Prompts that were not sent, by the title of their form."""
        self.reviews: defaultdict[str, Review] = defaultdict(Review)
        """Comments and picks, by candidate."""
        self._news = News()
        self._notices_read_by = math.inf
        """From this time on, a key takes the notices off the screen."""
        self._refresh_seconds = refresh
        self._tab = tab
        self._stacks: dict[str, list[View]] = {name: [] for name in self.TABS}
        self._woken = asyncio.Event()
        self._tab_bar = TabBar(list(self.TABS))
        self._key_bar = KeyBar()
        self._problem = Static(id="problem")
        self._body = Container()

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
        """Put a view over what the tab shows now. With None, show the view that is on top."""
        self.workers.cancel_group(self, "reading")
        if view is not None:
            self._stacks[self._tab].append(view)
            await self._body.mount(view)
        for child in self._body.children:
            child.display = child is self.view
        focusable = (widget for widget in self.view.query("*") if widget.focusable)
        self._body.screen.set_focus(next(focusable, None), scroll_visible=False)
        self._key_bar.show()
        self._keep_current()

    async def action_back(self) -> None:
        left = self._stacks[self._tab].pop()
        await self.open(None)
        await left.remove()

    async def home(self, tab: str) -> View:
        """Show a tab's first view."""
        await self.action_tab(tab)
        while self._can_go_back:
            await self.action_back()
        return self.view

    @property
    def _can_go_back(self) -> bool:
        return len(self._stacks[self._tab]) > 1

    @property
    def _has_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "command_palette":
            return not self._has_dialog
        if action == "back":
            return self._can_go_back
        return True

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        try:
            return await super().run_action(*arguments, **options)
        except Problem as problem:
            self.notify_problem(problem)
            return True

    def action_help_quit(self) -> None:
        """Quit on Ctrl-C, where Textual would only name another key. In a form it must not cost what was typed."""
        if not self._has_dialog:
            self._leave(130)

    async def action_quit(self) -> None:
        self._leave(0)

    def _leave(self, exit_code: int) -> None:
        """Quit, but ask first if that would lose comments."""
        unsent = {name: len(review.texts) for name, review in self.reviews.items() if review.texts}
        if not unsent:
            self.exit(return_code=exit_code)
            return
        about = "\n".join(f"{name} has {count(number, 'comment')}, which c sends." for name, number in unsent.items())
        title = "Quit, and lose your comments?"
        self.push_screen(Form(title, lambda _: self.exit(return_code=exit_code), verb="Quit", about=about))

    def action_refresh(self) -> None:
        self.view.action_refresh()

    def wake(self) -> None:
        """Have the view read again now."""
        self._woken.set()

    @work(group="reading", exclusive=True)
    async def _keep_current(self) -> None:
        """Read the project again and again for the view on top, until another view is opened."""
        view = self.view
        while True:
            self._woken.clear()
            problems = []
            for step in (partial(self.read, catch_up), self._tell_news, view.reload):
                try:
                    await step()
                except Problem as problem:
                    problems.append(f"{problem.cause}. {problem.hint}")
            self._problem.display = bool(problems)
            if problems:
                self._problem.update(paragraphs(one_line(problems[0], 400))[0])
            self._key_bar.show()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LIVE_SECONDS if view.is_live else self._refresh_seconds):
                    await self._woken.wait()

    async def show_run(self, name: str) -> None:
        """Show a run that has just been started."""

    async def show_row(self, tab: str, name: str) -> None:
        """Go to a tab's list, and to a row in it."""
        view = await self.home(tab)
        assert isinstance(view, Browser)
        view.go_to(name)

    async def _tell_news(self) -> None:
        """Count the live jobs in the tab bar, and ring for work that has ended or needs a person."""
        await self.read(self._news.look)
        self._tab_bar.show(self.checkout.name, self._news.live_jobs)
        if self._news.untold and self._news.rings:
            self.bell()
        while self._news.untold:
            notice = self._news.untold.pop(0)
            self.notify(notice.text, severity=notice.severity)

    def notify(self, message: str, **options: Any) -> None:
        """Show a message as text, never as markup. An error stays long enough for its hint to be read."""
        text = "\n".join(row.plain for row in paragraphs(message[:1500], most=10))
        options |= {"markup": False, "timeout": 15 if options.get("severity") in ("error", "warning") else 5}
        read_by = time.monotonic() + _SECONDS_TO_READ[options.get("severity", "information")]
        is_first = self._notices_read_by == math.inf
        self._notices_read_by = read_by if is_first else max(read_by, self._notices_read_by)
        super().notify(text, **options)

    async def on_event(self, event: Event) -> None:
        """Let a key clear the notices once there has been time to read them, since they cover the work."""
        if isinstance(event, Key) and time.monotonic() > self._notices_read_by:
            self._notices_read_by = math.inf
            self.clear_notifications()
        await super().on_event(event)

    def notify_problem(self, problem: Problem) -> None:
        self.notify(error_text(problem), severity="error")

    def submit(self, submission: Submission[Any], ended: Callable[[Problem | None], None] | None = None) -> None:
        """Have an action carried out, without waiting. `ended` gets its error, or None."""
        self.run_worker(self._see_through(submission, ended))

    async def _see_through(self, submission: Submission[Any], ended: Callable[[Problem | None], None] | None) -> None:
        carry_out = detach if submission.detached else perform
        answer = await carry_out(self.checkout, submission.action)
        try:
            if isinstance(answer, Outcome):
                answer.unwrap()
        except Problem as problem:
            (ended or self.notify_problem)(problem)
        else:
            if ended:
                ended(None)
            if isinstance(answer, Begun):
                await self._report_start(submission, answer)
            else:
                self._report_result(submission, answer)
        self.wake()

    async def _report_start(self, submission: Submission[Any], job: Begun) -> None:
        await self.read(self._news.expect, job.id)
        if submission.started:
            self.call_later(submission.started, job.id)
        else:
            self.notify("It goes on in the background. You will be told when it ends.")

    def _report_result(self, submission: Submission[Result], outcome: Outcome[Result]) -> None:
        result = outcome.unwrap()
        message = submission.tell(result) if submission.tell else []
        asides = [*outcome.notices, *(said.text for said in message if said.tone == "aside")]
        text = "\n".join(said.text for said in message if said.tone != "aside")
        if asides:
            self.notify("\n".join(asides))
        if submission.then:
            self.call_later(submission.then, result)
        if text and outcome.exit_code:  # it has left the user something to do, which must not fade away
            self.call_later(self.open, Page(lambda _: paragraphs(text)))
        elif text:
            self.notify(text)

    async def result_of(self, action: Action[Result]) -> Result:
        """Have an action carried out, and return its result or raise its Problem."""
        outcome = await perform(self.checkout, action)
        return outcome.unwrap()

    def attach_to_room(self, name: str) -> None:
        self._hand_over("room", "attach", name)

    def attach_to_session(self, name: str) -> None:
        self._hand_over("session", "attach-isolated", name)

    def _hand_over(self, group: str, verb: str, name: str) -> None:
        """Give a command the terminal, and come back when it ends."""
        try:
            with self.suspend():
                error = itself.call_in_terminal([group, verb, f"--repo={self.checkout}", "--no-color", "--", name])
        except SuspendNotSupported:
            error = error_text(Problem("attaching needs a terminal", f"Type `syncmill {group} {verb} {name}` in one."))
        if error:
            self.notify(error, severity="error")
        self.refresh(layout=True)
        self.wake()

    def lend_terminal(self, arguments: Sequence[str], command: Sequence[str]) -> None:
        """Give one of our commands the terminal, with all its output. `command` goes after its `--`."""
        whole = [*arguments, f"--repo={self.checkout}", *(["--", *command] if command else [])]
        try:
            with self.suspend():
                foreground.lend_terminal(whole, pause=bool(command))
        except SuspendNotSupported:
            raise Problem("this needs a terminal", f"Type `syncmill {' '.join(arguments)}` in one.") from None
        self.refresh(layout=True)
        self.wake()

    async def action_help(self) -> None:
        if self.view.has_class("help"):
            return
        bindings = [active.binding for active in explained_keys(self.screen)]
        keys = [(self.get_key_display(binding), binding.tooltip) for binding in bindings]
        if len(self.TABS) > 1:
            keys.append((f"0-{len(self.TABS) - 1}", "Go to a tab"))
        lines = [*paragraphs(_MOVING), *heading("Keys"), *bare_table(keys)]
        await self.open(Page(lambda _: lines).add_class("help"))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """List what the palette offers."""
        for node, binding, enabled, _ in explained_keys(screen):
            if enabled and binding.action != "command_palette":
                act = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip, f"Key: {self.get_key_display(binding)}", act)
        for number, name in enumerate(self.TABS):
            yield SystemCommand(f"Go to {name.title()}", f"Key: {number}", partial(self.action_tab, name))
        yield SystemCommand("Change the theme", "Light, dark and others", self.action_change_theme)
