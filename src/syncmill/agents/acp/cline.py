"""Cline. Its JSON mode cannot resume a conversation, so it is driven over ACP."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.acp.preset import Preset
from syncmill.agents.driver import CallRequest
from syncmill.agents.loose_json import at, count_at, list_at, number_at, text_at
from syncmill.agents.model_driver import add_usage
from syncmill.model import Usage
from syncmill.system.sandbox.homes.home import Home, Relocation

_LOGIN = "providers.json"


class Cline(Preset):
    """The driver for `cline --acp`."""

    program = "cline"
    makers_marks = ("@cline/cli", "node_modules/cline/", "/cline/bin/cline")
    server_arguments = ("--acp",)
    project_config = (".clinerules/hooks", ".cline/hooks", ".cline/plugins")
    takes_effort = False
    key_variables = ("CLINE_API_KEY",)
    setting_variables = ("CLINE_DIR", "CLINE_DATA_DIR", "CLINE_PROVIDER", "CLINE_MODEL", "CLINE_TELEMETRY_DISABLED")

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        data = _data(request.environment)
        # Its databases hold schedules too, which its hub would run outside the sandbox.
        temporary = ["db", "logs", "locks", "cache", "teams"]
        login = Relocation("CLINE_PROVIDER_SETTINGS_PATH", names_file=_LOGIN)
        return [
            Home(data, ["sessions/"], temporary=temporary, relocation=Relocation("CLINE_DATA_DIR")),
            Home(data / "settings", logins=[_LOGIN], temporary=["*.lock"], relocation=login),
        ]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_data(environment)]

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        name = text_at(_provider(environment), "provider")
        return providers.joined(
            [providers.ProviderAccess(["CLINE_*"], []), providers.of_providers(environment, [name])]
        )

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        return None if _provider(environment) or environment.get("CLINE_API_KEY") else "is not logged in"

    async def prepare(self, program: Sequence[str]) -> None:
        await super().prepare(program)
        await self.take_turn_to_renew(_data(self.request.environment) / "settings" / _LOGIN)

    def variables(self) -> Mapping[str, str]:
        # By default it hands the work to a hub that is already running, and so is outside the sandbox.
        variables = {"CLINE_SESSION_BACKEND_MODE": "local", "CLINE_NO_AUTO_UPDATE": "1"}
        environment = self.request.environment
        provider = _provider(environment)
        if name := text_at(provider, "provider"):
            variables["CLINE_PROVIDER"] = name
        # A resumed session gets the tools that suit this model. One that its catalogue lacks is ignored here.
        if model := self.wanted_model():
            variables["CLINE_MODEL"] = model
        # As a server it finds an account by itself, but refuses to start on a saved key or on a provider with none.
        if name and not (at(provider, "auth") or environment.get("CLINE_API_KEY")):
            named_key = environment.get(f"{name.upper().replace('-', '_')}_API_KEY")
            variables["CLINE_API_KEY"] = text_at(provider, "apiKey") or named_key or "none"
        return variables

    def wanted_model(self) -> str | None:
        # As a server it would take the provider's default, and not the model that the user has saved.
        environment = self.request.environment
        return self.settings.model or environment.get("CLINE_MODEL") or text_at(_provider(environment), "model") or None

    def recorded_totals(self) -> Usage | None:
        folder = _data(self.request.environment) / "sessions" / Path(self.reply.session or "").name
        totals = Usage()
        for path in folder.glob("*.messages.json"):
            for message in list_at(providers.read_settings(path), "messages"):
                metrics = at(message, "metrics")
                tokens_in, cached = count_at(metrics, "inputTokens"), count_at(metrics, "cacheReadTokens")
                used = Usage(tokens_in, cached, count_at(metrics, "outputTokens"), number_at(metrics, "cost") or None)
                totals = add_usage(totals, used)
        return totals


def _data(environment: Mapping[str, str]) -> Path:
    named = providers.files_named(environment, "CLINE_DATA_DIR")
    return named[0] if named else providers.folder_named(environment, "CLINE_DIR", ".cline") / "data"


def _provider(environment: Mapping[str, str]) -> object:
    """The saved settings of the provider that the user has chosen, or None."""
    saved = providers.read_settings(_data(environment) / "settings" / _LOGIN)
    name = environment.get("CLINE_PROVIDER") or text_at(saved, "lastUsedProvider")
    return at(saved, "providers", name, "settings")
