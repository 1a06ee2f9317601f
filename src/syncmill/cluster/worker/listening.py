"""A worker's side of the user's messages: Temporal says that there is one, and the git remote has its text."""

import asyncio

from temporalio import activity
from temporalio.service import RPCError

from syncmill.agents.mailbox import Letter, Mailbox
from syncmill.cluster.commits import unpack
from syncmill.cluster.exchange import Exchange, NoRemote
from syncmill.cluster.messages import MESSAGE_SIGNAL, Unreadable, UsersMessage, message_ref, read
from syncmill.snapshots.store import Store
from syncmill.system import debug
from syncmill.system.tasks import in_thread

_RETRY_SECONDS = 2


async def listen(job: str, store: Store, exchange: Exchange, mailbox: Mailbox) -> None:
    """Put each message for the current job in its mailbox, until this is cancelled.

    The job's history is read from its start, so a worker that takes a job over gets the earlier messages too.
    """
    client = activity.client()
    while True:
        with debug.ignoring("fetching a message for a job", RPCError, NoRemote, Unreadable):
            async for event in client.get_workflow_handle(job).fetch_history_events(wait_new_event=True):
                signal = event.workflow_execution_signaled_event_attributes
                if signal.signal_name == MESSAGE_SIGNAL:
                    match await client.data_converter.decode(signal.input.payloads):
                        case [int(position)]:
                            mailbox.put(await _fetch(job, position, store, exchange))
        await asyncio.sleep(_RETRY_SECONDS)


async def _fetch(job: str, position: int, store: Store, exchange: Exchange) -> Letter:
    name = message_ref(job, position)
    try:
        packed = await in_thread(unpack, store, await exchange.get(name))
    finally:
        exchange.forget(name)
    return Letter(position, read(packed.message, UsersMessage, "the user's message").text)
