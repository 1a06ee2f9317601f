"""What views and forms may ask of the application around them. `Shell` provides it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from syncmill.api.action import Action, Result
from syncmill.system.problem import Problem
from syncmill.tui.reader import Reader
from syncmill.tui.review import Review
from syncmill.tui.submission import Submission


class Host(Protocol):
    """The application, as its views and forms see it. `Shell` documents each member."""

    read: Reader
    drafts: dict[str, str]

    @property
    def reviews(self) -> Mapping[str, Review]: ...

    def wake(self) -> None: ...

    async def open(self, view: Any) -> None: ...

    async def show_run(self, name: str) -> None: ...

    async def show_row(self, tab: str, name: str) -> None: ...

    def lend_terminal(self, arguments: Sequence[str], command: Sequence[str]) -> None: ...

    def notify(self, message: str, **options: Any) -> None: ...

    def notify_problem(self, problem: Problem) -> None: ...

    def submit(self, submission: Submission[Any], ended: Callable[[Problem | None], None] | None = None) -> None: ...

    async def result_of(self, action: Action[Result]) -> Result: ...

    def attach_to_room(self, name: str) -> None: ...

    def attach_to_session(self, name: str) -> None: ...
