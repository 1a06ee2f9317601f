"""Reading the project in a thread, so that neither git nor a busy database holds up the screen."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from syncmill.board.claims import reclaim_abandoned
from syncmill.config.load import load
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.state.project import Project
from syncmill.system.problem import Problem

Found = TypeVar("Found")
Asked = ParamSpec("Asked")


class Reader:
    """Calls a function with the project, in a thread of its own."""

    def __init__(self, project: Project) -> None:
        # A SQLite connection belongs to the thread that opened it.
        self._project = Project(project.checkout, project.loaded)
        self._thread = ThreadPoolExecutor(1)

    async def __call__(
        self, read: Callable[Concatenate[Project, Asked], Found], *arguments: Asked.args, **options: Asked.kwargs
    ) -> Found:
        try:
            return await asyncio.wrap_future(self._thread.submit(read, self._project, *arguments, **options))
        except (OSError, sqlite3.DatabaseError) as error:
            raise Problem(str(error), "`syncmill doctor` may show why.") from None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def catch_up(project: Project) -> None:
    """Do what every command does first. If the settings are broken, the last good ones stay in use."""
    recover_dead_runs(project)
    reclaim_abandoned(project)
    project.loaded = load(project.checkout.root)
    project.settings = project.loaded.settings
