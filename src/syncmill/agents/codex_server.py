"""One turn with `codex app-server`, which speaks JSON-RPC on its stdin and stdout."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from syncmill import __version__
from syncmill.agents import jsonrpc
from syncmill.agents.codex_items import questions_in, read_item
from syncmill.agents.driver import Event
from syncmill.agents.loose_json import at, count_at, list_at, text_at
from syncmill.agents.model_driver import ModelDriver
from syncmill.model import ModelRequest, Usage
from syncmill.system import process

# They repeat what each item holds at its end, and would count against the limit on output.
_UNWANTED = (
    *("item/agentMessage/delta", "item/plan/delta", "item/reasoning/summaryTextDelta", "item/reasoning/textDelta"),
    *("item/commandExecution/outputDelta", "item/fileChange/outputDelta", "item/fileChange/patchUpdated"),
    "turn/diff/updated",
)
_GREETING = {
    "clientInfo": {"name": "syncmill", "version": __version__},
    # `runtimeWorkspaceRoots`, the server's form of `--add-dir`, is experimental.
    "capabilities": {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
}
_REOPENING = ("thread/resume", "thread/fork")
_NO_SUCH_THREAD = ("no rollout found", "invalid session id", "invalid thread id", "thread not found")


class ServerTurn:
    """Opens a conversation, starts a turn in it, and reads the server's messages into its driver's reply."""

    def __init__(self, driver: ModelDriver, prompt: str, sandbox: str, folders: Sequence[Path]) -> None:
        """`sandbox` is the mode of Codex's own, and `folders` are writable in it beside the workspace."""
        self._driver = driver
        self._request = driver.request
        self._reply = driver.reply
        self._prompt = prompt
        self._sandbox = sandbox
        self._folders = folders
        self._connection = jsonrpc.Connection()
        self._turn: str | None = None
        self._has_begun = asyncio.Event()
        self._has_ended = asyncio.Event()
        self._has_asked = asyncio.Event()
        self._messages: list[tuple[str, asyncio.Event]] = []
        """The messages that were sent in mid-turn and have not yet joined the conversation."""
        self._totals: dict[str, Usage] = {}
        """What each thread has used. A sub-agent has a thread of its own."""
        self._models: dict[str, str] = {}
        """The models of the sub-agents that were given one, by thread."""

    async def talk(self, server: process.Handle) -> None:
        """Hold the dialogue until the turn is over, or until the server has closed either of its pipes."""
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._hold_dialogue()),
                group.create_task(self._connection.deliver(server)),
                group.create_task(server.stdout_closed()),
                group.create_task(self._has_ended.wait()),
            ]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
        server.close_stdin()  # it then saves the conversation and exits
        if not self._reply.finished:
            server.stop_in(self._driver.exit_grace_seconds)

    async def _hold_dialogue(self) -> None:
        with suppress(jsonrpc.RequestFailed):  # `_on_response` has recorded it
            await self._connection.request("initialize", _GREETING)
            self._connection.notify("initialized")
            await self._open_thread()
            await self._start_turn()
            await self._has_asked.wait()
            await self.interrupt()

    async def _open_thread(self) -> None:
        directory = str(self._request.directory)
        parameters: Event = {
            "approvalPolicy": "never",
            "sandbox": self._sandbox,
            "model": self._request.settings.model,
            "runtimeWorkspaceRoots": list(dict.fromkeys([directory, *map(str, self._folders)])),
        }
        if self._driver.resumed:
            method = "thread/fork" if self._request.fork else "thread/resume"
            parameters |= {"threadId": self._driver.resumed, "cwd": directory, "excludeTurns": True}
        else:
            # With a `cwd` here, Codex would mark the project as trusted and start its MCP servers.
            # With none, it works in the process's own folder, which is the same.
            method = "thread/start"
        await self._connection.request(method, parameters)

    async def _start_turn(self) -> None:
        images = [{"type": "localImage", "path": str(file.path)} for file in self._request.attachments if file.is_image]
        parameters = {
            "threadId": self._reply.session,
            "input": [*images, _text(self._prompt)],
            "effort": self._request.settings.effort,
        }
        await self._connection.request("turn/start", parameters)

    async def steer(self, text: str) -> bool:
        """Add a message to the turn, and wait until the conversation holds it. False if the turn ended first."""
        await _first_of(self._has_begun, self._has_ended)
        if self._has_ended.is_set() or self._reply.question:
            return False
        part = _text(text)
        has_joined = asyncio.Event()
        self._messages.append((part["text"], has_joined))
        parameters = {"threadId": self._reply.session, "expectedTurnId": self._turn, "input": [part]}
        try:
            await self._connection.request("turn/steer", parameters)
        except jsonrpc.RequestFailed:
            return False
        # The server holds it until the next request to the model, and drops it if the turn fails before that.
        await _first_of(has_joined, self._has_ended)
        return has_joined.is_set()

    async def interrupt(self) -> None:
        """End the turn, and wait until it has ended."""
        if not self._has_begun.is_set() or self._has_ended.is_set():
            return
        with suppress(jsonrpc.RequestFailed):
            await self._connection.request("turn/interrupt", {"threadId": self._reply.session, "turnId": self._turn})
            await self._has_ended.wait()

    def on_event(self, event: Event) -> None:
        parameters = at(event, "params")
        thread = text_at(parameters, "threadId")
        is_ours = thread == self._reply.session
        match event:
            case {"method": "item/tool/requestUserInput", "id": _} if is_ours:
                self._on_question(questions_in(parameters))  # interrupting the turn withdraws the request
            case {"method": str(method), "id": request_id}:
                self._connection.refuse(request_id, method)
            case {"method": "thread/tokenUsage/updated"}:
                self._on_usage(thread, at(parameters, "tokenUsage"))
            case {"method": str(method)} if is_ours:
                self._on_notification(method, parameters)
            case {"id": int(request_id)}:
                self._on_response(request_id, event)

    def _on_response(self, request_id: int, response: Event) -> None:
        """Record a response at once. The dialogue would see it only after the lines that follow it."""
        method = self._connection.resolve(request_id, response)
        if method in (None, "turn/steer", "turn/interrupt"):
            return
        result = at(response, "result")
        if response.get("error"):
            self._on_refusal(str(method), text_at(response, "error", "message"))
        elif method == "thread/start" or method in _REOPENING:
            self._reply.session = text_at(result, "thread", "id") or None
            self._reply.model = text_at(result, "model") or None

    def _on_refusal(self, method: str, message: str) -> None:
        self._end()
        if method in _REOPENING and any(words in message for words in _NO_SUCH_THREAD):
            self._driver.failed_as("session", f"{method}: {message}")
        else:
            self._driver.failed(f"{method}: {message}")

    def _on_notification(self, method: str, parameters: object) -> None:
        match method:
            case "turn/started":
                self._turn = text_at(parameters, "turn", "id")
                self._has_begun.set()
            case "item/started" | "item/completed":
                self._on_item(at(parameters, "item"), has_ended=method == "item/completed")
            case "model/rerouted":
                self._reply.model = text_at(parameters, "toModel") or self._reply.model
            case "error" if at(parameters, "willRetry"):
                error = at(parameters, "error")
                self._driver.retrying(text_at(error, "additionalDetails") or text_at(error, "message"), None)
            case "turn/completed":
                self._on_turn_completed(at(parameters, "turn"))

    def _on_item(self, item: object, *, has_ended: bool) -> None:
        read_item(self._driver, item, has_ended=has_ended)
        if model := text_at(item, "model"):
            threads = [text_at(item, "agentThreadId"), *map(text_at, list_at(item, "receiverThreadIds"))]
            self._models |= dict.fromkeys(threads, model)
        if not has_ended:
            return
        if at(item, "type") == "userMessage":
            self._on_users_message([text_at(part, "text") for part in list_at(item, "content")])
        elif question := questions_in(item):
            self._on_question(question)

    def _on_users_message(self, texts: Sequence[str]) -> None:
        for text, has_joined in self._messages:
            if text in texts:
                has_joined.set()
        self._messages = [(text, has_joined) for text, has_joined in self._messages if not has_joined.is_set()]

    def _on_question(self, question: str) -> None:
        self._reply.question = "\n".join(filter(None, (self._reply.question, question))) or self._reply.text
        self._driver.answered("asking a question")
        self._has_asked.set()

    def _on_usage(self, thread: str, report: object) -> None:
        """Count the request that a report is about. The server also repeats a report, and replays one on a resume."""
        totals = _usage(at(report, "total"))
        is_new = self._has_begun.is_set() and totals != self._totals.get(thread, self._driver.earlier)
        self._totals[thread] = totals
        if thread == self._reply.session and totals.input:
            self._reply.totals = totals
        usage = _usage(at(report, "last"))
        if is_new and usage != Usage():
            self._driver.used(usage)
            written = count_at(report, "last", "cacheWriteInputTokens")
            model = self._models.get(thread, self._reply.model)
            self._reply.requests.append(ModelRequest(model, usage.input, usage.cached, written, usage.output))

    def _on_turn_completed(self, turn: object) -> None:
        self._end()
        status = text_at(turn, "status")
        if status == "failed":
            message = text_at(turn, "error", "message")
            details = text_at(turn, "error", "additionalDetails")
            self._driver.failed(f"{message} ({details})" if details else message)
        elif status != "completed" and not self._reply.question:
            self._driver.failed_as("error", f"its turn was {status or 'ended for no stated reason'}")

    def _end(self) -> None:
        self._reply.finished = True
        self._has_ended.set()

    def conclude(self) -> None:
        """Report a server that left as if all were well, with its turn unfinished."""
        if self._reply.exit_code == 0 and not self._reply.finished and not self._reply.failure:
            self._driver.failed_as("error", "exited before its turn ended")


async def _first_of(*events: asyncio.Event) -> None:
    """Wait until one of the events is set."""
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _text(text: str) -> dict[str, str]:
    """A part of a message. JSON cannot hold the bytes of a prompt that was not UTF-8."""
    return {"type": "text", "text": text.encode(errors="replace").decode()}


def _usage(usage: object) -> Usage:
    return Usage(count_at(usage, "inputTokens"), count_at(usage, "cachedInputTokens"), count_at(usage, "outputTokens"))
