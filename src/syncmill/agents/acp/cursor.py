"""Cursor's CLI, as its documentation describes it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.acp.preset import Preset
from syncmill.agents.driver import CallRequest
from syncmill.agents.model_driver import option
from syncmill.system.sandbox.homes.home import Home, Relocation


class Cursor(Preset):
    """The driver for `cursor-agent acp`. Its other name, `agent`, could be any program's."""

    program = "cursor-agent"
    project_config = (".cursor/hooks.json", ".cursor/mcp.json", ".cursor/cli.json", ".claude/settings.json")
    watches_project_config = True
    key_variables = ("CURSOR_API_KEY", "CURSOR_AUTH_TOKEN")
    setting_variables = ("CURSOR_CONFIG_DIR",)
    login_check = ("status",)

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        folder = request.folder("CURSOR_CONFIG_DIR", ".cursor")
        login = _login(request.environment)
        state = ["chats/", "acp-sessions/"]
        return [
            # `projects` records which folders and servers the user trusts.
            Home(folder, state, temporary=["projects"], relocation=Relocation("CURSOR_CONFIG_DIR")),
            Home(login.parent, state, [login.name], relocation=Relocation("XDG_CONFIG_HOME", names_parent=True)),
        ]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return [_login(environment)]

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        return exit_code == 0 and not any(words in output.lower() for words in ("not logged in", "not authenticated"))

    def arguments(self) -> Sequence[str]:
        # Its options come before the command.
        return [*option("--model", self.settings.model), *self.settings.args, "acp"]

    def wanted_model(self) -> str | None:
        return None  # a session names its models with their parameters, and the flag takes the plain name


def _login(environment: Mapping[str, str]) -> Path:
    return providers.folder_named(environment, "XDG_CONFIG_HOME", ".config") / "cursor/auth.json"
