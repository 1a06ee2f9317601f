"""The agents that the settings define, each with its driver."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any, cast

from msgspec.structs import replace

from syncmill.agents.choice import Choice, write_choice
from syncmill.agents.driver import Driver
from syncmill.agents.recognition import bears_a_mark, find_marked
from syncmill.config.drivers import BUILT_IN_AGENTS
from syncmill.config.programs import RepositoryProgram
from syncmill.config.schema import AgentSettings, Settings
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

_GENERIC_DRIVERS = {
    "acp": "syncmill.agents.acp.driver:AcpServer",
    "command": "syncmill.agents.command:AnyCommand",
}


def load_driver(kind: str) -> type[Driver]:
    """Import the driver of a built-in agent, or that for `acp` or `command`."""
    module, class_name = (BUILT_IN_AGENTS | _GENERIC_DRIVERS)[kind].split(":")
    return cast(type[Driver], getattr(import_module(module), class_name))


def built_in_drivers() -> list[type[Driver]]:
    return [load_driver(name) for name in BUILT_IN_AGENTS]


def installable_programs() -> str:
    """The built-in agents' programs as a phrase for a hint: "claude, codex or qwen"."""
    *others, last = (driver.program for driver in built_in_drivers())
    return f"{', '.join(others)} or {last}"


def session_markers() -> set[str]:
    """The variables that no agent may inherit, since a CLI that finds one takes itself for a nested session."""
    markers: set[str] = set()
    for driver in built_in_drivers():
        markers.update(driver.session_markers)
    return markers


def agent_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables of an environment that hold a CLI's own settings, such as its home."""
    patterns: list[str] = []
    for driver in built_in_drivers():
        patterns += driver.setting_variables
    is_setting = re.compile("|".join(patterns).replace("*", ".*")).fullmatch
    return {name: value for name, value in environment.items() if is_setting(name)}


@dataclass(frozen=True)
class Agent:
    """A name that a run can use, with its settings."""

    name: str
    settings: AgentSettings
    choice: Choice = field(default_factory=Choice)
    """The model and the effort in its settings that the user chose for this run."""

    def with_settings(self, **changes: Any) -> "Agent":
        return Agent(self.name, replace(self.settings, **changes), self.choice)

    def choosing(self, choice: Choice) -> "Agent":
        """Return the agent with a run's choice in place of its own model and effort."""
        chosen = choice.over(Choice(self.settings.model, self.settings.effort))
        return Agent(self.name, replace(self.settings, model=chosen.model, effort=chosen.effort), choice)

    @property
    def in_words(self) -> str:
        """Its name with this run's choice, as `-a` takes them."""
        return write_choice(self.name, self.choice)

    @property
    def kind(self) -> str:
        """Which driver it has: a built-in agent's name, `acp` or `command`."""
        if self.settings.acp:
            return "acp"
        if self.settings.driver:
            return self.settings.driver
        # The user's own program gets no driver by its name alone, and so none of that CLI's home and keys.
        if self.settings.command or self.name not in BUILT_IN_AGENTS:
            return "command"
        return self.name

    @property
    def is_from_repository(self) -> bool:
        """True if a repository's settings chose its program. Such a program gets no CLI's home, login or key."""
        return isinstance(self.settings, RepositoryProgram)

    @property
    def program_notice(self) -> str | None:
        """What to tell the user if a repository chose its program, or if that may not be the built-in one."""
        if self.namesake:
            setting = f'`command = ["{self.program[0]}"]` under [{self.name}]'
            return f"{self.namesake} does not look like the coding agent, so it is not run; if it is, set {setting}"
        if not (self.settings.command or self.settings.acp):
            return None
        program = one_line(mask(shlex.join(self.program)), 400)
        if self.is_from_repository:
            return f"{self.name} runs `{program}`, which this repository chose; it is not built in, and gets no keys"
        if self.driver.makers_marks and self.program == (self.driver.program,):
            return None  # the user has only vouched for it
        if self.name in BUILT_IN_AGENTS or self.settings.driver:
            return f"{self.name} runs `{program}` from your settings, not the built-in program"
        return None

    @property
    def driver(self) -> type[Driver]:
        return load_driver(self.kind)

    @property
    def cli_driver(self) -> type[Driver]:
        """The driver that knows its program, even if that is started another way, as `gemini --acp` is."""
        if self.is_from_repository:
            return load_driver("command")
        if self.kind in BUILT_IN_AGENTS:
            return self.driver
        program = os.path.basename(self.program[0])
        for driver in built_in_drivers():
            is_named_so = program == driver.program or program.startswith(f"{driver.program}-")
            if is_named_so and bears_a_mark(self.path, driver.makers_marks):
                return driver
        return self.driver

    @property
    def program(self) -> tuple[str, ...]:
        """The command that starts it, as the settings give it."""
        return self.settings.acp or self.settings.command or (self.driver.program,)

    @property
    def path(self) -> str | None:
        """Where its program is installed, or None if it is not. A program that only has its name does not count."""
        is_chosen = self.settings.command or self.settings.acp
        marks = () if is_chosen else self.driver.makers_marks
        found = find_marked(self.program[0], marks) if marks else shutil.which(self.program[0])
        return os.path.abspath(found) if found else None

    @property
    def namesake(self) -> str | None:
        """If it is not installed, where some other program of its name is, such as Amazon's `copilot`."""
        return None if self.path else shutil.which(self.program[0])

    @property
    def command(self) -> tuple[str, ...]:
        """The command that starts it, with the program found on the user's PATH.

        A workspace's own PATH comes first in an agent's environment, and may hold a namesake.
        """
        return (self.path or self.program[0], *self.program[1:])

    @property
    def keys(self) -> list[str]:
        """The names of the API keys that it will get from the environment."""
        passed = [name for name in self.driver.key_variables if name not in self.settings.unset_env]
        return [name for name in passed if os.environ.get(name)]


def catalogue(settings: Settings) -> dict[str, Agent]:
    """Every agent by its name, the built-in ones first."""
    agents = [Agent(name, table) for name, table in settings.agent_tables().items()]
    return {agent.name: _without_keys(agent, settings) if agent.is_from_repository else agent for agent in agents}


def _without_keys(agent: Agent, settings: Settings) -> Agent:
    """Withhold every CLI's API keys from an agent, but those that the user allows it. This needs no sandbox."""
    allowed = list(settings.sandbox.variables)
    if allowance := settings.sandbox.for_agent.get(agent.name):
        allowed += allowance.variables
    withheld = list(agent.settings.unset_env)
    for driver in built_in_drivers():
        withheld += [key for key in driver.key_variables if not any(fnmatchcase(key, word) for word in allowed)]
    return Agent(agent.name, replace(agent.settings, unset_env=tuple(withheld)))
