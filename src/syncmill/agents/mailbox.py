"""What the user says during one call, on its way to the agent."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple


class Letter(NamedTuple):
    """One message, with its position in the run's inbox."""

    position: int
    text: str


class Mailbox:
    """The messages that one call has still to pass on, oldest first."""

    def __init__(self) -> None:
        self._latest = 0
        self._has_mail = asyncio.Event()
        self.waiting: list[Letter] = []

    def put(self, letter: Letter) -> None:
        """Add a message. One that was put here before is passed over, so a sender may repeat itself."""
        if letter.position > self._latest:
            self._latest = letter.position
            self.waiting.append(letter)
            self._has_mail.set()

    async def arrived(self) -> list[Letter]:
        """Wait until there are messages, and return them. They stay here until they are removed."""
        await self._has_mail.wait()
        return list(self.waiting)

    def remove(self, letters: Sequence[Letter]) -> None:
        """Take out the messages that have been passed on."""
        self.waiting = [letter for letter in self.waiting if letter not in letters]
        if not self.waiting:
            self._has_mail.clear()
