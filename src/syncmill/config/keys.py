"""Names from syncmill 0.2 and agent-sync that are still read: keys that take no effect, and variables that do."""

_WHY_INERT = {
    "config_version": "Settings have no version.",
    "project.id": "A project is known by its repository.",
    "project.memory_dir runs.root breaker.state_path board.db_path tui.state_dir": "State lives in SYNCMILL_HOME.",
    "workspace.retain_on_failure": "Every attempt's files are kept.",
    "model_routing.classifier": "There is only one classifier.",
    "rooms.enabled board.enabled": "Rooms and the board are always on.",
    "workflow.lease_timeout_seconds rooms.lease_timeout_seconds board.lease_timeout_seconds": (
        "A dead worker is noticed at once, by its lock."
    ),
    "tui.keep_jobs tui.log_max_bytes": "Old logs of jobs are removed without a setting.",
    "integration.trace.batch_delay_seconds": "A trace is sent whole when its run ends.",
    "integration.trace.include_output": "A trace never holds an agent's output.",
}

INERT = {key: reason for keys, reason in _WHY_INERT.items() for key in keys.split()}
"""Each key that takes no effect, with the reason."""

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
