"""Kimi Code."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation, decode_event
from syncmill.agents.images import ImagesToOpen, cannot_see
from syncmill.agents.jsonl_tail import JsonlTail
from syncmill.agents.loose_json import at, count_at, list_at, number_at, text_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.agents.prompts import render
from syncmill.agents.question_tool import questions_in
from syncmill.model import ModelRequest, Usage
from syncmill.system import process
from syncmill.system.files import tail
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, RenewalLock

# Kimi takes its prompt only as an argument, and Linux caps one argument at 128 KiB.
_ARGUMENT_MAX_BYTES = 120_000
_EXCERPT_CHARACTERS = 2000
_FORK_SECONDS = 60
_ERROR = "error: failed to run prompt: "
_MISSING_TOOL = regex(r'Tool "([\w-]+)" not found')
_CHANGING_TOOLS = ("Write", "Edit", "Bash")
_IMAGE_TOOL = "ReadMediaFile"

# Kimi ignores deny rules in prompt mode, so the tools themselves have to be left out.
_AGENT_FILE = """\
---
name: syncmill
description: Works with fewer tools
tools: [Read, ReadMediaFile, Glob, Grep%s]
---
${base_prompt}
"""
_KEYS_BY_PROVIDER = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai_responses": "OPENAI_API_KEY",
    "google-genai": "GOOGLE_API_KEY",
    "vertexai": "VERTEXAI_API_KEY",
}
_INDEX = "session_index.jsonl"
_LOCK = RenewalLock("oauth/kimi-code.lock", "folder")
_STATE = (_INDEX, "credentials/", "oauth/")
_TEMPORARY = ("cache", "logs", "file-history", "telemetry", "workspaces.json", "device_id")


class Kimi(ModelDriver):
    """The driver for `kimi --prompt`. It reads Kimi's session files as well as its output."""

    program = "kimi"
    key_variables = ("KIMI_API_KEY", "KIMI_MODEL_API_KEY")
    setting_variables = (
        "KIMI_CODE_HOME",
        "KIMI_*BASE_URL",
        "KIMI_MODEL_*",
        "KIMI_DISABLE_*",
        "KIMI_CODE_NO_AUTO_UPDATE",
    )
    can_fork = True
    takes_max_turns = True
    login_check = ("provider", "list")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._index = request.folder("KIMI_CODE_HOME", ".kimi-code") / _INDEX
        self._session_directory: Path | None = None
        self._tail = JsonlTail()
        self._images = ImagesToOpen(request.attachments, _IMAGE_TOOL)
        self._can_see = False
        self._models: dict[str, str] = {}
        """The provider's name for each alias that was used."""
        self._effort = ""
        self._questions: dict[str, str] = {}
        self._error = ""

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        state = [f"sessions/{_folder_key(request.directory)}/", *_STATE]
        home = request.folder("KIMI_CODE_HOME", ".kimi-code")
        return [Home(home, state, temporary=_TEMPORARY, lock=_LOCK, relocation=Relocation("KIMI_CODE_HOME"))]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        home = providers.folder_named(environment, "KIMI_CODE_HOME", ".kimi-code")
        return [home / "credentials", home / "config.toml"]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        home = providers.folder_named(environment, "KIMI_CODE_HOME", ".kimi-code")
        tables = providers.read_settings(home / "config.toml").get("providers")
        variables = [*cls.key_variables, "KIMI_*", *providers.texts_in(tables, "api_key_env")]
        kinds = set(providers.texts_in(tables, "type"))
        variables += [_KEYS_BY_PROVIDER[kind] for kind in sorted(kinds) if kind in _KEYS_BY_PROVIDER]
        accesses = [providers.ProviderAccess(variables, [])]
        if "vertexai" in kinds:
            accesses.append(providers.google_cloud(environment))
        return providers.joined(accesses)

    @classmethod
    def forget_trust(cls, request: CallRequest) -> None:
        # Only the folder itself counts, and not one above it.
        for record in request.folder("KIMI_CODE_HOME", ".kimi-code").glob("workspace-trust/*"):
            if record.name.startswith(_folder_key(request.directory)):
                record.unlink(missing_ok=True)

    async def prepare(self, program: Sequence[str]) -> None:
        self.forget_trust(self.request)
        if self.resumed and self.request.read_only:
            self.failed_as("session", "Kimi cannot make a resumed conversation read-only")
        elif self.resumed and self.request.fork:
            await self._fork(program, self.resumed)
        # What Kimi's files hold now belongs to earlier calls.
        self._find_session()
        self._read_session()
        self.reply.usage = None
        self.reply.model = None
        self.reply.requests.clear()

    async def _fork(self, program: Sequence[str], session: str) -> None:
        """Copy a session with Kimi's own command, and resume the copy."""
        log = self.request.scratch / "fork.log"
        argv = [*program, "fork", "--yes", session]
        command = process.Command(argv, self.request.directory, self.request.environment)
        await self.sandbox.run(command, process.Limits(_FORK_SECONDS), log)
        output = tail(log, 4000) if log.exists() else ""
        if forked := re.search(r"Forked to (\S+)", output):
            self.resumed = forked[1]
        else:
            self.failed_as("session", f"could not fork {session}: {output}")

    def launch(self) -> Invocation:
        arguments = [
            *("--output-format", "stream-json"),
            *option("--model", self.settings.model),
            *option("--session", self.resumed),
        ]
        # A resumed conversation keeps the tools that it began with.
        if self.request.read_only or (self.sandbox.is_lacking and not self.resumed):
            more_tools = "" if self.request.read_only else ", Write, Edit"
            arguments += ["--agent-file", str(self.scratch_file("agent.md", _AGENT_FILE % more_tools))]
        optional = {
            "KIMI_LOOP_MAX_STEPS_PER_TURN": self.settings.max_turns,
            "KIMI_MODEL_THINKING_EFFORT": self.settings.effort,
        }
        environment = {name: str(value) for name, value in optional.items() if value}
        arguments += [*self.settings.args, f"--prompt={self._prompt()}"]
        return Invocation(arguments, environment=environment)

    def _prompt(self) -> str:
        """The prompt as an argument. One that is too long goes into a file, which the model is told to read."""
        # Neither an argument nor a file that Kimi reads can hold a NUL.
        prompt = render(self._images.asking(self.request.prompt)).replace("\0", "\ufffd").encode(errors="replace")
        text = prompt.decode()
        if len(prompt) <= _ARGUMENT_MAX_BYTES:
            return text
        return (
            f"Your task is too long for this message. All of it is in {self.scratch_file('task.md', text)}\n"
            "Before anything else, Read that file to its end, with max_chars 500000. "
            "It begins and ends like this:\n\n"
            f"{text[:_EXCERPT_CHARACTERS]}\n\n[...]\n\n{text[-_EXCERPT_CHARACTERS:]}"
        )

    def on_event(self, event: Event) -> None:
        if self.reply.question:
            return
        match event:
            case {"role": "assistant"}:
                if text := text_at(event, "content"):
                    self.said(text)
                for call in list_at(event, "tool_calls"):
                    arguments = decode_event(text_at(call, "function", "arguments"))
                    tool = text_at(call, "function", "name")
                    self.called(tool, arguments)
                    self.tool_began(text_at(call, "id"), tool)
                    self._note_call(text_at(call, "id"), tool, arguments)
                self._find_session()
                self._read_session()
            case {"role": "tool", "content": str(content)} if missing := _MISSING_TOOL.fullmatch(content):
                self.denied(missing[1], could_change=missing[1] in _CHANGING_TOOLS)
                self.tool_ended(text_at(event, "tool_call_id"), failed=True)
            case {"role": "tool", "tool_call_id": str(call)}:  # the stream does not say how it went
                self.tool_ended(call, failed=None)
                if question := self._questions.get(call):
                    # Kimi has just told the model to decide for itself, so it must not get to.
                    self.reply.question = question
                    self.reply.finished = True
                    self.exit_grace_seconds = 0
            case {"type": "turn.step.retrying"}:
                delay = number_at(event, "delay_ms") / 1000
                self.retrying(text_at(event, "error_message"), delay, count_at(event, "status_code"))
            case {"type": "session.resume_hint", "session_id": str(session)}:
                self.reply.session = session
                self.reply.finished = True

    def _note_call(self, call: str, tool: str, arguments: object) -> None:
        if tool == "AskUserQuestion":
            self._questions[call] = questions_in(arguments)
        self._images.note_call(tool, arguments)

    def on_stderr(self, line: str) -> None:
        # Shell output is echoed here too, so the line counts only if Kimi then exits with an error.
        if line.startswith(_ERROR):
            self._error = line.removeprefix(_ERROR)

    def conclude(self, exit_code: int | None) -> None:
        self._find_session()
        self._read_session()
        if self.reply.finished and self.reply.model:
            self.reply.notices += self._notices()
        if exit_code != 1 or not self._error or self.reply.failure:
            return
        if self._error.startswith("loop.max_steps_exceeded"):
            self.failed_as("turns", "reached the turn limit")
        elif self._error.startswith("Session "):
            self.failed_as("session", self._error)
        elif self._error.startswith(("No model configured", "auth.")):
            self.failed_as("auth", self._error)
        else:
            self.failed(self._error)

    def _find_session(self) -> None:
        """Find this call's session in Kimi's index.

        Stdout names the session only after a success, and never says what was used. Kimi's files do.
        """
        if self._session_directory:
            return
        # What the first reading finds was there before this call.
        is_new = self._tail.has_read(self._index)
        for entry in self._tail.new_records(self._index):
            session = text_at(entry, "sessionId")
            is_here = os.path.realpath(text_at(entry, "workDir")) == os.path.realpath(self.request.directory)
            is_ours = session == self.resumed if self.resumed else is_new
            if is_here and is_ours:
                self.reply.session = self.reply.session or session
                # The index may give the path within a home that was only lent to Kimi.
                stated = Path(text_at(entry, "sessionDir"))
                in_real_home = self._index.parent.joinpath(*stated.parts[-3:])
                self._session_directory = in_real_home if in_real_home.is_dir() else stated

    def _read_session(self) -> None:
        """Take in what the session's files have gained since they were last read."""
        for wire in self._wires():
            for record in self._tail.new_records(wire):
                self._on_record(record, is_main=wire.parent.name == "main")

    def _wires(self) -> list[Path]:
        """The session's logs: one for its main agent, and one for each subagent."""
        return sorted(self._session_directory.glob("agents/*/wire.jsonl")) if self._session_directory else []

    def _on_record(self, record: Event, *, is_main: bool) -> None:
        match record:
            case {"type": "llm.tools_snapshot", "tools": list(tools)} if is_main:
                self._can_see = any(text_at(tool, "name") == _IMAGE_TOOL for tool in tools)
            case {"type": "llm.request", "model": str(model)}:
                self._models[text_at(record, "modelAlias")] = model
                if is_main and text_at(record, "kind") == "loop":
                    self._effort = text_at(record, "thinkingEffort")
            case {"type": "usage.record"}:
                alias = text_at(record, "model")
                request = _request(self._models.get(alias, alias) or None, at(record, "usage"))
                self.reply.requests.append(request)
                self.used(Usage(request.input, request.cached, request.output))
                if is_main:
                    self.reply.model = request.model

    def _notices(self) -> list[str]:
        """Say what the model did not get of the images and the effort."""
        notices = self._images.notices()
        if notices and not self._can_see:
            remedy = "if it can see, add `image_in` to its `capabilities` in Kimi"
            notices = [cannot_see(self.reply.model, self._images.unopened, remedy)]
        wanted = self.settings.effort
        if wanted and self._effort and self._effort != wanted:
            notices.append(f"worked with the effort {self._effort!r}, since its model has no {wanted!r}")
        return notices

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        return exit_code == 0 and "No providers configured" not in output


def _folder_key(directory: Path) -> str:
    """The name under which Kimi files what belongs to a working directory."""
    directory = directory.resolve()
    name = re.sub(r"[^a-z0-9._-]+", "-", directory.name.lower()).strip("-")[:40].strip("-")
    return f"wd_{name or 'workspace'}_{hashlib.sha256(bytes(directory)).hexdigest()[:12]}"


def _request(model: str | None, usage: object) -> ModelRequest:
    cached = count_at(usage, "inputCacheRead")
    written = count_at(usage, "inputCacheCreation")
    total = count_at(usage, "inputOther") + cached + written
    return ModelRequest(model, total, cached, written, count_at(usage, "output"))
