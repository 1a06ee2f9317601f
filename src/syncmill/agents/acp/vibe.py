"""Mistral Vibe."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.acp.preset import Preset
from syncmill.agents.driver import CallRequest, Event, Invocation, Prompt, Quoted
from syncmill.agents.loose_json import at, count_at, text_at
from syncmill.config.schema import AgentSettings
from syncmill.model import Usage
from syncmill.system.sandbox.homes.home import Home, Relocation

_INSTRUCTIONS_MAX_BYTES = 256 << 10


class Vibe(Preset):
    """The driver for `vibe-acp`, which is installed beside `vibe`."""

    program = "vibe"
    makers_marks = ("mistral-vibe", "from vibe.cli", "from vibe.acp")
    project_config = (".vibe",)
    key_variables = ("MISTRAL_API_KEY",)
    setting_variables = ("VIBE_HOME", "VIBE_ACTIVE_MODEL", "VIBE_ENABLE_*")

    def __init__(self, request: CallRequest) -> None:
        super().__init__(_with_instructions(request))
        self._server: Sequence[str] = ()
        self._totals: Usage | None = None

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        home = _home(request.environment)
        return [Home(home, ["logs/"], temporary=["vibehistory"], relocation=Relocation("VIBE_HOME"))]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_home(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        return providers.ProviderAccess(["VIBE_*", *cls.key_variables, *filter(None, _key_names(environment))], [])

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        known = {**providers.read_dotenv(_home(environment) / ".env"), **environment}
        has_key = any(not name or known.get(name) for name in (*cls.key_variables, *_key_names(environment)))
        may_have_keyring = sys.platform == "darwin" or "DBUS_SESSION_BUS_ADDRESS" in environment
        return None if has_key or may_have_keyring else "has no API key"

    @classmethod
    def screen_arguments(cls, settings: AgentSettings) -> Sequence[str]:
        return ()  # it has no flag for a model

    async def prepare(self, program: Sequence[str]) -> None:
        await super().prepare(program)
        if os.path.basename(program[-1]) != self.program:
            return
        self._server = [*program[:-1], f"{program[-1]}-acp"]
        if len(program) == 1 and not os.path.exists(self._server[0]):
            self._server = [f"{os.path.realpath(program[0])}-acp"]

    def launch(self) -> Invocation:
        return replace(super().launch(), program=self._server)

    def variables(self) -> Mapping[str, str]:
        # A model that is chosen within the session is saved as the user's default.
        return {"VIBE_ACTIVE_MODEL": self.settings.model} if self.settings.model else {}

    def on_event(self, event: Event) -> None:
        if at(event, "method") == "_session/retrying":
            detail = text_at(event, "params", "detail")
            status = detail.removeprefix("HTTP ")
            self.retrying(detail, None, int(status) if status.isdecimal() else None)
        super().on_event(event)

    def on_update(self, update: object) -> None:
        super().on_update(update)
        # Its figures are the whole session's, even those that answer one prompt.
        stats = at(update, "_meta")
        if tokens_in := count_at(stats, "promptTokens"):
            cost = self.reply.totals.cost_usd if self.reply.totals else None
            self._totals = Usage(tokens_in, count_at(stats, "cachedTokens"), count_at(stats, "completionTokens"), cost)

    def recorded_totals(self) -> Usage | None:
        return self._totals


def _with_instructions(request: CallRequest) -> CallRequest:
    """Put the repository's AGENTS.md before a conversation's first prompt.

    Vibe reads that only in a trusted folder, where it would also run the repository's hooks and servers.
    """
    path = Path(os.path.realpath(request.directory / "AGENTS.md"))
    if request.resume or not path.is_relative_to(request.directory.resolve()) or not path.is_file():
        return request
    with path.open("rb") as file:
        text = file.read(_INSTRUCTIONS_MAX_BYTES).decode("utf-8-sig", "replace")
    prompt: Prompt = [
        "The repository's AGENTS.md gives these instructions:",
        Quoted(text),
        "Now the task.",
        *request.prompt,
    ]
    return replace(request, prompt=prompt)


def _key_names(environment: Mapping[str, str]) -> list[str]:
    """The variable that holds the key of each provider in its settings. That of a local model is empty."""
    settings = providers.read_settings(_home(environment) / "config.toml")
    return list(providers.texts_in(settings.get("providers"), "api_key_env_var"))


def _home(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "VIBE_HOME", ".vibe")
