"""A user at the terminal UI, who sees only the screen."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import wraps

from textual.events import Key
from textual.widgets import TextArea

from syncmill.state.project import open_project
from syncmill.tui.app import Tui
from syncmill.tui.form import Form


def waits_for(name):
    return f"while [ ! -e ~/{name} ]; do sleep 0.05; done"


def in_event_loop(test):
    return wraps(test)(lambda *arguments, **fixtures: asyncio.run(test(*arguments, **fixtures)))


@asynccontextmanager
async def opened(directory, *arguments, app=Tui, size=(80, 24), notifications=False):
    app = app(open_project(directory), 0.5, *arguments)
    async with app.run_test(size=size, notifications=notifications) as pilot:
        try:
            yield User(pilot)
        finally:
            app.workers.cancel_all()  # as a real exit does, before it takes the widgets down


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def told(self):
        return "\n".join(notification.message for notification in self.app._notifications)

    async def until(self, condition):
        deadline = time.monotonic() + 40
        while not condition():
            assert self.app._exception is None and time.monotonic() < deadline, f"{self.screen}\n{self.told}"
            await asyncio.sleep(0.03)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen)

    async def is_told(self, text):
        await self.until(lambda: text in self.told)
        self.app.clear_notifications()

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(self.app._typed.empty)

    def types_ahead(self, *keys):
        """All in one burst, as over a slow link."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def fill(self, key, **values):
        """Open a form, and set its fields by their labels."""
        if key:
            await self.press(key)
        await self.until(lambda: isinstance(self.app.screen, Form) and self.app.focused)
        for label, value in values.items():
            widget = self.app.screen.inputs[label.replace("_", " ")]
            setattr(widget, "text" if isinstance(widget, TextArea) else "value", value)

    async def submit(self, key=None, **values):
        await self.fill(key, **values)
        form = self.app.screen
        await self.press("ctrl+s" if form.inputs else "y")
        await self.until(lambda: self.app.screen is not form)

    async def is_refused(self, key, *texts, **values):
        """The form stays open."""
        await self.fill(key, **values)
        await self.press("ctrl+s")
        await self.sees("Error: ", *texts)
