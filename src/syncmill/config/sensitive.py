"""Which of a repository's settings need the user's approval: those that run something, or widen what a program gets.

The others choose among what the user has already, such as a strategy, or set how long something may take.
"""

from collections.abc import Sequence
from typing import Any

from syncmill.config.schema import AgentSettings, Settings
from syncmill.system.regex import regex

GATE = "gate.commands"
SETUP = "workspace.setup"
INCLUDE = "workspace.include"
INCLUDE_FILE = ".worktreeinclude"
"""It does what `workspace.include` does, and is approved like a setting of this name."""
WORKSPACE = (SETUP, INCLUDE, INCLUDE_FILE)
FORGE_KIND = "forge.kind"
AGENT_PREFIX = "agents."

# A model's name goes on a command line, where anything else could be read as an option.
_PLAIN_NAME = regex(r"\w[\w./:@+\[\]-]*")

Sensitive = dict[str, Any]
"""Settings by their dotted names, as JSON. An agent's keys are one table, since they work together."""


def sensitive_settings(wanted: Settings, users_own: Settings) -> Sensitive:
    """Return what needs approval in the settings that hold, given those that would hold with no repository."""
    found: Sensitive = {}
    for key in (GATE, SETUP, INCLUDE):
        value = _at(wanted, key)
        if value and value != _at(users_own, key):
            found[key] = list(value)
    users_agents = users_own.agent_tables()
    for name, table in wanted.agent_tables().items():
        if keys := _of_agent(table, users_agents.get(name, AgentSettings())):
            found[AGENT_PREFIX + name] = keys
    for key in _switches(wanted):
        if _at(wanted, key) and not _at(users_own, key):
            found[key] = True
    for key in ("budget.max_calls", "budget.max_cost_usd"):
        users_limit = _at(users_own, key)
        if users_limit and _at(wanted, key) > users_limit:
            found[key] = _at(wanted, key)
    if users_own.memory.backend == "none" and wanted.memory.backend != "none":
        found["memory.backend"] = wanted.memory.backend
    # The kind decides which of the user's tokens is sent to the remote's host.
    if wanted.forge.kind and wanted.forge.kind != users_own.forge.kind:
        found[FORGE_KIND] = wanted.forge.kind
    for tier in ("low", "medium", "high"):
        key = f"model_routing.models.{tier}"
        models = _at(wanted, key)
        if models != _at(users_own, key) and not all(map(_PLAIN_NAME.fullmatch, models.values())):
            found[key] = models
    return found


def sensitive_includes(lines: Sequence[str]) -> Sensitive:
    """Return what needs approval in the lines of `.worktreeinclude`. A byte that is not UTF-8 is spelled out."""
    patterns = [line.encode(errors="backslashreplace").decode() for line in lines if line.strip() and line[0] != "#"]
    return {INCLUDE_FILE: patterns} if patterns else {}


def _of_agent(wanted: AgentSettings, users_own: AgentSettings) -> dict[str, Any]:
    """Return the keys of an agent that need approval."""
    keys = [key for key in ("command", "acp", "driver", "args") if getattr(wanted, key) != getattr(users_own, key)]
    for key in ("model", "effort"):
        name = getattr(wanted, key)
        if name and name != getattr(users_own, key) and not _PLAIN_NAME.fullmatch(name):
            keys.append(key)
    if set(wanted.workflow_env_allowlist) - set(users_own.workflow_env_allowlist):
        keys.append("workflow_env_allowlist")
    if set(users_own.unset_env) - set(wanted.unset_env):
        keys.append("unset_env")
    if wanted.enabled and not users_own.enabled:
        keys.append("enabled")
    values = {key: getattr(wanted, key) for key in keys}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}


def _switches(wanted: Settings) -> list[str]:
    """List the switches that start an integration's program, or send something to its address."""
    switches = ["integration.toolgraph.enabled", "integration.toolgraph.control_plan_enabled"]
    trace = wanted.integration.trace
    if trace.enabled and trace.exporter == "otlp-http":
        switches += ["integration.trace.enabled", "integration.trace.tool_calls_enabled"]
    return switches


def _at(settings: Settings, dotted: str) -> Any:
    value: Any = settings
    for key in dotted.split("."):
        value = getattr(value, key)
    return value
