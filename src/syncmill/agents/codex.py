"""OpenAI Codex."""

import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from syncmill.agents.driver import Event, Launch
from syncmill.agents.model_driver import ModelDriver, at, count_at, list_at, option, text_at
from syncmill.agents.prompts import render
from syncmill.model import Usage

_SHELL_WRAPPER = re.compile(r"\S*sh -l?c (['\"]?)(.*)\1", re.DOTALL)
_SKILL_NAME = re.compile(r"^name:[ \t'\"]*([\w:-]+)", re.MULTILINE)


class Codex(ModelDriver):
    program = "codex"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    can_fork = True
    login_check = ("login", "status")

    def launch(self) -> Launch:
        effort = self.settings.effort
        arguments = [
            *("exec", "--json", "--cd", str(self.request.directory)),
            *("--sandbox", "read-only" if self.request.read_only else "workspace-write"),
            *("--config", "approval_policy=never", "--config", "features.hooks=false"),
            *option("--config", self._servers_off()),
            *option("--model", self.settings.model),
            *option("--config", effort and f"model_reasoning_effort={json.dumps(effort)}"),
            *self.settings.args,
            *option("fork" if self.request.fork else "resume", self.resumed),
            "-",
        ]
        return Launch(arguments, render(self.request.prompt, self._skill_mention()))

    @property
    def _codex_home(self) -> Path:
        return Path(self.request.environment.get("CODEX_HOME") or self.home / ".codex")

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
        for root in (directory / ".agents", directory / ".codex", self.home / ".agents", self._codex_home):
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

    def on_stderr(self, line: str) -> None:
        if "error=patch rejected" in line:
            self.reply.refused.append("apply_patch")
        elif line.startswith("Error: ") and "no rollout found" in line:
            self.failed_as("session", line.removeprefix("Error: "))
