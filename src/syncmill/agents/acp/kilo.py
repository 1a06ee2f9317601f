"""Kilo."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from syncmill.agents import providers
from syncmill.agents.acp.preset import Preset
from syncmill.agents.driver import CallRequest
from syncmill.agents.opencode import OpenCode, is_retry, logged_error
from syncmill.model import Usage
from syncmill.system import debug
from syncmill.system.sandbox.homes.home import Home

_TOTALS = """
SELECT total(tokens_input + tokens_cache_read + tokens_cache_write), total(tokens_cache_read),
       total(tokens_output + tokens_reasoning), total(cost)
FROM session WHERE :session IN (id, parent_id)
"""


class _AsOpenCode(OpenCode):
    """Kilo is a fork of OpenCode, and has the same folders, settings and variables under its own name."""

    program = "kilo"
    key_variables = ("KILO_API_KEY", *OpenCode.key_variables[1:])
    project_config = (*OpenCode.project_config, "kilo.json", "kilo.jsonc", ".kilo", ".kilocode")


class Kilo(Preset):
    """The driver for `kilo acp`."""

    program = "kilo"
    makers_marks = ("@kilocode/",)
    server_arguments = ("acp", "--print-logs", "--log-level", "INFO")
    project_config = _AsOpenCode.project_config
    key_variables = _AsOpenCode.key_variables
    setting_variables = ("KILO_CONFIG*", "KILO_PERMISSION", "KILO_DISABLE_*", "KILO_TELEMETRY_LEVEL")
    login_check = ("models",)

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        # No prompt starts unless it can note the session here.
        policies = request.folder("XDG_STATE_HOME", ".local/state") / "kilo-sandbox-policy"
        return [*_AsOpenCode.homes(request), Home(policies, ["./"])]

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        return _AsOpenCode.login_paths(environment)

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> providers.ProviderAccess:
        return _AsOpenCode.provider_access(environment, model)

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        return _AsOpenCode.logged_in(exit_code, output)

    async def prepare(self, program: Sequence[str]) -> None:
        await super().prepare(program)
        await self.take_turn_to_renew(self._data() / "auth.json")

    def variables(self) -> Mapping[str, str]:
        # A daemon that is already running would do the work outside the sandbox.
        return {**_AsOpenCode(self.request).launch().environment, "KILO_NO_DAEMON": "1"}

    def on_stderr(self, line: str) -> None:
        super().on_stderr(line)
        if is_retry(line) and (error := logged_error(line)):
            self.retrying(error, None)

    def recorded_totals(self) -> Usage | None:
        """Its answer to a prompt counts only the last request of the turn."""
        database = self._data() / "kilo.db"
        if database.is_file():
            with debug.ignoring("reading Kilo's usage", sqlite3.Error):
                with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
                    row = connection.execute(_TOTALS, {"session": self.reply.session}).fetchone()
                return Usage(int(row[0]), int(row[1]), int(row[2]), row[3] or None)
        return None

    def _data(self) -> Path:
        return self.request.folder("XDG_DATA_HOME", ".local/share") / "kilo"
