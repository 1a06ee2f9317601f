"""The driver for an ACP server: it holds the dialogue, and reads the server's messages into a reply."""

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import suppress

from syncmill.agents import jsonrpc
from syncmill.agents.acp.dialogue import Dialogue, UnusableServer
from syncmill.agents.acp.permissions import Permissions
from syncmill.agents.acp.usage import UsageMeter
from syncmill.agents.catalogue import built_in_drivers
from syncmill.agents.driver import REPLY_MAX_BYTES, Attachment, CallRequest, Event, Invocation, decode_event
from syncmill.agents.failures import diagnose, parting_notice
from syncmill.agents.loose_json import at, text_at
from syncmill.agents.model_driver import ModelDriver
from syncmill.agents.prompts import ANY_MENTION, render
from syncmill.agents.question_tool import questions_in
from syncmill.model import FailureKind, ModelRequest
from syncmill.system import process

_RESUMING = ("session/resume", "session/load")
_LOGIN_REQUIRED = -32000
_STATUS_BY_CODE = {_LOGIN_REQUIRED: 401, -32003: 402, -32004: 503}
_STRAY_MAX_CHARACTERS = 1000
_CANCEL_SECONDS = 10
_ANSWER_SECONDS = 3
_STOPS: dict[str, tuple[FailureKind, str]] = {
    "max_turn_requests": ("turns", "reached the turn limit"),
    "max_tokens": ("output", "reached the model's token limit"),
    "refusal": ("refused", "the model declined to go on"),
    "cancelled": ("error", "the server cancelled the turn"),
}


