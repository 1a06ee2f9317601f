"""Taking turns at a project's gate, since two suites that want the same port or database would fail each other."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from syncmill.system.locks import Lock

_POLL_SECONDS = 0.05


class Turns:
    """Lets `most` gates run at once, across all the processes that share a directory."""

    def __init__(self, directory: Path, most: int, name: str = "gate") -> None:
        self._directory = directory
        self._name = name
        self._most = most
        # File locks alone would do, but this keeps a run's own gates in the order of their arrival.
        self._queue = asyncio.Semaphore(most)

    def is_free(self) -> bool:
        """True if a turn could be taken now."""
        lock = None if self._queue.locked() else self._free_lock()
        if lock:
            lock.release()
        return lock is not None

    def is_idle(self) -> bool:
        """True if nobody has a turn, in any process."""
        for number in range(self._most):
            lock = Lock.attempt(self._lock_file(number))
            if lock is None:
                return False
            lock.release()
        return True

    @asynccontextmanager
    async def take_all(self) -> AsyncIterator[None]:
        """Hold every turn, each as soon as it is free."""
        with ExitStack() as held:
            for number in range(self._most):
                while (lock := Lock.attempt(self._lock_file(number))) is None:
                    await asyncio.sleep(_POLL_SECONDS)
                held.enter_context(lock)
            yield

    @asynccontextmanager
    async def take(self, show: Callable[[str], None]) -> AsyncIterator[None]:
        if self._queue.locked():
            show("waiting for the gate")
        async with self._queue:
            while (lock := self._free_lock()) is None:
                show("waiting for another run's gate")
                await asyncio.sleep(_POLL_SECONDS)
            with lock:
                yield

    def _free_lock(self) -> Lock | None:
        for number in range(self._most):
            if lock := Lock.attempt(self._lock_file(number)):
                return lock
        return None

    def _lock_file(self, number: int) -> Path:
        return self._directory / f"{self._name}-{number}.lock"
