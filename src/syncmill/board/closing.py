"""The block with which an agent may end its reply. It is a request, and proves nothing."""

import re
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill.agents.answers import json_values
from syncmill.engine.briefing import shortened
from syncmill.model import Call, Candidate
from syncmill.system.text import one_line, printable

# It holds no example, which an agent that repeats its prompt would seem to have written.
INVITATION = (
    "This task is an item on a work board. You may end your reply with a code block whose language is "
    "syncmill-board, holding one JSON object with any of these keys: state (done, review or blocked), "
    "handoff (what whoever works next should know), outputs (a list of what you made), "
    "human_required (true if a person must step in) and blocked_reason."
)

_OPENING = re.compile(r"(?:```|~~~)[ \t]*(?:json[ \t]+)?syncmill-board\b", re.IGNORECASE)
_HANDOFF_CHARACTERS = 8000
_OUTPUTS_MAX = 50


class Closing(Struct, frozen=True):
    """What an agent asks for its item, and hands on to the next."""

    state: Literal["done", "review", "blocked"] | None = None
    handoff: str = ""
    outputs: tuple[str, ...] = ()
    human_required: bool = False
    blocked_reason: str = ""

    @property
    def asks_to_stop(self) -> bool:
        return self.human_required or self.state == "blocked"


def read_closing(calls: list[Call], winner: Candidate | None) -> Closing:
    """Read the winner's last closing block, or anyone's if there is no winner.

    The agents whose work it was built on can ask to stop, and no more.
    """
    closing = Closing()
    stop = None
    for call in calls:
        block = _last_block(call.reply) if call.candidate else None
        if block is None:
            continue
        if winner is None or call.candidate == winner.id:
            closing = block
        elif call.candidate in winner.after and block.asks_to_stop:
            stop = block
    return stop or closing


def _last_block(reply: str) -> Closing | None:
    """Read a reply's last closing block, if it has one."""
    _, *blocks = _OPENING.split(reply)
    if not blocks:
        return None
    fields = next(iter(json_values(blocks[-1])), None)
    if isinstance(fields, dict):
        fields = {key: value for key, value in fields.items() if value is not None}
        if isinstance(fields.get("outputs"), str):
            fields["outputs"] = [fields["outputs"]]
    try:
        closing = msgspec.convert(fields, Closing, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        # It may have been a call for help, so nothing builds on this work until someone has looked.
        return Closing(human_required=True, blocked_reason=one_line(f"its closing block is unreadable: {error}"))
    return replace(
        closing,
        handoff=shortened(printable(closing.handoff), _HANDOFF_CHARACTERS),
        outputs=tuple(map(one_line, closing.outputs[:_OUTPUTS_MAX])),
        blocked_reason=one_line(closing.blocked_reason, 1000),
    )
