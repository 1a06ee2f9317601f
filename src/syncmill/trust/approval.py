"""Checking and recording that the user has approved a repository's sensitive settings.

`require_approval` guards the three things that start a program: a run's plan, a provider of workspaces, and a session's
agent. Each setting is approved by its value, so one that returns to an approved value needs no second yes.
"""

import json
import os
from collections.abc import Collection, Sequence
from typing import Any

from syncmill.config.load import FILE_NAME
from syncmill.config.sensitive import AGENT_PREFIX, GATE, INCLUDE_FILE, WORKSPACE, Sensitive
from syncmill.state.project import Project
from syncmill.system import consent
from syncmill.system.consent import NeedsConsent, Question
from syncmill.system.text import name_some, path_name


def require_approval(project: Project, keys: Collection[str] | None = None) -> None:
    """Refuse to go on unless these settings are approved, or all of them. The user is then asked about all."""
    if not project.loaded.sensitive or is_trusted_by_variable():
        return
    waiting = unapproved(project)
    needed = [key for key in waiting if keys is None or key in keys]
    if needed:
        raise NeedsConsent(
            f"this repository's {_in_words(needed)}, which you have not approved",
            "`syncmill trust` shows what it would run, and approves it. In a script, SYNCMILL_TRUST=1 does too.",
            question(project, waiting),
        )


def _in_words(keys: Sequence[str]) -> str:
    parts = []
    if settings := [key for key in keys if key != INCLUDE_FILE]:
        parts.append(f"{FILE_NAME} sets {name_some(settings, 6)}")
    if INCLUDE_FILE in keys:
        parts.append(f"{INCLUDE_FILE} names ignored files to copy")
    return ", and its ".join(parts)


def keys_for_workspaces(project: Project, gate: Sequence[str]) -> list[str]:
    """List the settings that workspaces with this gate act on."""
    if list(gate) == project.loaded.sensitive.get(GATE):
        return [GATE, *WORKSPACE]
    return [*WORKSPACE]


def keys_for_run(project: Project, agents: Collection[str]) -> list[str]:
    """List the settings that a run acts on, if the user named its `agents`. With none named, it may use any."""
    if not agents:
        return list(project.loaded.sensitive)
    return [*keys_but_agents(project), *(AGENT_PREFIX + name for name in agents)]


def keys_but_agents(project: Project) -> list[str]:
    """List the settings that a run acts on if it calls no agent."""
    return [key for key in project.loaded.sensitive if not key.startswith(AGENT_PREFIX)]


def is_trusted_by_variable() -> bool:
    """True if SYNCMILL_TRUST=1 approves everything for this command. Nothing is remembered of that."""
    return os.environ.get("SYNCMILL_TRUST") == "1" and not consent.is_in_workspace()


def unapproved(project: Project) -> Sensitive:
    """Return the sensitive settings that the user has not approved."""
    sensitive = project.loaded.sensitive
    if not sensitive:
        return {}
    approved = approved_values(project)
    return {key: value for key, value in sensitive.items() if value not in approved.get(key, ())}


def approved_values(project: Project) -> dict[str, list[Any]]:
    """Return every value that the user has approved for each setting, the latest last."""
    record = _record(project)
    if not consent.has_record(record) and not consent.is_in_workspace():
        from syncmill.trust.upgrade import last_run_with

        # It is saved now, since the run that it comes from will be pruned.
        if inherited := last_run_with(project):
            consent.agree(record, inherited)
    return consent.agreed(record)


def approve(project: Project, settings: Sensitive) -> None:
    consent.agree(_record(project), settings)


def revoke(project: Project) -> None:
    consent.withdraw(_record(project))


def question(project: Project, waiting: Sensitive) -> Question:
    """Make the question that shows some settings, each beside the value that was last approved."""
    approved = approved_values(project)
    source = project.checkout.root / (INCLUDE_FILE if list(waiting) == [INCLUDE_FILE] else FILE_NAME)
    lines = [f"{_literal(path_name(source))[1:-1]} asks for your approval of:"]
    for key, value in waiting.items():
        earlier = approved.get(key)
        lines += describe(key, value, earlier[-1] if earlier else None)
    return Question("Allow these in this repository?", tuple(lines), _record(project), waiting)


def describe(key: str, value: Any, earlier: Any = None) -> list[str]:
    """Write a setting as lines. If it has an `earlier` value, `+` marks what is new and `-` what is gone."""
    now = _entries(value)
    if earlier is None:
        return [f"  {key}", *(f"      {entry}" for entry in now)]
    before = _entries(earlier)
    lines = [f"  {key} (changed)"]
    lines += [f"    - {entry}" for entry in before if entry not in now]
    lines += [f"    {' ' if entry in before else '+'} {entry}" for entry in now]
    return lines


def _entries(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{_literal(key)[1:-1]} = {_literal(inner)}" for key, inner in value.items()]
    if isinstance(value, list):
        return [_literal(inner) for inner in value]
    return [_literal(value)]


def _literal(value: Any) -> str:
    """Write a value whole and on one line, with every character that cannot be seen spelled out."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _record(project: Project) -> str:
    return f"trust-{project.id}"
