"""What the user says during one call, on its way to the agent."""

import asyncio
from collections.abc import Sequence
from typing import Literal, NamedTuple

Way = Literal["mid_turn", "interrupted", "next_turn"]
"""How a message reached an agent: while its turn went on, by ending that turn early, or between two turns."""


class Letter(NamedTuple):
    """One message, with its position in the run's inbox."""

    position: int
    text: str


class Heard(NamedTuple):
    """A message that has reached the agent."""

    position: int
    way: Way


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
