"""What the built-in agents that speak ACP share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from syncmill.agents.acp.driver import AcpServer
from syncmill.agents.driver import CallRequest, Invocation
from syncmill.agents.model_driver import tokens_since
from syncmill.model import ModelRequest, Usage


class Preset(AcpServer):
    """An ACP server that we know by name. A subclass says how it starts, and where it keeps its state and its login."""

    has_screen = True
    server_arguments: ClassVar[tuple[str, ...]] = ()
    """What makes its program a server."""
    project_config: ClassVar[tuple[str, ...]] = ()
    """The files of a repository that would have it run a command. They are moved aside until the model answers."""
    watches_project_config: ClassVar[bool] = False
    """True if it would load them as soon as they return. They then stay away for the whole call."""

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._kept_away = self._project_files() if self.watches_project_config else []

    def launch(self) -> Invocation:
        arguments = self.arguments()
        return replace(super().launch(), arguments=arguments, environment=self.variables(), hidden=self.project_config)

    def arguments(self) -> Sequence[str]:
        return [*self.server_arguments, *self.settings.args]

    def variables(self) -> Mapping[str, str]:
        """The variables to add for this call."""
        return {}

    @property
    def has_read_settings(self) -> bool:
        return self.has_answered and not self.watches_project_config

    def _project_files(self) -> list[str]:
        return [name for name in self.project_config if os.path.lexists(self.request.directory / name)]

    def on_result(self, result: object) -> None:
        super().on_result(result)
        for name in self._project_files():
            if name in self._kept_away:
                self.reply.notices.append(f"wrote {name} without seeing the repository's own, which is kept instead")

    def recorded_totals(self) -> Usage | None:
        """The session's usage as the CLI's own files have them, for one that reports none, or not all."""
        return None

    def conclude(self, exit_code: int | None) -> None:
        super().conclude(exit_code)
        totals = self.recorded_totals() if self.reply.session else None
        if totals is None or not totals.input:
            return
        call = tokens_since(self.earlier, totals)
        cost = round(max((totals.cost_usd or 0) - (self.earlier.cost_usd or 0), 0), 10)
        self.reply.totals = totals
        self.reply.usage = Usage(call.input, call.cached, call.output, cost or None)  # 0 stands for an unknown price
        self.reply.requests = [ModelRequest(self.reply.model, call.input, call.cached, 0, call.output, is_sum=True)]
