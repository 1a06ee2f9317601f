"""Qwen Code."""

import asyncio
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from syncmill.agents import providers
from syncmill.agents.driver import CallRequest, Event, Invocation
from syncmill.agents.loose_json import at, count_at, list_at, text_at
from syncmill.agents.messages_driver import MessagesDriver
from syncmill.agents.model_driver import add_usage, option
from syncmill.agents.prompts import ANY_MENTION, render
from syncmill.agents.question_tool import questions_in
from syncmill.model import Usage
from syncmill.system import process
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, RenewalLock
from syncmill.system.text import slug

_CHANGING_TOOLS = ("write_file", "edit", "notebook_edit", "run_shell_command")
_EDIT = ("--approval-mode", "auto-edit", "--allowed-tools", "run_shell_command")
_EDIT_ONLY = ("--approval-mode", "auto-edit", "--exclude-tools", "run_shell_command")
_READ_ONLY = ("--approval-mode", "default", "--exclude-tools", ",".join(_CHANGING_TOOLS))
_ANNOUNCED_RETRY = regex(r"Retrying in (\d{1,9})s \(attempt [\d/]+\):? ?(.*)")
_FAILED_REQUEST = regex(rb"\[log_[^]]*\] (?:post \S+ failed with status (429|5\d\d)|connection \w+)")
_SECONDS_PER_FAILED_REQUEST = 1.5
_KEYS_BY_PROVIDER = {"anthropic": ["ANTHROPIC_*"], "gemini": ["GEMINI_API_KEY"], "vertex-ai": ["GOOGLE_API_KEY"]}
_LOCK = RenewalLock("oauth_creds.lock", "file")
_TURN_LIMIT = 53
_QUESTION_TOOL = "ask_user_question"
_SYSTEM_SETTINGS = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_SYSTEM_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
_ENDS_A_MENTION = regex(r"[\s,;!?()\[\]{}]")
# Qwen sends only a placeholder to a model whose name it does not know. The user's own setting outweighs this.
_WITH_IMAGES = {"model": {"generationConfig": {"modalities": {"image": True}}}}
_TEMPORARY = ("tmp", "debug", "todos", "extension-store", "usage_record.jsonl", "installation_id", "*.lock")

