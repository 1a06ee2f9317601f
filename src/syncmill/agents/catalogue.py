"""The agents that the settings define, each with its driver."""

import os
import shutil
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from syncmill.agents.driver import Driver
from syncmill.config.schema import BUILT_IN_AGENTS, AgentSettings, Settings

_DRIVERS = {
    "claude": "claude.Claude",
    "codex": "codex.Codex",
    "kimi-code": "kimi.Kimi",
    "gemini": "gemini.Gemini",
    "opencode": "opencode.OpenCode",
    "qwen": "qwen.Qwen",
    "acp": "acp.driver.AcpServer",
    "command": "command.AnyCommand",
}
PROGRAMS = {name: name.removesuffix("-code") for name in BUILT_IN_AGENTS}


def _load(kind: str) -> type[Driver]:
    module, name = _DRIVERS[kind].rsplit(".", 1)
    return cast(type[Driver], getattr(import_module(f"syncmill.agents.{module}"), name))


@dataclass(frozen=True)
class Agent:
    name: str
    settings: AgentSettings

    @property
    def kind(self) -> str:
        if self.settings.acp:
            return "acp"
        return self.settings.driver or (self.name if self.name in BUILT_IN_AGENTS else "command")

    @property
    def driver(self) -> type[Driver]:
        return _load(self.kind)

    @property
    def cli_driver(self) -> type[Driver]:
        """The driver that knows its program, even if that is started another way, as `gemini --acp` is."""
        name = os.path.basename(self.program[0]).partition("-")[0]
        known = (kind for kind, program in PROGRAMS.items() if program == name and self.kind not in PROGRAMS)
        return _load(next(known, self.kind))

    @property
    def program(self) -> tuple[str, ...]:
        return self.settings.acp or self.settings.command or (PROGRAMS[self.kind],)

    @property
    def path(self) -> str | None:
        """Where its program is installed."""
        found = shutil.which(self.program[0])
        return found and os.path.abspath(found)

    @property
    def keys(self) -> list[str]:
        """The API keys that it will get from the environment, by name."""
        passed = (name for name in self.driver.key_variables if name not in self.settings.unset_env)
        return [name for name in passed if os.environ.get(name)]


def catalogue(settings: Settings) -> dict[str, Agent]:
    return {name: Agent(name, table) for name, table in settings.agent_tables().items()}
