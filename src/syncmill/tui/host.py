"""What views and forms may ask of the application around them. `Shell` provides it."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from syncmill.system.itself import Ended
from syncmill.tui.command import Command
from syncmill.tui.reader import Reader


class Host(Protocol):
    read: Reader
    drafts: dict[str, str]

    def wake(self) -> None: ...

    async def open(self, view: Any) -> None: ...

    async def started(self, job: Mapping[str, Any]) -> None: ...

    def notify(self, message: str, **options: Any) -> None: ...

    def run_command(self, command: Command, ended: Callable[[str | None], None] | None = None) -> None: ...

    async def call(self, command: Command) -> Ended: ...

    def hand_over(self, command: Command) -> None: ...
