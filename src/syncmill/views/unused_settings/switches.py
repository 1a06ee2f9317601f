"""The settings that another setting switches off, or takes the place of."""

import os
from collections.abc import Iterator
from functools import partial

from syncmill.config.integration import IntegrationSettings, ToolgraphSettings
from syncmill.config.schema import MemorySettings, SandboxSettings, Settings, SyncSettings
from syncmill.views.unused_settings.unused import Unused, changed

_KEYS_OF_BACKEND = {"memtomem": ("db_path", "memory_dir"), "mem0": ("mem0",), "langgraph": ("langgraph",)}
_KEYS_OF_COMMANDS = ("timeout_seconds", "parallel", "quick_seconds", "report", "known_failures")
_POLICIES = ("unknown_policy", "drift_policy", "unavailable_policy")


def switched_off(settings: Settings) -> Iterator[Unused]:
    yield from _of_runs(settings)
    yield from _of_memory(settings.memory)
    yield from _of_sandbox(settings.sandbox)
    yield from _of_sync(settings.sync)
    yield from _of_records(settings.integration)
    yield from _of_preflight(settings.integration.toolgraph)


def _needing(setting: str, keys: list[str]) -> Unused:
    """Say that these keys count only with a setting such as `breaker.enabled = true`."""
    return Unused(keys, f"`{setting}` is not set", "Set that, or remove what depends on it.")


def _of_runs(settings: Settings) -> Iterator[Unused]:
    if not settings.breaker.enabled:  # a spent quota still uses the cooldown
        yield _needing("breaker.enabled = true", changed("breaker", settings.breaker, "failure_threshold"))
    if not (settings.notify.desktop or settings.notify.command):
        yield _needing("notify.desktop = true", changed("notify", settings.notify, "timeout_seconds"))
    if settings.selection.mode != "judge":
        keys = changed("selection", settings.selection, "judge_agent")
        yield Unused(keys, f"`selection.mode` is {settings.selection.mode}", unless="with `--selection judge`")
    if not settings.gate.commands:
        keys = changed(
            "gate", settings.gate, "timeout_seconds", "parallel", "quick_seconds", "report", "known_failures"
        )
        yield Unused(keys, "`gate.commands` is empty", unless="with `--gate`")
    if settings.default_team and settings.agent_priority:
        yield Unused(["agent_priority"], "`default_team` gives the lineup", unless="where there is no default team")


def _of_memory(memory: MemorySettings) -> Iterator[Unused]:
    given = partial(changed, "memory", memory)
    chosen = f"`memory.backend` is {memory.backend}"
    for backend, keys in _KEYS_OF_BACKEND.items():
        if memory.backend != backend:
            hint = f'Set `backend = "{backend}"` to use that store. Until then, only `memory migration` opens it.'
            yield Unused(given(*keys), chosen, hint)
    if memory.backend == "none":
        yield Unused(given("embedding_model", "max_notes", "max_bytes"), chosen, "Choose a backend to have notes.")
    elif not memory.max_notes:
        yield Unused(given("max_bytes"), "`memory.max_notes` is 0", "Raise that to have notes in a prompt.")
    if memory.backend == "memtomem":
        yield Unused(given("embedding_model"), chosen, "Choose the model in memtomem's own settings.")
    elif memory.backend == "mem0" and memory.mem0.config.get("embedder"):
        yield Unused(given("embedding_model"), "`memory.mem0.config.embedder` takes its place", "Keep only one.")


def _of_sandbox(sandbox: SandboxSettings) -> Iterator[Unused]:
    if sandbox.mode == "off":  # the allowed variables still count for a program that a repository chose
        keys = changed("sandbox", sandbox, "writable", "readable", "agents")
        yield Unused(keys, "`sandbox.mode` is off", unless="with `--sandbox auto` or `require`")
        return
    lists = {"sandbox.writable": sandbox.writable}
    lists |= {f"sandbox.agents.{agent}": paths for agent, paths in sandbox.agents.items()}
    for key, paths in lists.items():
        missing = [f"{key}: {path}" for path in paths if not os.path.exists(os.path.expanduser(path))]
        yield Unused(missing, "only a path that exists can be made writable", "Create it, or correct the path.")


def _of_sync(sync: SyncSettings) -> Iterator[Unused]:
    given = partial(changed, "sync", sync)
    if not sync.skills:
        yield _needing("sync.skills = true", given("skills_source", "skills_from", "skills_for"))
    if not sync.shared:
        yield Unused(given("share"), "`sync.shared` names no folder", "`syncmill sync share` sets one.")
    idle = []
    for cli in ("claude", "codex"):
        if sync.synthesizer not in ("auto", cli):
            idle += given(f"{cli}_models", f"{cli}_effort")
    if sync.synthesizer == "deterministic":
        idle += given("rewrite", "heartbeat_seconds", "timeout_seconds")
    yield Unused(idle, "`sync.synthesizer` calls no such model", unless="with another `--synthesizer`")


def _of_records(integration: IntegrationSettings) -> Iterator[Unused]:
    if not integration.keeps_records:  # traces use the reports' folder and limit too
        yield _needing("integration.report.enabled = true", changed("integration.report", integration.report))
    trace = integration.trace
    given = partial(changed, "integration.trace", trace)
    if not trace.enabled:
        yield _needing("integration.trace.enabled = true", given())
        return
    if trace.exporter == "file":
        yield _needing('integration.trace.exporter = "otlp-http"', given("endpoint", "headers", "timeout_seconds"))
    if not trace.tool_calls_enabled:
        yield _needing("integration.trace.tool_calls_enabled = true", given("tool_name_map"))


def _of_preflight(toolgraph: ToolgraphSettings) -> Iterator[Unused]:
    given = partial(changed, "integration.toolgraph", toolgraph)
    if not toolgraph.enabled:
        yield _needing("integration.toolgraph.enabled = true", given("command") if toolgraph.is_on else given())
    if not toolgraph.is_on:
        return
    if not toolgraph.control_plan_enabled:
        yield _needing("integration.toolgraph.control_plan_enabled = true", given("control_plan_command"))
    if toolgraph.mode == "advisory":
        for policy in _POLICIES:
            if getattr(toolgraph, policy) == "block":
                yield Unused(given(policy), "an advisory preflight blocks nothing", 'Set `mode = "strict"` beside it.')
