"""Running coroutines so that an interrupt lets each of them clean up."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from syncmill.system.git import abort_running_git

Result = TypeVar("Result")


def run_interruptibly(work: Coroutine[Any, Any, Result]) -> Result:
    """Ctrl-C, SIGTERM or SIGHUP cancels the work, and raises KeyboardInterrupt when it has ended.

    Another one ends any git that the clean-up is waiting for.
    """
    # Under nohup a signal is ignored, and stays so.
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    handlers = {number: handler for number, handler in handlers.items() if handler != signal.SIG_IGN}

    async def supervised() -> Result:
        task = asyncio.ensure_future(work)
        for number in handlers:
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: abort_running_git() if task.cancelling() else task.cancel()
            )
        return await task

    try:
        return asyncio.run(supervised())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


async def in_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """A thread cannot be stopped, so a cancellation waits for it: its caller may be holding its locks."""
    future = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


async def together(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Run coroutines at once. If one raises, the others are cancelled and awaited before its error rises."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        error = errors.exceptions[0]
    else:
        return [task.result() for task in tasks]
    raise error
