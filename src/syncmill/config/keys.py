"""Names from syncmill 0.2 and agent-sync that are still read: keys that take no effect, and variables that do."""


def _under(table: str, keys: str) -> set[str]:
    return {f"{table}.{key}" for key in keys.split()}


INERT = frozenset(
    {"config_version", "workspace.retain_on_failure", "runs.root", "breaker.state_path", "model_routing.classifier"}
    | _under("project", "id memory_dir")
    | _under("workflow", "lease_timeout_seconds")
    | _under("rooms", "enabled lease_timeout_seconds")
    | _under("board", "enabled db_path lease_timeout_seconds")
    | _under("tui", "state_dir keep_jobs log_max_bytes")
    | _under("integration.trace", "batch_delay_seconds include_output")
)

INERT_AND_USER_ONLY = frozenset({"runs.root"})
"""Inert keys that get a notice in a repository's file, as every path to state does."""

AGENT_SYNC_VARIABLES = {
    "AGENT_SYNC_SOURCE": "source",
    "AGENT_SYNC_ONLY": "only",
    "AGENT_SYNC_SKIP": "skip",
    "AGENT_SYNC_SYNTHESIZER": "synthesizer",
    "AGENT_SYNC_REWRITE": "rewrite",
    "AGENT_SYNC_BUDGET": "budget",
    "AGENT_SYNC_COMPACT": "compact",
    "AGENT_SYNC_CLAUDE_MODEL": "claude_models",
    "AGENT_SYNC_CODEX_MODEL": "codex_models",
    "AGENT_SYNC_CLAUDE_EFFORT": "claude_effort",
    "AGENT_SYNC_CODEX_EFFORT": "codex_effort",
    "AGENT_SYNC_SYNTH_HEARTBEAT": "heartbeat_seconds",
    "AGENT_SYNC_SYNTH_TIMEOUT": "timeout_seconds",
    "AGENT_SYNC_SKILLS_SOURCE": "skills_source",
}
"""The `[sync]` key that each of agent-sync's variables sets."""
