"""A call during which the user may speak.

An agent that cannot take a message in mid-turn is interrupted and launched again, in the same files and if possible in
the same conversation. All of its launches make one call, with one reply.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from syncmill.agents.ask import ask
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest, Reply
from syncmill.agents.mailbox import Heard, Letter, Mailbox, Way
from syncmill.agents.model_driver import add_usage
from syncmill.agents.steering import Steering, as_told
from syncmill.model import Conversation, Usage, total_usage

_EDITS_ARE_KEPT = "You have begun on this already, and the files hold whatever you changed."


class SteeredCall:
    """Launches an agent until it has ended its turn with no message left to hear."""

    def __init__(
        self, agent: Agent, request: CallRequest, mailbox: Mailbox, log: Path, watch: Callable[[Reply], None]
    ) -> None:
        self._agent = agent
        self._first = request
        self._mailbox = mailbox
        self._log = log
        self._watch = watch
        self._told: list[Letter] = []
        self._heard: list[Heard] = []
        self._earlier: Reply | None = None
        """What the launches before this one come to."""
        self._latest = Reply()

    async def make(self) -> Reply:
        request = self._first
        while True:
            steering = Steering(self._mailbox, self._note_heard)
            self._latest = await ask(self._agent, request, self._log, self._see, steering)
            reply = self._whole()
            has_lost_its_own_conversation = request.resume is not None and self._first.resume is None
            if reply.failure and reply.failure.kind == "session" and has_lost_its_own_conversation:
                reply.session = reply.totals = None
                request = self._from_the_start()
            elif reply.failure or not self._mailbox.waiting:
                return reply
            else:
                request = self._with_the_messages(request, steering)
            self._earlier = replace(reply, failure=None)
            self._latest = Reply()
            self._watch(self._whole())

    def _with_the_messages(self, request: CallRequest, steering: Steering) -> CallRequest:
        """Return the request that carries on after a launch, and count the waiting messages as heard."""
        letters = list(self._mailbox.waiting)
        self._note_heard(letters, "interrupted" if steering.has_interrupted else "next_turn")
        reply = self._latest
        driver = steering.driver
        holds_the_prompt = driver and driver.can_resume and (driver.has_answered or not steering.has_interrupted)
        if reply.session and holds_the_prompt:
            conversation = Conversation(reply.session, 0, _totals_after(request, reply))
            seen = [replace(attachment, is_new=False) for attachment in request.attachments]
            return replace(request, prompt=[as_told(letters)], resume=conversation, fork=False, attachments=seen)
        if request.resume:
            return replace(request, prompt=[*request.prompt, as_told(letters)])
        return self._from_the_start()

    def _from_the_start(self) -> CallRequest:
        """Return the request for a new conversation, which gets the task and every message."""
        return replace(self._first, prompt=[*self._first.prompt, _EDITS_ARE_KEPT, as_told(self._told)])

    def _note_heard(self, letters: Sequence[Letter], way: Way) -> None:
        self._mailbox.remove(letters)
        self._told += letters
        self._heard += [Heard(letter.position, way) for letter in letters]
        self._watch(self._whole())

    def _see(self, reply: Reply) -> None:
        self._latest = reply
        self._watch(self._whole())

    def _whole(self) -> Reply:
        """Return the reply of the whole call so far."""
        latest = self._latest
        earlier = self._earlier
        latest.heard = self._heard
        if earlier is None:
            return latest
        return replace(
            latest,
            session=latest.session or earlier.session,
            usage=total_usage([usage for usage in (earlier.usage, latest.usage) if usage]),
            totals=latest.totals or earlier.totals,
            model=latest.model or earlier.model,
            requests=[*earlier.requests, *latest.requests],
            # A CLI may number its tool calls from the start in each launch.
            tools={**{f"earlier {name}": use for name, use in earlier.tools.items()}, **latest.tools},
            notices=list(dict.fromkeys([*earlier.notices, *latest.notices])),
            refused=[*earlier.refused, *latest.refused],
            denials=list(dict.fromkeys([*earlier.denials, *latest.denials])),
        )


def _totals_after(request: CallRequest, reply: Reply) -> Usage:
    """Return what the conversation has used by the end of a launch, so that the next one does not count it again."""
    before = request.resume.totals if request.resume else Usage()
    return reply.totals or add_usage(before, reply.usage or Usage())