# Not `--safe-mode`, which also drops QWEN.md and the user's deny rules. Memory costs a model call after
# every task, and is kept by directory, which unrelated attempts share.
_DEFAULTS = {"disableAllHooks": True, "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False}}


class Qwen(MessagesDriver):
    """The driver for `qwen --output-format stream-json`."""

    program = "qwen"
    key_variables = ("OPENAI_API_KEY", "DASHSCOPE_API_KEY")
    setting_variables = ("QWEN_HOME", "OPENAI_BASE_URL", "OPENAI_MODEL")
    session_markers = ("QWEN_CODE",)
    takes_max_turns = True
    efforts = ("none", "low", "medium", "high", "xhigh", "max")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._has_asked = asyncio.Event()

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        conversations = f"projects/{slug(str(request.directory))}/"
        home = request.folder("QWEN_HOME", ".qwen")
        relocation = Relocation("QWEN_HOME")
        logins = ["oauth_creds.json"]
        return [
            Home(home, [conversations], logins, _TEMPORARY, lock=_LOCK, relocation=relocation, expected=["extensions/"])
        ]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        home = providers.folder_named(environment, "QWEN_HOME", ".qwen")
        return [home / name for name in ("oauth_creds.json", "mcp-oauth-tokens.json", ".env", "settings.json")]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        settings = providers.read_settings(providers.folder_named(environment, "QWEN_HOME", ".qwen") / "settings.json")
        for_the_model = [settings.get(name) for name in ("modelProviders", "security", "model", "env")]
        variables = [*cls.key_variables, "QWEN_*", "BAILIAN_*", *providers.texts_in(for_the_model, "envKey")]
        variables += providers.variables_in(" ".join(providers.texts_in(for_the_model)))
        chosen = text_at(settings, "security", "auth", "selectedType")
        variables += _KEYS_BY_PROVIDER.get(chosen, ()) if chosen else ("ANTHROPIC_API_KEY", "GEMINI_API_KEY")
        accesses = [providers.ProviderAccess(variables, [providers.folder_named(environment, "", ".env")])]
        if chosen == "vertex-ai":
            accesses.append(providers.google_cloud(environment))
        return providers.joined(accesses)

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        settings = providers.read_settings(providers.folder_named(environment, "QWEN_HOME", ".qwen") / "settings.json")
        if text_at(settings, "security", "auth", "selectedType") == "qwen-oauth":
            return "is set to Qwen OAuth, whose free tier has ended"
        return None

    def launch(self) -> Invocation:
        attachments = self.request.attachments
        images = ["@" + _ENDS_A_MENTION.sub(r"\\\g<0>", str(file.path)) for file in attachments if file.is_image]
        has_images = any(file.media_type.startswith("image/") for file in attachments)
        defaults = _DEFAULTS | _WITH_IMAGES if has_images else _DEFAULTS
        arguments = [
            *("--allowed-mcp-server-names", "none"),
            *self._permissions(),
            *("--output-format", "stream-json"),
            *option("--model", self.settings.model),
            *option("--max-session-turns", self.settings.max_turns),
            *(f"--include-directories={folder}" for folder in sorted({file.path.parent for file in attachments})),
            *self.resume_arguments(),
            *self.settings.args,
        ]
        environment = {
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(self.scratch_file("defaults.json", json.dumps(defaults))),
            # Qwen's first hundred seconds of retries show only in the log of its HTTP client.
            "OPENAI_LOG": "info",
        }
        if self.settings.effort:
            overrides = json.dumps(self._system_settings_with(self.settings.effort))
            environment[_SYSTEM_SETTINGS] = str(self.scratch_file("overrides.json", overrides))
        # It would run the commands in the repository's settings, and rewrite the file.
        hidden = (".qwen/settings.json",)
        prompt = render([*self.request.prompt, *images], ANY_MENTION)
        return Invocation(arguments, prompt, environment, hidden, talk=self._stop_at_a_question)

    def _system_settings_with(self, effort: str) -> dict[str, Any]:
        """The machine's own settings plus an effort. It has no flag, and only these outweigh the user's settings."""
        path = self.request.environment.get(_SYSTEM_SETTINGS) or f"{_SYSTEM_FOLDER}/settings.json"
        settings = providers.read_settings(Path(path))
        model = settings.get("model")
        return settings | {"model": {**(model if isinstance(model, dict) else {}), "reasoningEffort": effort}}

    async def _stop_at_a_question(self, qwen: process.Handle) -> None:
        """End Qwen when its model has asked the user. With no screen it refuses that, and the model would guess."""
        qwen.close_stdin()
        await self._has_asked.wait()
        qwen.stop_in(0)

    def called(self, tool: str, arguments: object) -> None:
        super().called(tool, arguments)
        if tool == _QUESTION_TOOL:
            self.reply.question = questions_in(arguments)

    def on_event(self, event: Event) -> None:
        if self._has_asked.is_set():
            return
        super().on_event(event)
        if self.reply.question and event.get("type") == "user":  # the conversation now has the tool's result too
            self.reply.finished = True
            self._has_asked.set()

    def _permissions(self) -> Sequence[str]:
        if self.request.read_only:
            return _READ_ONLY
        return _EDIT_ONLY if self.sandbox.is_lacking else _EDIT

    def on_stdout(self, line: bytes) -> None:
        if request := _FAILED_REQUEST.match(line):
            status = int(request[1] or 0)
            self.retrying("" if status else "connection failed", _SECONDS_PER_FAILED_REQUEST, status)
        else:
            super().on_stdout(line)

    def count_usage(self, message: object) -> None:
        self.requested(message, _usage(at(message, "usage")))
        if self.reply.usage:  # the totals stay right even if no result follows
            self.reply.totals = add_usage(self.earlier, self.reply.usage)

    def said(self, text: str) -> None:
        # Qwen prints a provider's error as if the model had said it.
        if not text.startswith("[API Error: "):
            super().said(text)

    def on_result(self, result: Event) -> None:
        self.used_in_session(_usage(at(result, "usage")))
        for denial in list_at(result, "permission_denials"):
            tool = text_at(denial, "tool_name")
            self.denied(tool, at(denial, "tool_input"), could_change=tool in _CHANGING_TOOLS)
        message = text_at(result, "error", "message")
        if not result.get("is_error"):
            self.reply.text = text_at(result, "result") or self.reply.text
        elif message.startswith(("No auth type", "Qwen OAuth")):
            self.failed_as("auth", message)
        else:
            self.failed(message)

    def on_stderr(self, line: str) -> None:
        if retry := _ANNOUNCED_RETRY.match(line):
            self.retrying(retry[2], int(retry[1]))
        elif line.startswith("No saved session found"):
            self.failed_as("session", line.partition(". ")[0])

    def conclude(self, exit_code: int | None) -> None:
        if exit_code == _TURN_LIMIT:
            self.failed_as("turns", "reached the turn limit")


def _usage(usage: object) -> Usage:
    return Usage(
        count_at(usage, "input_tokens"),
        count_at(usage, "cache_read_input_tokens"),
        count_at(usage, "output_tokens"),
    )
