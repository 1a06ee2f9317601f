"""Every setting, with its default. syncmill.toml.example explains them.

Only the user can set a key, unless it and every table around it are marked `RepoMaySet`.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct, field
from msgspec.structs import replace

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.integration import IntegrationSettings
from syncmill.config.numbers import Count, Positive, Seconds
from syncmill.config.prices import Price
from syncmill.config.trust import RepoMaySet

VariableName = Annotated[str, Meta(pattern="^[A-Za-z_][A-Za-z0-9_]*$")]
HomePath = Annotated[str, Meta(pattern="^(/|~/|~$)[^\\x00]*$")]
VariablePattern = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_*?]+\Z")]
SandboxMode = Literal["auto", "require", "off"]
BackendName = Literal["builtin", "memtomem", "mem0", "langgraph"]
ForgeKind = Literal["github", "gitlab", "gitea"]
WebAddress = Annotated[str, Meta(pattern=r"^https?://[A-Za-z0-9.:\[\]_-]+(/[A-Za-z0-9._~/-]*)?\Z")]
SelectionMode = Literal["evidence", "judge", "verified", "priority"]

if TYPE_CHECKING:  # a type checker cannot follow what is made from the registry
    DriverName = str
else:
    DriverName = Literal[tuple(BUILT_IN_AGENTS)]


class AgentSettings(Struct, frozen=True):
    """How one agent is run: `[agents.NAME]`, or the table of a built-in agent."""

    enabled: RepoMaySet[bool] = True
    driver: RepoMaySet[DriverName | None] = None
    command: RepoMaySet[tuple[str, ...]] = ()
    """With a driver, the program to start in place of its own; without one, the whole command."""
    acp: RepoMaySet[tuple[str, ...]] = ()
    """The command of an Agent Client Protocol server."""
    args: RepoMaySet[tuple[str, ...]] = ()
    model: RepoMaySet[str | None] = None
    effort: RepoMaySet[str | None] = None
    timeout_seconds: RepoMaySet[Seconds] = 1800
    silence_seconds: RepoMaySet[Seconds] = 600
    max_turns: RepoMaySet[Positive | None] = None
    output_max_bytes: RepoMaySet[Positive] = 32 << 20
    unset_env: RepoMaySet[tuple[str, ...]] = ()
    workflow_env_allowlist: RepoMaySet[tuple[VariableName, ...]] = ()
    prices: dict[str, Price] = field(default_factory=dict)
    """By the model's name. A repository may not set them, since a low price would lift the user's limit on cost."""


if TYPE_CHECKING:

    class _BuiltInAgentTables(Struct, frozen=True):
        """One field for each built-in agent, such as `[claude]`."""

else:
    _BuiltInAgentTables = defstruct(
        "_BuiltInAgentTables",
        [(table_name(name), RepoMaySet[AgentSettings], AgentSettings()) for name in BUILT_IN_AGENTS],
        frozen=True,
    )


class GateSettings(Struct, frozen=True):
    """`[gate]`: the commands that test a candidate, and how their results are judged."""

    commands: RepoMaySet[tuple[str, ...]] = ()
    timeout_seconds: RepoMaySet[Seconds] = 300
    repairs: RepoMaySet[Count] = 1
    parallel: RepoMaySet[Positive | None] = None
    quick_seconds: RepoMaySet[Seconds] = 5
    test_patterns: RepoMaySet[tuple[str, ...]] = ()
    protected: RepoMaySet[tuple[str, ...]] = ()
    report: RepoMaySet[str | None] = None
    known_failures: RepoMaySet[tuple[str, ...]] = ()
    may_change_tests: RepoMaySet[bool] = False
    network: RepoMaySet[bool] = True
    """A repository may switch it off, but not on."""


class WorkspaceSettings(Struct, frozen=True):
    """`[workspace]`: how workspaces are set up, and how many are kept."""

    setup: RepoMaySet[tuple[str, ...]] = ()
    setup_timeout_seconds: RepoMaySet[Seconds] = 1800
    include: RepoMaySet[tuple[str, ...]] = ()
    root: str | None = None
    keep: RepoMaySet[Count] = 6
    stale_seconds: RepoMaySet[Seconds] = 7 * 24 * 3600
    max_changed_bytes: RepoMaySet[Positive] = 256 << 20
    max_untracked_bytes: RepoMaySet[Positive] = 1 << 30


class SelectionSettings(Struct, frozen=True):
    """`[selection]`: how the winner is chosen among candidates."""

    mode: RepoMaySet[SelectionMode] = "evidence"
    judge_agent: RepoMaySet[str | None] = None


class BudgetSettings(Struct, frozen=True):
    """`[budget]`: the most that one run may spend."""

    max_calls: RepoMaySet[Positive | None] = None
    max_cost_usd: RepoMaySet[Annotated[float, Meta(gt=0)] | None] = None


class GatewaySettings(Struct, frozen=True):
    """`[gateway]`: the most that all the runs of one `serve` may spend together. The default is `[budget]`."""

    max_calls: Positive | None = None
    max_cost_usd: Annotated[float, Meta(gt=0)] | None = None
    max_parallel: Positive = 4


class PipelineSettings(Struct, frozen=True):
    """`[pipeline]`: the stages of the pipeline strategy."""

    roles: RepoMaySet[tuple[str, ...]] = ()


class CouncilSettings(Struct, frozen=True):
    """`[council]`: the length of the council strategy."""

    rounds: RepoMaySet[Annotated[int, Meta(ge=0, le=10)]] = 1


class DecomposeSettings(Struct, frozen=True):
    """`[decompose]`: how far the decompose strategy may split a task."""

    max_subtasks: RepoMaySet[Annotated[int, Meta(ge=1, le=64)]] = 8


class WorkflowSettings(Struct, frozen=True):
    """`[workflow]`: a workflow's planner and limits, and how long it is kept."""

    planner_agent: RepoMaySet[str | None] = None
    max_parallel: RepoMaySet[Positive] = 4
    max_agent_calls: RepoMaySet[Positive] = 32
    max_depth: RepoMaySet[Positive] = 6
    deadline_seconds: RepoMaySet[Seconds] = 3600
    max_attempts_per_node: RepoMaySet[Positive] = 2
    max_output_bytes: RepoMaySet[Positive] = 1 << 20
    max_patch_bytes: RepoMaySet[Positive] = 32 << 20
    max_prompt_bytes: RepoMaySet[Positive] = 2 << 20
    max_changed_files: RepoMaySet[Positive] = 512
    retention_days: RepoMaySet[Annotated[int, Meta(ge=0, le=10**9)]] = 30
    keep_workflows: RepoMaySet[Count] = 50


