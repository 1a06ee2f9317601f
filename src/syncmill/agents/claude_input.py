"""What we write to a Claude that reads a stream: the prompt, later messages, and answers to its requests."""

import asyncio
import uuid
from contextlib import suppress

import msgspec

from syncmill.agents.driver import Event
from syncmill.system import process

ARGUMENTS = ("--input-format", "stream-json", "--replay-user-messages")


class ClaudeInput:
    """Claude's stdin, with one JSON object on each line."""

    def __init__(self) -> None:
        self._outbox: asyncio.Queue[Event | None] = asyncio.Queue()
        self._untaken: dict[str, asyncio.Event] = {}
        self._is_closed = False

    def send(self, text: str, message_id: str | None = None) -> None:
        """Send a message from the user."""
        content = text.encode(errors="replace").decode()
        message = {"role": "user", "content": content}
        self._outbox.put_nowait({"type": "user", "uuid": message_id or str(uuid.uuid4()), "message": message})

    async def steer(self, text: str) -> bool:
        """Send a message, and wait until Claude prints it back, which it does once the conversation has it."""
        if self._is_closed:
            return False
        message_id = str(uuid.uuid4())
        taken = self._untaken[message_id] = asyncio.Event()
        self.send(text, message_id)
        return await taken.wait()

    def note_echo(self, message_id: str) -> None:
        if taken := self._untaken.pop(message_id, None):
            taken.set()

    def refuse_tool(self, request_id: object, why: str, *, ends_the_turn: bool) -> None:
        """Answer a request for leave to use a tool."""
        decision = {"behavior": "deny", "message": why, "interrupt": ends_the_turn}
        self._respond({"subtype": "success", "request_id": request_id, "response": decision})

    def refuse_request(self, request_id: object) -> None:
        """Answer any other request, which Claude would wait on."""
        self._respond({"subtype": "error", "request_id": request_id, "error": "Not supported"})

    def _respond(self, response: Event) -> None:
        self._outbox.put_nowait({"type": "control_response", "response": response})

    def close_if_idle(self) -> None:
        """Let Claude exit, unless it has a message to begin another turn with."""
        if not self._untaken:
            self._is_closed = True
            self._outbox.put_nowait(None)

    async def deliver(self, claude: process.Handle) -> None:
        """Write each line to Claude, until its input is closed at either end."""
        with suppress(BrokenPipeError):
            while event := await self._outbox.get():
                await claude.send(msgspec.json.encode(event) + b"\n")
            claude.close_stdin()
