"""One agent in one workspace, with its conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.model import Conversation
from syncmill.workspaces.workspace import Workspace

_REPLY_MAX_CHARACTERS = 8000


@dataclass
class AgentContext:
    """What carries over from one of an agent's calls to its next."""

    agent: Agent
    workspace: Workspace
    commit: str
    """The files that its next call starts from."""
    conversation: Conversation | None = None
    fork: bool = False
    """Its next call branches off the conversation, and leaves the original as it is."""
    is_briefed: bool = False
    """It has been given the run's briefing."""
    conflicts: Sequence[str] = ()
    """Paths that it was given with conflict markers, which its result must not have."""
    history: list[tuple[Prompt, str]] = field(default_factory=list)
    """Earlier prompts and replies, for when the conversation cannot be resumed."""
    inbox_position: int = 0
    """The last message of the run's inbox that those prompts hold."""
    has_attachments: bool = False
    """It has been given the run's attachments."""
    committed: str = field(init=False)
    """The files that it first started from. Git shows whatever it has done since as uncommitted."""

    def __post_init__(self) -> None:
        self.committed = self.commit

    def with_history(self, prompt: Prompt) -> Prompt:
        """Put the earlier prompts and replies before a prompt, unless the conversation holds them."""
        if self.conversation or not self.history:
            return prompt
        parts: list[str | Quoted] = ["You worked on this earlier. The files hold that work. What was said then:"]
        for asked, reply in self.history:
            text = "\n\n".join(part.text if isinstance(part, Quoted) else part for part in asked)
            parts.append(Quoted(f"<request>\n{text}\n</request>\n<reply>\n{reply[-_REPLY_MAX_CHARACTERS:]}\n</reply>"))
        return [*parts, "The new request:", *prompt]
