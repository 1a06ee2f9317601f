"""What the user has said to a run while it worked, and who has heard it."""

from typing import Literal, cast

from msgspec import Struct

from syncmill.state.messages import Messages
from syncmill.state.project import Project
from syncmill.views.timestamps import timestamp

_Way = Literal["mid_turn", "interrupted", "next_turn"]
_HOW = {"mid_turn": "in mid-turn", "interrupted": "which was interrupted for it", "next_turn": "at the start of a turn"}


class DeliveryView(Struct, frozen=True):
    """One agent's hearing of a message."""

    agent: str
    """The agent."""
    candidate: str | None
    """The id of the candidate that it was making, if any."""
    call: int
    """The number of the call."""
    how: _Way
    """`mid_turn` if its turn went on, `interrupted` if that was ended early and resumed, or else `next_turn`."""
    time: str
    """When, in ISO 8601."""


class MessageView(Struct, frozen=True):
    """Something that you said to a run while it worked."""

    number: int
    """Its place among the run's messages, from 1."""
    run: str
    """The run's id."""
    text: str
    """What you said, with any secrets masked."""
    to: str | None
    """The agent or the candidate that it is for. Null if it is for all."""
    sent: str
    """When it was sent, in ISO 8601."""
    deliveries: tuple[DeliveryView, ...]
    """Who has heard it so far."""


def message_views(project: Project, run_id: str) -> tuple[MessageView, ...]:
    """Read a run's messages, oldest first."""
    store = Messages(project.database, project.run_store)
    messages = store.of(run_id)
    if not messages:
        return ()
    deliveries = store.deliveries(run_id)
    calls = {call.number: call for call in project.run_store.calls(run_id)}
    views = []
    for number, message in enumerate(messages, 1):
        heard = [(each, calls[each.call]) for each in deliveries if each.message == message.position]
        delivered = tuple(
            DeliveryView(call.agent, call.candidate, call.number, cast(_Way, each.way), timestamp(each.time))
            for each, call in heard
        )
        views.append(MessageView(number, run_id, message.masked, message.recipient, timestamp(message.time), delivered))
    return tuple(views)


def heard_in_words(message: MessageView) -> str:
    """Write a message, and below it who has heard it."""
    lines = [f"To {message.to}: {message.text}" if message.to else message.text]
    for delivery in message.deliveries:
        lines.append(f"  heard by {delivery.agent} in call {delivery.call}, {_HOW[delivery.how]}")
    return "\n".join(lines if message.deliveries else [*lines, "  not heard yet"])


def sent_in_words(message: MessageView) -> str:
    """Say that a message is on its way."""
    whom = f"{message.to} in run {message.run}" if message.to else f"the agents of run {message.run}"
    return f"Sent to {whom}. `syncmill logs {message.run}` shows who has heard it."
