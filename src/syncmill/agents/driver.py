"""What a driver is: how to start one CLI, and how to read what it prints."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from syncmill.agents.choice import Choice
from syncmill.agents.mailbox import Heard, Way
from syncmill.agents.providers import ProviderAccess, folder_named
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation, Failure, ModelRequest, ToolUse, Usage
from syncmill.system import process
from syncmill.system.sandbox.homes.home import Home
from syncmill.system.sandbox.policy import SandboxPolicy

Event = dict[str, Any]

REPLY_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Quoted:
    """Text that the user did not type. The CLI must not act on a mention or a command in it."""

    text: str


Prompt = Sequence[str | Quoted]


@dataclass(frozen=True)
class Attachment:
    """A file that the user gave with the task, as a copy that the agent may read."""

    path: Path
    media_type: str
    is_new: bool = True
    """False if the conversation that is resumed has had it."""

    @property
    def is_image(self) -> bool:
        """True for an image to hand to the model. One that it has seen is only a file from then on."""
        return self.is_new and self.media_type.startswith("image/")


@dataclass(frozen=True)
class CallRequest:
    """What one call asks of an agent, and where it runs."""

    prompt: Prompt
    """Its parts are joined with blank lines."""
    directory: Path
    environment: Mapping[str, str]
    settings: AgentSettings
    scratch: Path
    """An empty private directory outside the workspace, which lasts as long as the call."""
    read_only: bool = False
    text_only: bool = False
    """No tools, no instruction files and no saved session: the prompt is all that the model gets."""
    resume: Conversation | None = None
    fork: bool = False
    locks: Sequence[int] = ()
    stash: Path | None = None
    """Where `Invocation.hidden` files wait, if not in `scratch`."""
    sandbox: SandboxPolicy = field(default_factory=SandboxPolicy)
    attachments: Sequence[Attachment] = ()
    """The prompt names each of them. A driver also hands the images to its CLI, so that the model sees them."""
    choice: Choice = field(default_factory=Choice)
    """What of the model and the effort in `settings` the user chose for this run, and so must not be ignored."""

    @property
    def home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home())

    def folder(self, variable: str, default: str) -> Path:
        """The folder that a variable names, or else `default` within the home."""
        return folder_named(self.environment, variable, default)


@dataclass(frozen=True)
class Invocation:
    """How a driver wants its program started for one call."""

    arguments: Sequence[str]
    """What follows the program's name, the user's `args` included."""
    stdin: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables to add."""
    hidden: Sequence[str] = ()
    """Paths to move out of the workspace until the CLI prints an event, and `Driver.has_read_settings`."""
    talk: process.Talker | None = None
    """For a program that holds a dialogue: it gets a handle to write to the process, whose stdin then stays open."""
    later_input: str = ""
    """The prompt, if `talk` sends it."""
    program: Sequence[str] = ()
    """What to start in place of the agent's own command, for a CLI whose server is a second program."""


@dataclass
class Reply:
    """What is known of a call so far. A driver fills it in as lines arrive."""

    text: str = ""
    session: str | None = None
    activity: str = ""
    """A few words on what the agent is doing now."""
    usage: Usage | None = None
    """This call alone."""
    totals: Usage | None = None
    """The whole session, where the CLI reports that; the next call gets it in `CallRequest.resume`."""
    model: str | None = None
    """The model that answered, if the CLI says."""
    requests: list[ModelRequest] = field(default_factory=list)
    """This call's requests to a model, if the CLI reports them one by one."""
    question: str = ""
    """What the agent asked the user with its tool for questions, with any choices. It ends the call."""
    heard: list[Heard] = field(default_factory=list)
    """The user's messages that reached the agent after its prompt."""
    tools: dict[str, ToolUse] = field(default_factory=dict)
    """By the CLI's id for each call."""
    refused: list[str] = field(default_factory=list)
    """Tools that could have changed a file, and that the CLI would not run."""
    denials: list[str] = field(default_factory=list)
    """Every tool call that the CLI would not run, harmless ones too, each with its subject if that is known."""
    notices: list[str] = field(default_factory=list)
    """What the user should know of this call, each to follow the agent's name: "cannot see images"."""
    failure: Failure | None = None
    """Once set, the process is ended: waiting for its retries would gain nothing."""
    exit_code: int | None = None
    """If it exited by itself."""
    finished: bool = False
    """The CLI has printed its result, so it gets only a short while to exit."""


def decode_event(line: bytes | str) -> Event:
    """The JSON object on a line. It is empty for a banner, or a line cut short."""
    for decode in (msgspec.json.decode, _decode_leniently):
        with suppress(ValueError, RecursionError):
            event = decode(line)
            return event if isinstance(event, dict) else {}
    return {}


def _decode_leniently(line: bytes | str) -> object:
    """Decode JSON with broken characters. JavaScript can cut a string inside a surrogate pair."""
    text = line.decode(errors="replace") if isinstance(line, bytes) else line
    return msgspec.json.decode(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))