class BreakerSettings(Struct, frozen=True):
    """`[breaker]`: when an agent that keeps failing is rested."""

    enabled: RepoMaySet[bool] = False
    failure_threshold: RepoMaySet[Positive] = 3
    cooldown_seconds: RepoMaySet[Seconds] = 300


class CapabilitySettings(Struct, frozen=True):
    """`[capabilities]`: what each agent is good at."""

    agents: RepoMaySet[dict[str, tuple[str, ...]]] = field(default_factory=dict)


class Team(Struct, frozen=True, omit_defaults=True):
    """`[teams.NAME]`: a saved lineup."""

    agents: RepoMaySet[tuple[str, ...]] = ()
    strategy: RepoMaySet[str | None] = None
    capabilities: RepoMaySet[dict[str, tuple[str, ...]]] = field(default_factory=dict)
    goals: RepoMaySet[tuple[str, ...]] = ()


class TierModels(Struct, frozen=True):
    """Each agent's model for each difficulty."""

    low: RepoMaySet[dict[str, str]] = field(default_factory=dict)
    medium: RepoMaySet[dict[str, str]] = field(default_factory=dict)
    high: RepoMaySet[dict[str, str]] = field(default_factory=dict)


class RoutingSettings(Struct, frozen=True):
    """`[model_routing]`: choosing a model by a task's difficulty."""

    mode: RepoMaySet[Literal["off", "observe"]] = "off"
    models: RepoMaySet[TierModels] = field(default_factory=TierModels)


