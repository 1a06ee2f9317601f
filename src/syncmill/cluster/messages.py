"""What coordinators and workers tell each other. Each side reads the other's words as input."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from syncmill.agents.choice import Choice
from syncmill.agents.driver import Reply
from syncmill.agents.mailbox import Heard
from syncmill.config.numbers import Count, Positive, Seconds
from syncmill.config.schema import DriverName
from syncmill.gate.results import GateResult
from syncmill.model import Conversation, Usage
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

FORMAT = 3
"""Raise it with any change that an older reader would get wrong."""

Name = Annotated[str, Meta(pattern=r"^[\w-][\w.-]{0,79}\Z")]
Word = Annotated[str, Meta(pattern=r"^[^-\x00-\x1f][^\x00-\x1f]{0,500}\Z")]
"""A value that no CLI can take for an option."""
Kind = DriverName | Literal["acp", "command"]
Message = TypeVar("Message", bound="Versioned")


def queue_for(agent: str | None, *, sandboxed: bool = False) -> str:
    """Name an agent's queue, or with no agent the gate's. Only a worker whose sandbox works polls a sandboxed one."""
    prefix = "syncmill.sandboxed" if sandboxed else "syncmill"
    return f"{prefix}.agent.{agent}" if agent else f"{prefix}.gate"


def worker_queue(worker: str) -> str:
    """Name one worker's own queue, for conversations that only it can carry on."""
    return f"syncmill.worker.{worker}"


MESSAGE_SIGNAL = "syncmill.message"
"""Tells a job's worker the position of a message from the user. The text travels in git."""


def message_ref(job: str, position: int) -> str:
    """Name the ref that holds a message from the user for a job's agent."""
    return f"{job}-message-{position}"


class Unreadable(Problem):
    """A message is malformed, or in a newer format."""


class Versioned(Struct, frozen=True, kw_only=True):
    """A message that says which format it is in."""

    format: int = FORMAT


def read(text: bytes | str, kind: type[Message], what: str) -> Message:
    """Decode a message. Raises Unreadable, which calls it `what`."""
    try:
        found = msgspec.json.decode(text, type=Versioned).format
        if found > FORMAT:
            raise Unreadable(
                f"{what} is in format {found}, and this syncmill reads {FORMAT}",
                "Install the same version of syncmill on every machine.",
            )
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{what} is invalid: {one_line(str(error))}", "Check what else uses this cluster.") from None


# These three pass through Temporal.


class Offer(Versioned, frozen=True):
    """A worker's identity, which Temporal lists for each queue that it polls."""

    worker: Name
    slots: Positive
    agents: dict[Name, Kind]


class Ticket(Versioned, frozen=True):
    """Where a worker finds a job. It holds no prompt and no code."""

    job: Annotated[str, Meta(pattern=r"^[\w-]{1,80}/[\w-]{1,80}\Z")]
    """Its workflow's id, and its ref on the remote."""
    project: Name
    object_format: Literal["sha1", "sha256"]
    takeover_seconds: float
    max_attempts: int


class Beat(Versioned, frozen=True):
    """A worker's sign of life, with what its job is doing."""

    worker: Name
    attempt: int
    activity: str = ""
    usage: Usage | None = None
    model: str | None = None
    """The model that is answering, by which the usage is priced if the worker is lost."""
    heard: tuple[Heard, ...] = ()


# The rest travel in git.


class PromptPart(Struct, frozen=True):
    """A piece of a prompt. The agent's CLI must not act on one that is quoted."""

    text: str
    is_quoted: bool


class Attached(Struct, frozen=True):
    """A file that the user gave with the task."""

    name: Annotated[str, Meta(pattern=r"^\w[\w.-]{0,79}\Z")]
    content: bytes
    is_inherited: bool


class CallJob(Struct, frozen=True, tag="call"):
    """One call to an agent."""

    agent: Name
    prompt: list[PromptPart]
    read_only: bool
    needs_setup: bool
    in_workflow: bool
    patches: dict[Annotated[str, Meta(pattern=r"^[A-Z]\Z")], bytes]
    resume: Conversation | None
    fork: bool
    model: Word | None
    effort: Word | None
    max_turns: Positive | None
    timeout_seconds: Seconds
    output_max_bytes: Positive
    attachments: list[Attached] = []
    choice: Choice = Choice()


class TrialJob(Struct, frozen=True, tag="trial"):
    """One run of the gate."""

    commands: tuple[str, ...]
    timeout_seconds: Seconds
    only: tuple[str, ...]
    report: str | None
    afresh: bool


class Assignment(Versioned, frozen=True):
    """A job, with the project's settings that its workspace needs."""

    setup: tuple[str, ...]
    setup_timeout_seconds: Seconds
    max_changed_bytes: Positive
    needs_sandbox: bool
    """A job can ask for the worker's sandbox, and never lift it."""
    checkouts: tuple[Annotated[str, Meta(pattern=r"^/[^\x00]+\Z")], ...]
    """Where the coordinator has the project. A command that names such a path means the job's files."""
    job: CallJob | TrialJob
    gate_has_network: bool = True
    """A job can take the network from the worker's gate, and never give it."""


class UsersMessage(Versioned, frozen=True):
    """Something that the user has said to a job's agent while it works."""

    text: str


class CallResult(Versioned, frozen=True):
    """An agent's reply and logs. Its files are the commit's."""

    worker: Name
    reply: Reply
    workspace: Count = 0
    was_stopped: bool = False
    left_out: tuple[str, ...] = ()
    logs: dict[Literal["stdout", "stderr", "whole-activity"], str] = {}
    attempt: int = 1


class TrialResult(Versioned, frozen=True):
    """What the gate found."""

    result: GateResult
    outputs: list[str]
    """Each command's output."""
