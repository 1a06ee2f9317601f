"""Every setting, with its default. syncmill.toml.example explains them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct, field
from msgspec.structs import replace

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.integration import IntegrationSettings
from syncmill.config.numbers import Count, Positive, Seconds

VariableName = Annotated[str, Meta(pattern="^[A-Za-z_][A-Za-z0-9_]*$")]
HomePath = Annotated[str, Meta(pattern="^(/|~/|~$)[^\\x00]*$")]
SandboxMode = Literal["auto", "require", "off"]
BackendName = Literal["builtin", "memtomem", "mem0", "langgraph"]
SelectionMode = Literal["evidence", "judge", "verified", "priority"]

if TYPE_CHECKING:  # a type checker cannot follow what is made from the registry
    DriverName = str
else:
    DriverName = Literal[tuple(BUILT_IN_AGENTS)]


class AgentSettings(Struct, frozen=True):
    enabled: bool = True
    driver: DriverName | None = None
    command: tuple[str, ...] = ()
    """With a driver, the program to start in place of its own; without one, the whole command."""
    acp: tuple[str, ...] = ()
    """The command of an Agent Client Protocol server."""
    args: tuple[str, ...] = ()
    model: str | None = None
    effort: str | None = None
    timeout_seconds: Seconds = 1800
    silence_seconds: Seconds = 600
    max_turns: Positive | None = None
    output_max_bytes: Positive = 32 << 20
    unset_env: tuple[str, ...] = ()
    workflow_env_allowlist: tuple[VariableName, ...] = ()


if TYPE_CHECKING:

    class _BuiltInAgentTables(Struct, frozen=True):
        """One field for each built-in agent, such as `[claude]`."""

else:
    _BuiltInAgentTables = defstruct(
        "_BuiltInAgentTables",
        [(table_name(name), AgentSettings, AgentSettings()) for name in BUILT_IN_AGENTS],
        frozen=True,
    )


class GateSettings(Struct, frozen=True):
    commands: tuple[str, ...] = ()
    timeout_seconds: Seconds = 300
    repairs: Count = 1
    parallel: Positive = 1
    test_patterns: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    report: str | None = None
    known_failures: tuple[str, ...] = ()
    may_change_tests: bool = False


class WorkspaceSettings(Struct, frozen=True):
    setup: tuple[str, ...] = ()
    setup_timeout_seconds: Seconds = 1800
    include: tuple[str, ...] = ()
    root: str | None = None
    keep: Count = 6
    stale_seconds: Seconds = 7 * 24 * 3600
    max_changed_bytes: Positive = 256 << 20


class SelectionSettings(Struct, frozen=True):
    mode: SelectionMode = "evidence"
    judge_agent: str | None = None


class BudgetSettings(Struct, frozen=True):
    max_calls: Positive | None = None
    max_cost_usd: Annotated[float, Meta(gt=0)] | None = None


class PipelineSettings(Struct, frozen=True):
    roles: tuple[str, ...] = ()


class CouncilSettings(Struct, frozen=True):
    rounds: Annotated[int, Meta(ge=0, le=10)] = 1


class DecomposeSettings(Struct, frozen=True):
    max_subtasks: Annotated[int, Meta(ge=1, le=64)] = 8


class WorkflowSettings(Struct, frozen=True):
    planner_agent: str | None = None
    max_parallel: Positive = 4
    max_agent_calls: Positive = 32
    max_depth: Positive = 6
    deadline_seconds: Seconds = 3600
    max_attempts_per_node: Positive = 2
    max_output_bytes: Positive = 1 << 20
    max_patch_bytes: Positive = 32 << 20
    max_prompt_bytes: Positive = 2 << 20
    max_changed_files: Positive = 512
    retention_days: Annotated[int, Meta(ge=0, le=10**9)] = 30
    keep_workflows: Count = 50


class BreakerSettings(Struct, frozen=True):
    enabled: bool = False
    failure_threshold: Positive = 3
    cooldown_seconds: Seconds = 300


class CapabilitySettings(Struct, frozen=True):
    agents: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Team(Struct, frozen=True, omit_defaults=True):
    agents: tuple[str, ...] = ()
    strategy: str | None = None
    capabilities: dict[str, tuple[str, ...]] = field(default_factory=dict)
    goals: tuple[str, ...] = ()


class TierModels(Struct, frozen=True):
    low: dict[str, str] = field(default_factory=dict)
    medium: dict[str, str] = field(default_factory=dict)
    high: dict[str, str] = field(default_factory=dict)


class RoutingSettings(Struct, frozen=True):
    mode: Literal["off", "observe"] = "off"
    models: TierModels = field(default_factory=TierModels)


class Mem0Settings(Struct, frozen=True):
    data_dir: str | None = None
    telemetry: bool = False
    config: dict[str, Any] = field(default_factory=dict)
    """Passed to mem0 over our own."""


class LangGraphSettings(Struct, frozen=True):
    db_path: str | None = None


class MemorySettings(Struct, frozen=True):
    backend: BackendName | Literal["none"] = "builtin"
    embedding_model: str | None = None
    max_notes: Count = 5
    max_bytes: Count = 4000
    db_path: str | None = None
    """memtomem's, as is `memory_dir`."""
    memory_dir: str | None = None
    mem0: Mem0Settings = field(default_factory=Mem0Settings)
    langgraph: LangGraphSettings = LangGraphSettings()


