"""Factory's Droid."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.acp.preset import Preset
from syncmill.agents.driver import CallRequest
from syncmill.agents.loose_json import at, count_at
from syncmill.config.schema import AgentSettings
from syncmill.model import Usage
from syncmill.system.sandbox.homes.home import Home, Relocation

# Which one it uses depends on where the key to it is kept.
_LOGINS = ("auth.v2.file", "auth.v2.keyring", "auth.v2.loginkeychain")


class Droid(Preset):
    """The driver for `droid exec --output-format acp`."""

    program = "droid"
    makers_marks = ("@factory/cli",)
    server_arguments = ("exec", "--output-format", "acp")
    project_config = tuple(
        f".factory/{name}" for name in ("settings.json", "settings.local.json", "hooks.json", "hooks", "mcp.json")
    )
    watches_project_config = True
    key_variables = ("FACTORY_API_KEY",)
    setting_variables = ("FACTORY_HOME_OVERRIDE", "FACTORY_API_BASE_URL", "FACTORY_DROID_AUTO_UPDATE_ENABLED")

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        folder = _home(request.environment)
        temporary = ["logs", "cache", "certs", "state", "temp", "telemetry", "*.lock", "*.pending", "*.tmp-*"]
        temporary.append("host.json.*")
        replaced = [*_LOGINS, "host.json"]  # it does not start unless it can save this machine's identity
        relocation = Relocation("FACTORY_HOME_OVERRIDE", names_parent=True)
        return [Home(folder, ["sessions/"], replaced, temporary=temporary, relocation=relocation)]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_home(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        models = providers.read_settings(_home(environment) / "settings.json").get("customModels")
        return providers.ProviderAccess(
            ["FACTORY_*", *providers.variables_in(" ".join(providers.texts_in(models)))], []
        )

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        has_login = any((_home(environment) / name).exists() for name in (*_LOGINS, "auth.encrypted"))
        return None if has_login or environment.get("FACTORY_API_KEY") else "is not logged in"

    @classmethod
    def screen_arguments(cls, settings: AgentSettings) -> Sequence[str]:
        return ()  # its screen has no flag for a model

    def recorded_totals(self) -> Usage | None:
        name = glob.escape(Path(self.reply.session or "").name)
        for path in _home(self.request.environment).glob(f"sessions/*/{name}.settings.json"):
            tokens = at(providers.read_settings(path), "inclusiveTokenUsage")
            cached = count_at(tokens, "cacheReadTokens")
            tokens_in = count_at(tokens, "inputTokens") + cached + count_at(tokens, "cacheCreationTokens")
            return Usage(tokens_in, cached, count_at(tokens, "outputTokens"))
        return None


def _home(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "FACTORY_HOME_OVERRIDE", "") / ".factory"
