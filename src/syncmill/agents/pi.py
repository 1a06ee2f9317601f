"""Pi."""

import asyncio
import base64
import glob
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation
from syncmill.agents.loose_json import at, count_at, list_at, number_at, text_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.agents.prompts import render
from syncmill.model import ModelRequest, Usage
from syncmill.system import process
from syncmill.system.sandbox.homes.home import Home, Relocation, RenewalLock

_READING_TOOLS = "read,grep,find,ls"
_CHANGING_TOOLS = ("write", "edit", "bash")
_DIALOGUES = ("select", "confirm", "input", "editor")


class Pi(ModelDriver):
    """The driver for `pi --mode rpc`, which takes commands and prints events, one JSON object to a line."""

    program = "pi"
    makers_marks = ("pi-coding-agent",)
    key_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
    setting_variables = ("PI_CODING_AGENT_DIR", "PI_OFFLINE", "PI_SKIP_VERSION_CHECK", "PI_TELEMETRY")
    can_fork = True
    efforts = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    login_check = ("--offline", "--list-models")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._prompt = render(request.prompt).encode(errors="replace").decode()
        self._commands: asyncio.Queue[Event | None] = asyncio.Queue()
        """What is still to be sent. None closes its input, on which it exits."""
        self._has_begun = asyncio.Event()
        self._has_taken_a_message = asyncio.Event()
        self._message = ""
        """The user's message, while it waits for the next request to the model."""
        self._error = ""
        """The error of the latest request. Pi says only afterwards whether it will try again."""

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        home = Home(
            _home(request.environment),
            ["sessions/"],
            logins=["auth.json"],
            temporary=["*.lock"],
            lock=RenewalLock("auth.json.lock", "folder"),
            relocation=Relocation("PI_CODING_AGENT_DIR"),
        )
        return [home]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_home(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        home = _home(environment)
        chosen = [text_at(providers.read_settings(home / "settings.json"), "defaultProvider"), model or ""]
        names = [name.partition("/")[0] for name in chosen if name]
        own = providers.ProviderAccess([*cls.key_variables, "PI_*", "ANTHROPIC_*_TOKEN"], [])
        accesses = [own, providers.of_providers(environment, names)]
        # A key may be given as `$NAME`, or as `!command`.
        documents = [providers.read_settings(home / name) for name in ("models.json", "auth.json")]
        for key in ("apiKey", "key", "headers"):
            accesses += [
                providers.named_by_command(environment, text.removeprefix("!"))
                for text in providers.texts_in(documents, key)
            ]
        return providers.joined(accesses)

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        return exit_code == 0 and re.search(r"^provider\s+model\b", output, re.MULTILINE) is not None

    async def prepare(self, program: Sequence[str]) -> None:
        if self.resumed and not self._session_file():
            self.failed_as("session", "the conversation's file is gone")

    def launch(self) -> Invocation:
        arguments = ["--mode", "rpc", "--no-approve", "--no-mcp"]
        arguments += option("--model", self.settings.model)
        arguments += option("--thinking", self.settings.effort)
        if self.resumed:
            arguments += option("--fork" if self.request.fork else "--session", self._session_file())
        if self.request.read_only:
            arguments += ["--tools", _READING_TOOLS]
        elif self.sandbox.is_lacking:
            arguments += ["--tools", f"{_READING_TOOLS},write,edit"]
        # The user's own choice of a folder would be read-only in the sandbox.
        environment = {"PI_CODING_AGENT_SESSION_DIR": str(self._sessions())}
        return Invocation([*arguments, *self.settings.args], "", environment, talk=self._talk, later_input=self._prompt)

    def _sessions(self) -> Path:
        """The folder in which Pi by default keeps the conversations of this workspace."""
        name = re.sub(r"[/\\:]", "-", str(self.request.directory).lstrip("/"))
        return _home(self.request.environment) / "sessions" / f"--{name}--"

    def _session_file(self) -> Path | None:
        pattern = f"*/*_{glob.escape(self.resumed or '')}.jsonl"
        return next(self._sessions().parent.glob(pattern), None)

    async def _talk(self, pi: process.Handle) -> None:
        images = [
            {"type": "image", "mimeType": file.media_type, "data": base64.b64encode(file.path.read_bytes()).decode()}
            for file in self.request.attachments
            if file.is_image
        ]
        self._commands.put_nowait({"type": "get_state"})
        self._commands.put_nowait({"type": "prompt", "message": self._prompt, "images": images})
        with suppress(BrokenPipeError):
            while command := await self._commands.get():
                await pi.send(msgspec.json.encode(command) + b"\n")
        pi.close_stdin()

    async def steer(self, text: str) -> bool:
        await self._has_begun.wait()
        self._message = text.encode(errors="replace").decode()
        self._has_taken_a_message.clear()
        self._commands.put_nowait({"type": "steer", "message": self._message})
        await self._has_taken_a_message.wait()
        return True

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "response", "command": "get_state"}:
                self.reply.session = text_at(event, "data", "sessionId") or None
            case {"type": "response", "command": "prompt", "success": False}:
                self.failed(text_at(event, "error"))
            case {"type": "response", "command": "prompt", "data": {"disposition": "handled"}}:
                self.failed_as("error", "one of its extensions took the prompt, so the model never got it")
            case {"type": "agent_start"}:
                self._has_begun.set()
            case {"type": "message_update"}:
                self.answered("thinking")
            case {"type": "message_end", "message": {"role": "user"} as message} if _text(message) == self._message:
                self._has_taken_a_message.set()
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._on_answer(message)
            case {"type": "tool_execution_start", "toolCallId": str(call), "toolName": str(tool)}:
                self.tool_began(call, tool)
                self.called(tool, at(event, "args"))
            case {"type": "tool_execution_end", "toolCallId": str(call), "toolName": str(tool)}:
                self.tool_ended(call, failed=bool(at(event, "isError")))
                if at(event, "isError") and _text(at(event, "result")) == f"Tool {tool} not found":
                    self.denied(tool, could_change=tool in _CHANGING_TOOLS)
            case {"type": "auto_retry_start"}:
                self.retrying(self._error, number_at(event, "delayMs") / 1000)
            case {"type": "extension_ui_request", "method": method, "id": request_id} if method in _DIALOGUES:
                self._commands.put_nowait({"type": "extension_ui_response", "id": request_id, "cancelled": True})
            case {"type": "agent_settled"}:
                self.reply.finished = True
                if self._error:
                    self.failed(self._error)
                self._commands.put_nowait(None)

    def _on_answer(self, message: object) -> None:
        reason = text_at(message, "stopReason")
        self._error = (text_at(message, "errorMessage") or reason) if reason in ("error", "aborted") else ""
        if text := _text(message):
            self.said(text)
        self.reply.model = f"{text_at(message, 'provider')}/{text_at(message, 'model')}"
        usage = at(message, "usage")
        cached, written = count_at(usage, "cacheRead"), count_at(usage, "cacheWrite")
        tokens_in, tokens_out = count_at(usage, "input") + cached + written, count_at(usage, "output")
        if tokens_in:
            self.reply.requests.append(ModelRequest(self.reply.model, tokens_in, cached, written, tokens_out))
            cost = number_at(usage, "cost", "total") or None  # 0 also stands for a model with no known price
            self.used(Usage(tokens_in, cached, tokens_out, cost))


def _text(message: object) -> str:
    """The text of a message or of a tool's result."""
    return text_at(message, "content") or "".join(text_at(part, "text") for part in list_at(message, "content"))


def _home(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "PI_CODING_AGENT_DIR", ".pi/agent")
