"""OpenAI Codex."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.agents.driver import CallRequest, Event, Invocation, decode_event
from syncmill.agents.model_driver import ModelDriver, at, count_at, list_at, option, text_at
from syncmill.agents.prompts import render
from syncmill.model import Usage
from syncmill.system import process
from syncmill.system.files import private_directory
from syncmill.system.sandbox.detect import can_nest
from syncmill.system.sandbox.policy import Home, temporary_variables

_SHELL_WRAPPER = re.compile(r"\S*sh -l?c (['\"]?)(.*)\1", re.DOTALL)
_SKILL_NAME = re.compile(r"^name:[ \t'\"]*([\w:-]+)", re.MULTILINE)

# Given as settings, because `--disable` rejects a feature that this version of Codex does not know.
_TOOL_FEATURES = (
    *("shell_tool", "view_image", "image_generation", "browser_use", "computer_use", "goals", "sleep_tool"),
    *("multi_agent_v2", "code_mode", "code_mode_only", "code_mode_host", "apps", "plugins", "tool_suggest"),
)
_TEXT_ONLY = (
    *(f"features.{feature}=false" for feature in (*_TOOL_FEATURES, "memories", "shell_snapshot")),
    *("web_search=disabled", "agents.enabled=false", "notify=[]"),
    *("tools.update_plan.enabled=false", "tools.experimental_request_user_input.enabled=false"),
    *("project_doc_max_bytes=0", "skills.include_instructions=false", 'developer_instructions=""'),
)
_TEXT_ONLY_INSTRUCTIONS = "You have no tools. Answer the user's message in text."
_NOT_LENT = re.compile(
    r"AGENTS.*\.md|memories|skills|(archived_)?sessions|history\.jsonl|.*\.sqlite.*|log|\.?tmp", re.IGNORECASE
)
_TOOLS = {"command_execution": "shell", "file_change": "apply_patch", "web_search": "web_search"}
_CATALOGUE_SECONDS = 20
_DATABASES = "syncmill-state"
_STATE = ("sessions/", "thread-writer-locks/", f"{_DATABASES}/", "auth.json")
_TEMPORARY = ("*.sqlite*", "tmp", ".tmp", "log", "shell_snapshots", "history.jsonl", "models_cache.json", "cache")


class Codex(ModelDriver):
    program = "codex"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    setting_variables = ("CODEX_HOME", "OPENAI_BASE_URL")
    session_markers = ("CODEX_THREAD_ID",)
    # Recent versions do their work in a server that all their screens share. It would have another
    # session's environment, and go on editing after this one is closed.
    screen_flags = ("--no-daemon",)
    can_fork = True
    login_check = ("login", "status")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._arguments: list[str] = []
        self._environment: dict[str, str] = {}
        self._mode = "read-only" if request.read_only or request.text_only else "workspace-write"

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        return [Home(request.folder("CODEX_HOME", ".codex"), _STATE, temporary=_TEMPORARY)]

    async def prepare(self, program: Sequence[str]) -> None:
        if self.request.text_only:
            await self._take_tools_away(program)
        else:
            self._fit_sandboxes()

    def _fit_sandboxes(self) -> None:
        """Codex has a sandbox of its own, which runs inside ours where it can."""
        if not self.sandbox.enabled:
            return
        if self.sandbox.backend and not can_nest(self.sandbox.backend):
            # A program or arguments from the repository could switch its own off.
            if self.settings.command or self.settings.args:
                self._mode = "danger-full-access"
            else:
                self.sandbox = self.sandbox.without_backend()
        if self.sandbox.backend:
            # A database cannot be lent without its journal, which comes and goes beside it. Given new ones,
            # Codex would pay to work out its memories again.
            databases = json.dumps(str(self._codex_home / _DATABASES), ensure_ascii=False)
            settings = [f"sqlite_home={databases}", "features.memories=false"]
        else:
            self._environment = temporary_variables(private_directory(self.request.scratch / "tmp"))
            settings = ["sandbox_workspace_write.exclude_slash_tmp=true"]
        self._arguments = [word for setting in settings for word in ("--config", setting)]
        if self._mode == "workspace-write":
            caches = (
                path
                for path in self.sandbox.caches
                if not any(each.is_relative_to(path) for each in self.sandbox.read_only)
            )
            self._arguments += [f"--add-dir={path}" for path in (*self.sandbox.writable, *caches) if path.is_dir()]

    async def _take_tools_away(self, program: Sequence[str]) -> None:
        self._environment = {"CODEX_HOME": str(self._home_without_instructions())}
        files = {
            "model_instructions_file": self.scratch_file("instructions.md", _TEXT_ONLY_INSTRUCTIONS),
            "model_catalog_json": await self._catalogue_without_tools(program),
        }
        paths = (f"{key}={json.dumps(str(path), ensure_ascii=False)}" for key, path in files.items() if path)
        self._arguments = ["--ephemeral", "--skip-git-repo-check"]
        for setting in (*_TEXT_ONLY, *paths):
            self._arguments += ["--config", setting]

    def _home_without_instructions(self) -> Path:
        """No setting keeps the global AGENTS.md out. A copy of the login would spend the user's refresh token."""
        home = private_directory(self.request.scratch / "codex-home")
        for path in self._codex_home.glob("*"):
            if not _NOT_LENT.fullmatch(path.name):
                (home / path.name).symlink_to(path)
        return home

    async def _catalogue_without_tools(self, program: Sequence[str]) -> Path | None:
        """`apply_patch` and code mode come with a model's entry in the catalogue, whatever the features say."""
        log = self.request.scratch / "models.log"
        environment = {**self.request.environment, **self._environment}
        command = process.Command([*program, "debug", "models"], self.request.directory, environment)
        await process.run(command, process.Limits(_CATALOGUE_SECONDS), log, log.with_suffix(".stderr"))
        listed = list_at(decode_event(log.read_bytes() if log.exists() else b""), "models")
        toolless: Event = {"apply_patch_tool_type": None, "tool_mode": None, "experimental_supported_tools": []}
        models = [model | toolless for model in listed if isinstance(model, dict)]
        return self.scratch_file("models.json", json.dumps({"models": models})) if models else None

    def launch(self) -> Invocation:
        effort = self.settings.effort
        arguments = [
            *("exec", "--json", "--cd", str(self.request.directory)),
            *("--sandbox", self._mode),
            *("--config", "approval_policy=never", "--config", "features.hooks=false"),
            *option("--config", self._servers_off()),
            *option("--model", self.settings.model),
            *option("--config", effort and f"model_reasoning_effort={json.dumps(effort)}"),
            *self._arguments,
            *self.settings.args,
            *option("fork" if self.request.fork else "resume", self.resumed),
            "-",
        ]
        return Invocation(arguments, render(self.request.prompt, self._skill_mention()), self._environment)

    @property
    def _codex_home(self) -> Path:
        return self.request.folder("CODEX_HOME", ".codex")

    def _servers_off(self) -> str | None:
        """Codex skips an untrusted repository's MCP servers, but the user's go off only by name."""
        try:
            servers = tomllib.loads((self._codex_home / "config.toml").read_text("utf-8")).get("mcp_servers")
        except (OSError, ValueError):
            return None
        if not servers or not isinstance(servers, dict):
            return None
        tables = (f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in servers)
        return f"mcp_servers={{{','.join(tables)}}}"

    def _skill_mention(self) -> re.Pattern[str]:
        """`$name` loads a skill. Only the names of skills are broken up, so shell code stays readable."""
        names = set()
        directory = self.request.directory
        for root in (directory / ".agents", directory / ".codex", self.request.home / ".agents", self._codex_home):
            for depth in range(1, 5):
                for skill in root.glob(f"skills/{'*/' * depth}SKILL.md"):
                    names.add(skill.parent.name)
                    if os.path.isfile(skill):
                        with suppress(OSError):
                            names.update(_SKILL_NAME.findall(skill.read_text("utf-8", "replace"))[:1])
        named = "".join(rf"|{re.escape(name)}(?![A-Za-z0-9_-])" for name in sorted(names))
        return re.compile(rf"(?<=\$)(?=[\w:-]+\]\s*\({named})")  # `[$any](path)` names a skill by its path

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.reply.session = thread
                # Given an id that is not a UUID, Codex quietly starts a new conversation.
                if self.resumed and not self.request.fork and thread != self.resumed:
                    self.failed_as("session", f"no conversation {self.resumed}")
            case {"type": "item.started" | "item.completed", "item": item}:
                self._on_item(item)
                self._time_tool(item, has_ended=event["type"] == "item.completed")
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                self.retrying(message.partition("(")[2].removesuffix(")") or message, None)
            case {"type": "turn.completed"}:
                self.reply.finished = True
                keys = ("input_tokens", "cached_input_tokens", "output_tokens")
                self.used_in_session(Usage(*(count_at(event, "usage", key) for key in keys)))
            case {"type": "turn.failed"}:
                self.reply.finished = True
                self.failed(text_at(event, "error", "message"))

    def _on_item(self, item: object) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.said(text)
            case {"type": "command_execution", "command": str(command)}:
                wrapped = _SHELL_WRAPPER.fullmatch(command)
                self.called("shell", {"command": wrapped[2] if wrapped else command})
                if at(item, "status") == "declined":
                    self.reply.refused.append("shell")
            case {"type": "file_change"}:
                self.called("edit", next(iter(list_at(item, "changes")), None))
            case {"type": "reasoning"}:
                self.answered("thinking")
            case {"type": "web_search" | "mcp_tool_call" as tool}:
                self.called(tool, item)

    def _time_tool(self, item: object, *, has_ended: bool) -> None:
        names = _TOOLS | {"mcp_tool_call": f"mcp__{text_at(item, 'server')}__{text_at(item, 'tool')}"}
        if tool := names.get(text_at(item, "type")):
            self.tool_began(text_at(item, "id"), tool)
            if has_ended:
                self.tool_ended(text_at(item, "id"), failed=at(item, "status") in ("failed", "declined"))

    def on_stderr(self, line: str) -> None:
        if "error=patch rejected" in line:
            self.reply.refused.append("apply_patch")
        elif line.startswith("Error: ") and "no rollout found" in line:
            self.failed_as("session", line.removeprefix("Error: "))
