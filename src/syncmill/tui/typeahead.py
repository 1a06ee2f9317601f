"""Keys that arrive together take effect one after the other.

Textual gives each key at once to whatever has the focus, so the text after a key that opens a form would be lost.
"""

import asyncio
from contextlib import suppress

from textual.app import App
from textual.events import Event, Key, Paste
from textual.message_pump import MessagePump


class InOrder(App[None]):
    """An application that lets a key through only when the one before it has been handled."""

    def __init__(self) -> None:
        super().__init__()
        self._typed: asyncio.Queue[Event] = asyncio.Queue()
        self._let_through: Event | None = None

    def on_ready(self) -> None:
        self.run_worker(self._feed())

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded and event is not self._let_through:
            self._typed.put_nowait(event)
        else:
            await super().on_event(event)

    async def _feed(self) -> None:
        while True:
            self._let_through = await self._typed.get()
            self.post_message(self._let_through)
            await self._caught_up(self)
            # The key rises from the focus to its binding, and then so do the messages that its action sends.
            for _ in range(2):
                for node in (self.focused or self.screen).ancestors_with_self:
                    await self._caught_up(node)

    async def _caught_up(self, node: MessagePump) -> None:
        """Wait until a node has handled the messages that it has now."""
        done = asyncio.Event()
        if node.call_later(done.set):
            with suppress(TimeoutError):  # a widget that is removed meanwhile never answers
                await asyncio.wait_for(done.wait(), None if node is self else 1)