class Driver:
    """All that syncmill knows of one CLI. The class describes it, and an instance starts and reads one call."""

    program: ClassVar[str] = ""
    """The name of its executable."""
    makers_marks: ClassVar[tuple[str, ...]] = ()
    """If other programs have that name too: texts, one of which is in its executable or in the real path of that."""
    key_variables: ClassVar[tuple[str, ...]] = ()
    """API keys that the CLI takes from the environment."""
    setting_variables: ClassVar[tuple[str, ...]] = ()
    """Patterns for the other variables that it needs even in a workflow, which withholds most of them: where it keeps
    its login, what the user has switched off, and the address that its key is meant for."""
    session_markers: ClassVar[tuple[str, ...]] = ()
    """Variables that it sets for its own shell. A CLI that finds one takes itself for a nested session."""
    has_screen: ClassVar[bool] = True
    """Whether a person can drive it in a terminal."""
    speaks_acp: ClassVar[bool] = False
    """Whether it is a server of the Agent Client Protocol."""
    screen_flags: ClassVar[tuple[str, ...]] = ()
    """Flags for its interactive screen that only some versions know. Each is passed if `--help` lists it."""
    can_resume: ClassVar[bool] = False
    """Whether it can carry on an earlier conversation, whose id it leaves in `reply.session`."""
    can_fork: ClassVar[bool] = False
    """Whether it can do so in a copy, and leave the original as it was."""
    takes_max_turns: ClassVar[bool] = False
    """Whether it is given the setting `max_turns`."""
    states_cost: ClassVar[bool] = False
    """Whether it states a cost for any model, which is then kept whatever the setting `prices` says."""
    takes_effort: ClassVar[bool] = True
    """False if it is known to have no choice of effort."""
    efforts: ClassVar[tuple[str, ...]] = ()
    """The efforts that it takes, if they are the same for every model."""
    login_check: ClassVar[tuple[str, ...]] = ()
    """Arguments that show whether a credential exists, without calling a model."""
    steering: ClassVar[Way] = "mid_turn"
    """How a message reaches the agent, if `steer` takes it."""
    exit_grace_seconds: float = 3
    """How long it may take to exit once its reply is finished."""

    def __init__(self, request: CallRequest) -> None:
        self.request = request
        self.reply = Reply()
        self.sandbox = request.sandbox

    @classmethod
    def homes(cls, request: CallRequest) -> Sequence[Home]:
        """Where the CLI keeps its conversations and its login."""
        return ()

    @classmethod
    def login_paths(cls, environment: Mapping[str, str]) -> list[Path]:
        """All the files and folders that can hold the CLI's credentials, its settings too. They need not exist."""
        return []

    @classmethod
    def provider_access(cls, environment: Mapping[str, str], model: str | None = None) -> ProviderAccess:
        """What the CLI needs beside its login to reach its model, as the user has set it up.

        `model` is the one that syncmill's settings choose, if any: its name may choose the provider.
        """
        return ProviderAccess(list(cls.key_variables), [])

    @classmethod
    def forget_trust(cls, request: CallRequest) -> None:
        """Take back the trust that the user gave this workspace in an earlier session, if no flag can override it."""

    @classmethod
    def screen_arguments(cls, settings: AgentSettings) -> Sequence[str]:
        """The arguments for its interactive screen.

        The user's `args` are left out: they are for the headless mode, whose flags the interactive one may refuse.
        """
        return () if settings.model is None else ("--model", settings.model)

    async def prepare(self, program: Sequence[str]) -> None:
        """Run whatever helper command the launch depends on. A failure set here prevents the launch."""

    def launch(self) -> Invocation:
        """Say how to start the program for this call."""
        raise NotImplementedError

    async def steer(self, text: str) -> bool:
        """Give the working agent a message from the user, and return True once its conversation has taken it.

        It may be called as soon as the process runs, so it waits for whatever it needs, such as the turn's start. It is
        cancelled if the process ends first. On False the agent is interrupted, and resumed with the message.
        """
        return False

    async def interrupt(self) -> None:
        """Have the CLI end its turn in good order, and return when it has. It gets a few seconds for that.

        The process is stopped afterwards, and any failure that this causes is ignored.
        """

    @property
    def has_answered(self) -> bool:
        """Whether the model has responded in this call, which shows that the conversation holds the prompt."""
        return False

    @property
    def has_read_settings(self) -> bool:
        """Whether the CLI, which has printed an event, is past looking for the files in `Invocation.hidden`."""
        return True

    def on_stdout(self, line: bytes) -> None:
        """Read a line from stdout."""
        event = decode_event(line)
        if event:
            self.on_event(event)

    def on_event(self, event: Event) -> None:
        """Read a JSON object from stdout."""

    def on_stderr(self, line: str) -> None:
        """Read a line from stderr."""

    def conclude(self, exit_code: int | None) -> None:
        """Finish the reply, now that the process is gone."""

    @classmethod
    def login_fault(cls, environment: Mapping[str, str]) -> str | None:
        """Why the login cannot work, if the CLI's files show that. It serves a CLI with no `login_check`."""
        return None

    @classmethod
    def logged_in(cls, exit_code: int | None, output: str) -> bool:
        """Whether the result of `login_check` shows a credential."""
        return exit_code == 0
