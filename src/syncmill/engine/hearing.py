"""Recording and showing which of the user's messages one call has heard."""

from collections.abc import Callable, Sequence

from syncmill.agents.mailbox import Heard
from syncmill.engine.inbox import Inbox
from syncmill.model import Call
from syncmill.state.messages import Said
from syncmill.system.text import one_line

_IN_WORDS = {
    "mid_turn": "heard you in mid-turn",
    "interrupted": "was interrupted to hear you, and keeps its edits",
    "next_turn": "heard you at the start of its turn",
}


class Hearing:
    """The messages that have reached one call's agent."""

    def __init__(self, inbox: Inbox, call: Call, announce: Callable[[str], None]) -> None:
        self._inbox = inbox
        self._call = call
        self._announce = announce
        self._noted: set[int] = set()
        self.later: list[Said] = []
        """Those that came after the prompt."""

    @property
    def position(self) -> int:
        """How far the inbox has been read for the call."""
        return max([self._call.inbox_position, *(message.position for message in self.later)])

    def note_in_prompt(self, messages: Sequence[Said]) -> None:
        """Record the messages that go with the prompt."""
        for message in messages:
            self._record(message, "next_turn")

    def note(self, heard: Sequence[Heard]) -> None:
        """Record what a reply says that its agent has heard. A worker's word counts only for messages that exist."""
        ways = {each.position: each.way for each in heard if each.position not in self._noted}
        if not ways:
            return
        self._noted.update(ways)
        for message in self._inbox.messages(self._call.inbox_position):
            if message.position in ways:
                self.later.append(message)
                self._record(message, ways[message.position])

    def _record(self, message: Said, way: str) -> None:
        if message.run == self._call.run:
            self._inbox.store.add_delivery(message.run, self._call.number, message.position, way)
            self._announce(f"{_IN_WORDS[way]}: {one_line(message.masked, 120)}")
