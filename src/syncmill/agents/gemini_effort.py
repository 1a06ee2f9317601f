"""Gemini's effort, which is a setting and no flag.

Gemini takes a system-wide settings file only from root, and a workspace's only together with the repository's own.
So a call with an effort gets a home of links to the user's, with other settings in it.
"""

import json
import re
from pathlib import Path
from typing import Any

from syncmill.agents.loose_json import at, list_at
from syncmill.agents.providers import read_settings
from syncmill.system.files import private_directory

# Gemini 2.5 takes a number of tokens, and later models take a level.
BUDGETS = {"low": 1024, "medium": 8192, "high": 24576}
SETTINGS = "settings.json"

# Gemini looks for these in the folder that holds its home.
_BESIDE_THE_HOME = (".env", ".agents")


def home_with_effort(real: Path, scratch: Path, model: str | None, effort: str) -> Path:
    """Make a home whose settings are the user's plus an effort, and return it."""
    home = private_directory(private_directory(scratch / "gemini-home") / real.name)
    for name in ("tmp", "history"):  # or the conversation would be saved in this home, and go with it
        private_directory(real / name)
    entries = [path for path in real.iterdir() if path.name != SETTINGS]
    links = {home / path.name: path for path in entries}
    links |= {home.parent / name: real.parent / name for name in _BESIDE_THE_HOME}
    for link, target in links.items():
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    (home / SETTINGS).unlink(missing_ok=True)
    (home / SETTINGS).write_text(json.dumps(_with_effort(read_settings(real / SETTINGS), model, effort)), "utf-8")
    return home


def _with_effort(settings: dict[str, Any], model: str | None, effort: str) -> dict[str, Any]:
    level = {"thinkingLevel": effort.upper()}
    # An override of a base holds for every model that extends it, whichever of them Gemini's router picks.
    thinking: dict[str, object] = {"chat-base-2.5": {"thinkingBudget": BUDGETS[effort]}, "chat-base-3": level}
    if model and re.match(r"gemini-[3-9]", model):  # it may be newer than this Gemini
        thinking[model] = level
    overrides = list(list_at(settings, "modelConfigs", "customOverrides"))
    for name, config in thinking.items():
        overrides.append(
            {"match": {"model": name}, "modelConfig": {"generateContentConfig": {"thinkingConfig": config}}}
        )
    users_own = at(settings, "modelConfigs")
    configs = users_own if isinstance(users_own, dict) else {}
    return settings | {"modelConfigs": configs | {"customOverrides": overrides}}