class TargetSettings(Struct, frozen=True):
    directory: str = ""
    file: str = "AGENTS.md"
    also_loads: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()
    max_characters: Positive | None = None


class SyncSettings(Struct, frozen=True):
    source: str | None = None
    skills_source: str | None = None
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
    keep_last: Count = 50


class RoomSettings(Struct, frozen=True):
    max_members: Positive = 12
    max_parallel: Positive = 3
    max_rounds: Positive = 20
    output_max_bytes: Positive = 10 << 20
    keep_rooms: Count = 50
    retention_days: Annotated[float, Meta(ge=0)] = 30


class BoardSettings(Struct, frozen=True):
    stall_seconds: Seconds = 3600


class MonitorSettings(Struct, frozen=True):
    enabled: bool = False
    session_prefix: Annotated[str, Meta(min_length=1, max_length=40)] = "syncmill"


class ConversationSettings(Struct, frozen=True):
    enabled: bool = True


class SandboxSettings(Struct, frozen=True):
    mode: SandboxMode = "auto"
    writable: tuple[HomePath, ...] = ()
    agents: dict[str, tuple[HomePath, ...]] = field(default_factory=dict)
    """What one agent may write as well, such as its own state."""

    @property
    def is_required(self) -> bool:
        return self.mode == "require"


class ClusterSettings(Struct, frozen=True):
    address: str | None = None
    remote: str | None = None
    takeover_seconds: Annotated[float, Meta(ge=2, le=3600)] = 60
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 3


class Settings(_BuiltInAgentTables, frozen=True):
    agent_priority: tuple[str, ...] | None = None
    default_strategy: str = "route"
    default_team: str | None = None
    repo_root: str = "."
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    gate: GateSettings = GateSettings()
    workspace: WorkspaceSettings = WorkspaceSettings()
    selection: SelectionSettings = SelectionSettings()
    budget: BudgetSettings = BudgetSettings()
    pipeline: PipelineSettings = PipelineSettings()
    council: CouncilSettings = CouncilSettings()
    decompose: DecomposeSettings = DecomposeSettings()
    workflow: WorkflowSettings = WorkflowSettings()
    breaker: BreakerSettings = BreakerSettings()
    capabilities: CapabilitySettings = field(default_factory=CapabilitySettings)
    teams: dict[str, Team] = field(default_factory=dict)
    model_routing: RoutingSettings = field(default_factory=RoutingSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    sync: SyncSettings = field(default_factory=SyncSettings)
    integration: IntegrationSettings = field(default_factory=IntegrationSettings)
    runs: RunsSettings = RunsSettings()
    rooms: RoomSettings = RoomSettings()
    board: BoardSettings = BoardSettings()
    monitor: MonitorSettings = MonitorSettings()
    conversations: ConversationSettings = ConversationSettings()
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    cluster: ClusterSettings = ClusterSettings()

    def built_in_table(self, name: str) -> AgentSettings:
        """The settings of a built-in agent, with its driver filled in."""
        table: AgentSettings = getattr(self, table_name(name))
        return replace(table, driver=table.driver or name)

    def agent_tables(self) -> dict[str, AgentSettings]:
        """Every agent's settings. An `[agents.NAME]` takes the place of a built-in agent of that name."""
        return {name: self.built_in_table(name) for name in BUILT_IN_AGENTS} | self.agents