class AcpServer(ModelDriver):
    """Any program that speaks the Agent Client Protocol on its stdin and stdout."""

    has_screen = False
    speaks_acp = True
    steering = "interrupted"

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._prompt = render(request.prompt, ANY_MENTION).encode(errors="replace").decode()
        self._connection = jsonrpc.Connection()
        self._dialogue = Dialogue(self._connection, request)
        self._permissions = Permissions(read_only=request.read_only, without_shell=self.sandbox.is_lacking)
        self.reply.refused = self._permissions.refused
        self.reply.denials = self._permissions.denials
        self._meter = UsageMeter(self.earlier if self.resumed else None)
        self._message_id: str | None = None
        """The id of the message being spoken, which is empty if it has none."""
        self._stray = ""
        """The latest line that was not part of the protocol, on either stream."""
        self._questions: dict[str, str] = {}
        """What each call of the tool for questions asks, by the call's id."""
        self._is_prompting = asyncio.Event()
        self._has_spoken = asyncio.Event()
        self._next_prompt: str | None = None
        """The user's message, while the turn that it will follow is being cancelled."""
        self._has_prompted_again = asyncio.Event()

    async def prepare(self, program: Sequence[str]) -> None:
        # Any server may be a wrapper round one of these CLIs.
        for driver in built_in_drivers():
            driver.forget_trust(self.request)
        if self.request.fork:
            self.failed_as("session", "an ACP conversation cannot be forked")

    def launch(self) -> Invocation:
        return Invocation(self.settings.args, talk=self._talk, later_input=self._prompt)

    def wanted_model(self) -> str | None:
        """The model to ask the session for, or None to leave it the server's own."""
        return self.settings.model

    async def _talk(self, server: process.Handle) -> None:
        """Hold the dialogue until it is over, or until the server has closed either of its pipes."""
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._hold_dialogue(server)),
                group.create_task(self._connection.deliver(server)),
                group.create_task(server.stdout_closed()),
            ]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
        if self.reply.finished:
            # While it shuts down, a server may still save its session and report its cost.
            server.close_stdin()
        elif not self.reply.failure:
            # It is probably exiting, and its exit code says more than a closed pipe.
            server.stop_in(self.exit_grace_seconds)

    async def _hold_dialogue(self, server: process.Handle) -> None:
        try:
            offer = await self._dialogue.open_session()
            self.reply.session = self._dialogue.session
            await self._dialogue.configure(offer, self.wanted_model())
            self.reply.model = self._dialogue.model
            self._is_prompting.set()
            await self._dialogue.prompt(self._prompt, self._images())
            while self._next_prompt and not self.reply.finished:
                text, self._next_prompt = self._next_prompt, None
                self._message_id = None
                self.reply.question = ""
                self._has_prompted_again.set()
                await self._dialogue.prompt(text)
        except jsonrpc.RequestFailed:
            pass  # `on_error` has recorded it
        except UnusableServer as unusable:
            message = self._with_stray(str(unusable)) if unusable.kind == "launch" else str(unusable)
            self.failed_as(unusable.kind, message)
            server.stop_in(0)

    def _images(self) -> list[Attachment]:
        """The images to send with the prompt, if the server takes any."""
        images = [file for file in self.request.attachments if file.is_image]
        if images and not self._dialogue.takes_images:
            names = ", ".join(image.path.name for image in images)
            self.reply.notices.append(f"takes no images, so it was only told where to find {names}")
            return []
        return images

    async def steer(self, text: str) -> bool:
        """Cancel the turn, and prompt the same session again. The protocol has no message in mid-turn."""
        await self._is_prompting.wait()
        with suppress(TimeoutError):  # a turn that is cancelled at its very start may leave no trace of its prompt
            await asyncio.wait_for(self._has_spoken.wait(), _ANSWER_SECONDS)
        if self.reply.finished or self.reply.failure:
            return False
        self._next_prompt = text if self._has_spoken.is_set() else f"{self._prompt}\n\n{text}"
        self._has_prompted_again.clear()
        self._dialogue.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_prompted_again.wait(), _CANCEL_SECONDS)
        self._next_prompt = None
        return self._has_prompted_again.is_set()

    def answered(self, activity: str) -> None:
        super().answered(activity)
        self._has_spoken.set()

    def on_stdout(self, line: bytes) -> None:
        event = decode_event(line)
        if jsonrpc.is_message(event):
            self.on_event(event)
        else:
            self.on_stderr(line[:_STRAY_MAX_CHARACTERS].decode(errors="replace"))

    def on_event(self, event: Event) -> None:
        parameters = at(event, "params")
        match event:
            case {"method": "session/request_permission", "id": request_id}:
                self._connection.respond(request_id, {"outcome": self._decide(parameters)})
            case {"method": str(method), "id": request_id}:
                self._connection.refuse(request_id, method)
            case {"method": "session/update"} if self._dialogue.is_news(text_at(parameters, "sessionId")):
                self.on_update(at(parameters, "update"))
            case {"id": int(request_id)}:
                self._on_response(request_id, event)

    def _decide(self, request: object) -> dict[str, object]:
        """Return the outcome of a permission request. Servers also use one to ask the user a question."""
        if self._next_prompt or self.reply.question:  # the protocol wants this answer once a turn is cancelled
            return {"outcome": "cancelled"}
        call = at(request, "toolCall")
        question = questions_in(at(call, "rawInput")) or self._questions.get(text_at(call, "toolCallId"))
        if not question:
            return self._permissions.decide(request)
        self.reply.question = question
        self._dialogue.cancel()
        return {"outcome": "cancelled"}

    def _on_response(self, request_id: int, response: Event) -> None:
        """Record a response that ends the call. The dialogue would see it only after the lines that follow it."""
        method = self._connection.resolve(request_id, response)
        if method is None or self.reply.failure:
            return
        if method == "session/prompt" and (self._next_prompt or self.reply.question):
            # We cancelled this turn, which some servers report as an error.
            self.reply.finished = not self._next_prompt
            self._meter.read_turn(response.get("result"))
            self._show_usage()
        elif response.get("error"):
            self.on_error(method, response["error"])
        elif method == "session/prompt":
            self.on_result(response.get("result"))

    def on_update(self, update: object) -> None:
        """Read an update on the turn that our prompt began."""
        if at(update, "toolCallId"):
            self._permissions.observe(update)
        match text_at(update, "sessionUpdate"):
            case "agent_message_chunk" if not self.reply.finished:
                self._on_chunk(update)
            case "agent_thought_chunk":
                self.answered("thinking")
            case "tool_call":
                self._message_id = None
                self._on_tool(update)
            case "tool_call_update":
                self._on_tool(update)
            case "usage_update":
                self._meter.read_session(update)
                self._show_usage()

    def _on_chunk(self, update: object) -> None:
        message_id = text_at(update, "messageId")
        text = text_at(update, "content", "text")
        if message_id == self._message_id:
            self.said((self.reply.text + text)[-REPLY_MAX_BYTES:])
        elif text.strip():
            self._message_id = message_id
            self.said(text[-REPLY_MAX_BYTES:])

    def _on_tool(self, update: object) -> None:
        call = text_at(update, "toolCallId")
        status = text_at(update, "status")
        if question := questions_in(at(update, "rawInput")):
            self._questions[call] = question
        # Not by its title, which holds a command or a path.
        self.tool_began(call, text_at(update, "name") or text_at(update, "kind"))
        if status in ("completed", "failed"):
            self.tool_ended(call, failed=status == "failed")
        self.answered(text_at(update, "title").replace(f"{self.request.directory}/", ""))

    def _show_usage(self) -> None:
        usage = self.reply.usage = self._meter.call
        if usage and usage.input:
            written = min(self._meter.cache_written, max(usage.input - usage.cached, 0))
            tokens = (usage.input, usage.cached, written, usage.output)
            self.reply.requests = [ModelRequest(self.reply.model, *tokens, is_sum=True)]
        self.reply.totals = self._meter.totals

    def on_result(self, result: object) -> None:
        """Read the result of the prompt."""
        self.reply.finished = True
        self._meter.read_turn(result)
        self._show_usage()
        reason = text_at(result, "stopReason")
        if reason in _STOPS:
            self.failed_as(*_STOPS[reason])
        elif reason != "end_turn":
            self.failed_as("error", f"stopped for an unknown reason: {reason!r}")
        elif not self._answered:  # as Kimi does after any provider error but a rejected key
            self.failed_as("error", "ended its turn without answering; the server gave no reason")

    def on_error(self, method: str, error: object) -> None:
        """Read the error that a request was answered with."""
        self.reply.finished = True
        stated_code = at(error, "code")
        code = stated_code if isinstance(stated_code, int) else 0
        message = _error_message(error)
        now = time.time()
        failure = diagnose(message, now, code if 400 <= code < 600 else None)  # Gemini's code is HTTP's
        if failure.kind == "error" and code in _STATUS_BY_CODE:
            failure = diagnose(message, now, _STATUS_BY_CODE[code])

        if method in _RESUMING and code != _LOGIN_REQUIRED:
            self.failed_as("session", message)
        elif failure.kind == "error" and method != "session/prompt":
            self.failed_as("error", f"{method}: {message}")
        else:
            self.reply.failure = failure

    def on_stderr(self, line: str) -> None:
        self._stray = line.strip()[:_STRAY_MAX_CHARACTERS] or self._stray

    def _with_stray(self, message: str) -> str:
        return f"{message}; it last printed: {self._stray}" if self._stray else message

    def conclude(self, exit_code: int | None) -> None:
        """Report a server that left without answering. Only now has all of its stderr been read."""
        if self.reply.finished or self.reply.failure:
            return
        method = self._dialogue.method
        kind: FailureKind = "session" if method in _RESUMING else "error"
        ending = "closed its output" if self.reply.exit_code is None else f"exited with {self.reply.exit_code}"
        self.failed_as(kind, self._with_stray(f"{ending} before answering {method}"))
        self.reply.failure = parting_notice(self._stray, time.time()) or self.reply.failure


def _error_message(error: object) -> str:
    """An error's message, followed by whatever its `data` adds."""
    data = at(error, "data")
    detail = text_at(data) or text_at(data, "details") or text_at(data, "message")
    if data and not detail:
        detail = json.dumps(data, ensure_ascii=False)
    return ": ".join(filter(None, (text_at(error, "message"), detail)))
