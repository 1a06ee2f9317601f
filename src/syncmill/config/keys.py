"""Keys that load but take no effect: those of syncmill 0.2, and those a repository may not set."""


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

USER_ONLY = frozenset(
    {"sandbox", "cluster", "sync", "repo_root", "workspace.root", "runs.root"}
    | _under("memory", "db_path memory_dir embedding_model mem0 langgraph")
    | _under("integration", "report.runs_dir toolgraph.command toolgraph.control_plan_command toolgraph.config")
    | _under("integration.trace", "exporter dir endpoint headers project_name timeout_seconds")
)

AGENT_SYNC_VARIABLES = {
    **{f"AGENT_SYNC_{key.upper()}": key for key in "source only skip synthesizer rewrite budget compact".split()},
    **{f"AGENT_SYNC_{vendor.upper()}_MODEL": f"{vendor}_models" for vendor in ("claude", "codex")},
    **{f"AGENT_SYNC_{vendor.upper()}_EFFORT": f"{vendor}_effort" for vendor in ("claude", "codex")},
    **{f"AGENT_SYNC_SYNTH_{key.upper()}": f"{key}_seconds" for key in ("heartbeat", "timeout")},
    "AGENT_SYNC_SKILLS_SOURCE": "skills_source",
}
"""The `[sync]` key that each of agent-sync's variables sets."""
