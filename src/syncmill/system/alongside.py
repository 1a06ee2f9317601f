"""Running a chore for as long as a block of code takes."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager


@asynccontextmanager
async def alongside(chore: Coroutine[object, object, None]) -> AsyncIterator[None]:
    """Run a chore beside the block, and cancel it at the end. If the chore had failed, its error is raised then.

    Unlike a task group, it lets the block finish, and leaves the block's own errors as they are.
    """
    task = asyncio.create_task(chore)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()