class Mem0Settings(Struct, frozen=True):
    """`[memory.mem0]`: the mem0 backend."""

    data_dir: str | None = None
    telemetry: bool = False
    config: dict[str, Any] = field(default_factory=dict)
    """Passed to mem0 over our own."""


class LangGraphSettings(Struct, frozen=True):
    """`[memory.langgraph]`: the LangGraph backend."""

    db_path: str | None = None


class MemorySettings(Struct, frozen=True):
    """`[memory]`: where notes are kept, and how many a prompt gets."""

    backend: RepoMaySet[BackendName | Literal["none"]] = "builtin"
    embedding_model: str | None = None
    max_notes: RepoMaySet[Count] = 5
    max_bytes: RepoMaySet[Count] = 4000
    db_path: str | None = None
    """memtomem's, as is `memory_dir`."""
    memory_dir: str | None = None
    mem0: Mem0Settings = field(default_factory=Mem0Settings)
    langgraph: LangGraphSettings = LangGraphSettings()


class TargetSettings(Struct, frozen=True):
    """`[sync.targets.NAME]`: a tool of the user's own for sync to write to."""

    directory: str = ""
    file: str = "AGENTS.md"
    also_loads: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()
    max_characters: Positive | None = None


SharedKind = Literal["rules", "servers", "memories"]


class SyncSettings(Struct, frozen=True):
    """`[sync]`: what sync gathers, how it folds that, and where it writes."""

    source: str | None = None
    skills: bool = True
    """False says that the user's skills are not to be copied, so no check asks for that."""
    skills_source: str | None = None
    skills_from: tuple[str, ...] | None = None
    """The tools whose skills, commands and subagents go to the others. Without it, all do."""
    skills_for: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The only tools that get a skill, a command or a subagent, by its name or a pattern."""
    shared: str | None = None
    """A folder in the user's dotfiles, through which their machines share what `share` names."""
    share: tuple[SharedKind, ...] = ("rules", "servers")
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    skip_projects: tuple[str, ...] = ()
    skip_files: tuple[str, ...] = ()
    synthesizer: str = "auto"
    rewrite: bool = False
    budget: Positive = 150 * 1024
    compact: bool = True
    claude_models: tuple[str, ...] = ("fable", "opus", "sonnet")
    claude_effort: str = "low"
    codex_models: tuple[str, ...] = ("gpt-5.6-terra", "gpt-5.5", "gpt-5.4")
    codex_effort: str = "low"
    heartbeat_seconds: Annotated[float, Meta(ge=0, le=10**9)] = 30
    timeout_seconds: Annotated[float, Meta(ge=0, le=10**9)] = 1200
    targets: dict[str, TargetSettings] = field(default_factory=dict)


class RunsSettings(Struct, frozen=True):
    """`[runs]`: how many finished runs are kept."""

    keep_last: RepoMaySet[Count] = 50


class RoomSettings(Struct, frozen=True):
    """`[rooms]`: a room's limits, and how long it is kept."""

    max_members: RepoMaySet[Positive] = 12
    max_parallel: RepoMaySet[Positive] = 3
    max_rounds: RepoMaySet[Positive] = 20
    output_max_bytes: RepoMaySet[Positive] = 10 << 20
    keep_rooms: RepoMaySet[Count] = 50
    retention_days: RepoMaySet[Annotated[float, Meta(ge=0)]] = 30


class BoardSettings(Struct, frozen=True):
    """`[board]`: when an item counts as stalled."""

    stall_seconds: RepoMaySet[Seconds] = 3600


class MonitorSettings(Struct, frozen=True):
    """`[monitor]`: watching a run in tmux."""

    enabled: RepoMaySet[bool] = False
    session_prefix: RepoMaySet[Annotated[str, Meta(min_length=1, max_length=40)]] = "syncmill"


class NotifySettings(Struct, frozen=True):
    """`[notify]`: how the user hears that a run has ended or needs an answer."""

    bell: bool = True
    desktop: bool = True
    command: tuple[str, ...] = ()
    timeout_seconds: Seconds = 10


class ConversationSettings(Struct, frozen=True):
    """`[conversations]`: whether agents' conversations are resumed."""

    enabled: RepoMaySet[bool] = True


