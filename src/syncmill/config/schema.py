"""Every setting, with its default. syncmill.toml.example explains them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

BUILT_IN_AGENTS = ("claude", "codex", "kimi-code", "gemini", "opencode", "qwen")

Seconds = Annotated[float, Meta(gt=0, le=10**9)]
Positive = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0)]
DriverName = Literal["claude", "codex", "kimi-code", "gemini", "opencode", "qwen"]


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


class GateSettings(Struct, frozen=True):
    commands: tuple[str, ...] = ()
    timeout_seconds: Seconds = 300


class WorkspaceSettings(Struct, frozen=True):
    root: str | None = None
    keep: Count = 6
    stale_seconds: Seconds = 7 * 24 * 3600


class RunsSettings(Struct, frozen=True):
    keep_last: Count = 50


class ConversationSettings(Struct, frozen=True):
    enabled: bool = True


class SandboxSettings(Struct, frozen=True):
    mode: Literal["auto", "require", "off"] = "auto"


class Settings(Struct, frozen=True):
    agent_priority: tuple[str, ...] | None = None
    default_strategy: str = "route"
    repo_root: str = "."
    claude: AgentSettings = AgentSettings()
    codex: AgentSettings = AgentSettings()
    kimi_code: AgentSettings = AgentSettings()
    gemini: AgentSettings = AgentSettings()
    opencode: AgentSettings = AgentSettings()
    qwen: AgentSettings = AgentSettings()
    agents: dict[str, AgentSettings] = field(default_factory=dict)
    gate: GateSettings = GateSettings()
    workspace: WorkspaceSettings = WorkspaceSettings()
    runs: RunsSettings = RunsSettings()
    conversations: ConversationSettings = ConversationSettings()
    sandbox: SandboxSettings = SandboxSettings()

    def agent_tables(self) -> dict[str, AgentSettings]:
        return {name: getattr(self, name.replace("-", "_")) for name in BUILT_IN_AGENTS} | self.agents
