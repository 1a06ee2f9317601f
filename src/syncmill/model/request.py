"""What a run is asked to do."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from syncmill.config.schema import SandboxMode, SelectionMode

DifficultyChoice = Literal["auto", "low", "medium", "high"]
_Amount = Annotated[float, Meta(gt=0, le=10**9)]


class TaskIssue(Struct, frozen=True):
    """The issue that a task comes from, as it read when it was taken. All its text is other people's."""

    number: int
    """Its number."""
    url: str
    """Its address."""
    title: str
    """Its title."""
    text: str = ""
    """Its description, and the comments of people with write access."""
    comments: int = 0
    """How many comments `text` holds."""
    comments_left_out: int = 0
    """How many comments came from people without write access."""
    is_from_writer: bool = False
    """Whether the person who opened it has write access."""

    @property
    def order(self) -> str:
        """The sentence that starts its run's prompt."""
        return f"Resolve issue #{self.number}."

    def titled(self, prompt: str) -> str:
        """Add its title to its run's prompt."""
        return f"#{self.number} {self.title}{prompt.removeprefix(self.order)}"


class Feedback(Struct, frozen=True, omit_defaults=True):
    """What a pull request had been told when a run took that up. All its text is other people's."""

    number: int
    url: str
    comments: str = ""
    """The new comments of people with write access."""
    checks: str = ""
    """The failed checks, with the ends of their logs."""
    seen: tuple[str, ...] = ()
    """The ids of those comments, and of all that were dealt with before."""
    watch: str | None = None
    """The id of the watch that started the run, if the user did not."""


class RunRequest(Struct, frozen=True, omit_defaults=True):
    """A task, and whatever the user chose for it beyond the settings. It is stored whole with its run."""

    prompt: str = ""
    """The task."""
    strategy: str | None = None
    """One of those that `syncmill strategies` lists, such as `compete`."""
    agents: tuple[str, ...] = ()
    """The agents to use, in priority order. One that is named twice makes two attempts.

    Each is `NAME`, `NAME:MODEL`, `NAME:MODEL:EFFORT` or `NAME::EFFORT`.
    """
    model: str | None = None
    """The model of each agent that is given none in `agents`."""
    effort: str | None = None
    """The effort of each agent that is given none in `agents`."""
    attachments: tuple[str, ...] = ()
    """The paths of images and other files that come with the task. The run keeps copies."""
    base: str | None = None
    """The revision to start from, in place of the checkout as it is."""
    base_commit: str | None = None
    """The commit that `base` named when the run began."""
    base_pull: int | None = None
    """The pull request whose branch `base` is."""
    excluded: tuple[str, ...] = ()
    """Agents to leave out."""
    team: str | None = None
    """The team whose agents and strategy to use."""
    capabilities: tuple[str, ...] = ()
    """Tags that put the agents who have them first."""
    selection: SelectionMode | None = None
    """How the winner is chosen."""
    roles: tuple[str, ...] = ()
    """The roles of a pipeline's stages."""
    difficulty: DifficultyChoice | None = None
    """The tier whose models to use."""
    gate: tuple[str, ...] = ()
    """Gate commands for this task, in place of the project's."""
    may_change_tests: bool = False
    """Whether a result that removes or weakens tests may win."""
    review: bool = False
    """Whether other agents review the winner before the run ends."""
    reviewers: tuple[str, ...] = ()
    """The agents for that, in place of all but the winner's own."""
    part_of: str | None = None
    """The id of the run that has this review made before it ends. Only that run is announced."""
    timeout: _Amount | None = None
    """The seconds that each call may take."""
    max_calls: Annotated[int, Meta(ge=1)] | None = None
    """The most calls to make."""
    max_cost: _Amount | None = None
    """The dollars past which no call starts."""
    sandbox: SandboxMode | None = None
    """Whether writes are confined."""
    writable: tuple[str, ...] = ()
    """More paths that agents and the gate may write."""
    no_continue: bool = False
    """Whether to neither record nor resume the agents' own conversations."""
    remote: bool = False
    """Whether the cluster's workers make the calls and run the gate."""
    feedback: Feedback | None = None
    """The comments and the failed checks of a pull request, which follow the prompt."""
    follows: str | None = None
    """The id of the candidate that this run continues."""
    fork: bool = False
    """Whether a follow-up leaves the earlier run and its conversation as they are."""
    wait: bool = False
    """Whether to wait when every agent is resting, until one can work again."""
    folder: str = ""
    """The subfolder that the task was given in, which the agents are told of."""
    issue: TaskIssue | None = None
    """The issue to resolve. The prompt adds to it."""

    @property
    def task(self) -> str:
        """The prompt and all of any issue. It holds other people's text, so an agent gets it only quoted."""
        return f"{self.issue.titled(self.prompt)}\n\n{self.issue.text}" if self.issue else self.prompt