class Allowance(Struct, frozen=True):
    """`[sandbox.for_agent.NAME]`: what one agent gets of all that the sandbox hides."""

    readable: tuple[HomePath, ...] = ()
    variables: tuple[VariablePattern, ...] = ()


class SandboxSettings(Struct, frozen=True):
    """`[sandbox]`: whether commands are confined, and what else they may read and write."""

    mode: SandboxMode = "auto"
    writable: tuple[HomePath, ...] = ()
    agents: dict[str, tuple[HomePath, ...]] = field(default_factory=dict)
    """What one agent may write as well, such as its own state."""
    readable: tuple[HomePath, ...] = ()
    """Files, folders and sockets."""
    variables: tuple[VariablePattern, ...] = ()
    for_agent: dict[str, Allowance] = field(default_factory=dict)

    @property
    def is_required(self) -> bool:
        return self.mode == "require"


class ClusterSettings(Struct, frozen=True):
    """`[cluster]`: how to reach remote workers, and when to give up on one."""

    address: str | None = None
    remote: str | None = None
    takeover_seconds: Annotated[float, Meta(ge=2, le=3600)] = 60
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3


class ForgeSettings(Struct, frozen=True):
    """`[forge]`: what a remote does not show about the server that has the issues and pull requests."""

    kind: RepoMaySet[ForgeKind | None] = None
    addresses: dict[str, WebAddress] = field(default_factory=dict)
    """By the remote's host. A repository may not set them, since the token is sent there."""


class Settings(_BuiltInAgentTables, frozen=True):
    """All the settings. Each field is a top-level key or table of a settings file."""

    agent_priority: RepoMaySet[tuple[str, ...] | None] = None
    default_strategy: RepoMaySet[str] = "route"
    default_team: RepoMaySet[str | None] = None
    repo_root: str = "."
    agents: RepoMaySet[dict[str, AgentSettings]] = field(default_factory=dict)
    gate: RepoMaySet[GateSettings] = GateSettings()
    workspace: RepoMaySet[WorkspaceSettings] = WorkspaceSettings()
    selection: RepoMaySet[SelectionSettings] = SelectionSettings()
    budget: RepoMaySet[BudgetSettings] = BudgetSettings()
    gateway: GatewaySettings = GatewaySettings()
    pipeline: RepoMaySet[PipelineSettings] = PipelineSettings()
    council: RepoMaySet[CouncilSettings] = CouncilSettings()
    decompose: RepoMaySet[DecomposeSettings] = DecomposeSettings()
    workflow: RepoMaySet[WorkflowSettings] = WorkflowSettings()
    breaker: RepoMaySet[BreakerSettings] = BreakerSettings()
    capabilities: RepoMaySet[CapabilitySettings] = field(default_factory=CapabilitySettings)
    teams: RepoMaySet[dict[str, Team]] = field(default_factory=dict)
    model_routing: RepoMaySet[RoutingSettings] = field(default_factory=RoutingSettings)
    memory: RepoMaySet[MemorySettings] = field(default_factory=MemorySettings)
    sync: SyncSettings = field(default_factory=SyncSettings)
    integration: RepoMaySet[IntegrationSettings] = field(default_factory=IntegrationSettings)
    runs: RepoMaySet[RunsSettings] = RunsSettings()
    rooms: RepoMaySet[RoomSettings] = RoomSettings()
    board: RepoMaySet[BoardSettings] = BoardSettings()
    monitor: RepoMaySet[MonitorSettings] = MonitorSettings()
    notify: NotifySettings = NotifySettings()
    conversations: RepoMaySet[ConversationSettings] = ConversationSettings()
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    cluster: ClusterSettings = ClusterSettings()
    forge: RepoMaySet[ForgeSettings] = field(default_factory=ForgeSettings)

    def built_in_table(self, name: str) -> AgentSettings:
        """The settings of a built-in agent, with its driver filled in."""
        table: AgentSettings = getattr(self, table_name(name))
        return replace(table, driver=table.driver or name)

    def agent_tables(self) -> dict[str, AgentSettings]:
        """Every agent's settings. An `[agents.NAME]` takes the place of a built-in agent of that name."""
        return {name: self.built_in_table(name) for name in BUILT_IN_AGENTS} | self.agents
