"""The files and variables that point Copilot, Pi, Cline, Vibe, Kilo and Droid at the stub."""

from __future__ import annotations

from .wires import Json

SetUp = tuple[dict[str, str | Json], dict[str, str]]


def _copilot(url: str, logged_in: bool) -> SetUp:
    variables = {"COPILOT_AUTO_UPDATE": "false"}
    if logged_in:
        variables |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": "stub-copilot",
            "COPILOT_MODEL": "stub-model",
        }
    return {".copilot/config.json": {}}, variables


def _pi(url: str, logged_in: bool) -> SetUp:
    files: dict[str, str | Json] = {".pi/agent/settings.json": {}}
    if logged_in:
        models = [{"id": "stub-model"}, {"id": "other-model", "reasoning": True}]
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "stub-pi", "models": models}
        files[".pi/agent/models.json"] = {"providers": {"stub": provider}}
        files[".pi/agent/settings.json"] = {"defaultProvider": "stub", "defaultModel": "stub-model"}
    return files, {"PI_OFFLINE": "1"}


def _cline(url: str, logged_in: bool) -> SetUp:
    document: Json = {"version": 1, "providers": {}}
    if logged_in:
        settings = {"provider": "openai-compatible", "apiKey": "stub-cline", "model": "stub-model"}
        entry = {"settings": settings | {"baseUrl": f"{url}/v1"}, "updatedAt": "2026-01-01T00:00:00.000Z"}
        document["providers"] = {"openai-compatible": entry | {"tokenSource": "manual"}}
        document["lastUsedProvider"] = "openai-compatible"
    quiet = {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1"}
    return {".cline/data/settings/providers.json": document}, quiet


def _vibe(url: str, logged_in: bool) -> SetUp:
    config = f"""\
active_model = "stub-model"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false

[[providers]]
name = "stub"
api_base = "{url}/v1"
api_key_env_var = "VIBE_STUB_KEY"
api_style = "openai"
backend = "generic"
"""
    for model in ("stub-model", "other-model"):
        config += f'\n[[models]]\nname = "{model}"\nprovider = "stub"\nalias = "{model}"\n'
    return {".vibe/config.toml": config, ".vibe/.env": "VIBE_STUB_KEY=stub-vibe\n" if logged_in else ""}, {}


def _kilo(url: str, logged_in: bool) -> SetUp:
    config: Json = {"autoupdate": False, "enabled_providers": ["stub"]}
    if logged_in:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "stub-kilo"},
            "models": {"stub-model": {}, "other-model": {}},
        }
        config |= {"model": "stub/stub-model", "provider": {"stub": provider}}
    quiet = dict.fromkeys(("KILO_DISABLE_AUTOUPDATE", "KILO_DISABLE_MODELS_FETCH", "KILO_DISABLE_LSP_DOWNLOAD"), "1")
    return {".config/kilo/kilo.json": config}, quiet | {"KILO_TELEMETRY_LEVEL": "off"}


def _droid(url: str, logged_in: bool) -> SetUp:
    settings: Json = {"cloudSessionSync": False}
    if logged_in:
        provider = {"provider": "generic-chat-completion-api", "baseUrl": f"{url}/v1", "apiKey": "stub-droid"}
        names = ("stub", "other")
        settings["customModels"] = [provider | {"model": f"{name}-model", "displayName": name} for name in names]
        settings["sessionDefaultSettings"] = {"model": "custom:stub-0"}
    variables = {"FACTORY_API_BASE_URL": url, "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"}
    return {".factory/settings.json": settings}, variables | ({"FACTORY_API_KEY": "stub-factory"} if logged_in else {})


MORE_AGENTS = {"copilot": _copilot, "pi": _pi, "cline": _cline, "vibe": _vibe, "kilo": _kilo, "droid": _droid}
