"""Passing the user's messages to an agent while one launch of it works."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from syncmill.agents.driver import Driver, Invocation
from syncmill.agents.mailbox import Letter, Mailbox, Way
from syncmill.system import process

_ANSWER_SECONDS = 3
_INTERRUPT_SECONDS = 5
_POLL_SECONDS = 0.05
_PREFACE = "The user has sent this while you were working. Take it into account, and finish the task:"


def as_told(letters: Sequence[Letter]) -> str:
    """Word messages for an agent that is in the middle of its task."""
    return "\n\n".join([_PREFACE, *(letter.text for letter in letters)])


class Steering:
    """Runs beside an agent's process. It gives the driver each message, or interrupts one that cannot take it."""

    def __init__(self, mailbox: Mailbox, on_heard: Callable[[Sequence[Letter], Way], None]) -> None:
        self._mailbox = mailbox
        self._on_heard = on_heard
        self.has_interrupted = False
        self.driver: Driver | None = None
        """The driver of the launch, once there is a process."""

    def talker(self, driver: Driver, invocation: Invocation) -> process.Talker:
        """Return what runs beside the process: this, and any dialogue that the driver holds."""
        self.driver = driver

        async def talk(agent: process.Handle) -> None:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._pass_messages_on(driver, agent))
                if invocation.talk:
                    await invocation.talk(agent)
                else:
                    agent.close_stdin()

        return talk

    async def _pass_messages_on(self, driver: Driver, agent: process.Handle) -> None:
        while True:
            letters = await self._mailbox.arrived()
            if _is_over(driver):
                return
            if not await driver.steer(as_told(letters)):
                break
            self._on_heard(letters, driver.steering)

        await _wait_for_an_answer(driver)
        if _is_over(driver):
            return
        self.has_interrupted = True
        with suppress(TimeoutError):
            await asyncio.wait_for(driver.interrupt(), _INTERRUPT_SECONDS)
        # One that ended its turn in good order may still be saving its conversation.
        agent.stop_in(driver.exit_grace_seconds if driver.reply.finished else 0)


def _is_over(driver: Driver) -> bool:
    return driver.reply.finished or driver.reply.failure is not None


async def _wait_for_an_answer(driver: Driver) -> None:
    """Give the model a moment to respond. Until it has, the CLI may not have saved the prompt."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_ANSWER_SECONDS):
            while driver.can_resume and not driver.has_answered:
                await asyncio.sleep(_POLL_SECONDS)
