"""Giving Codex the settings of one call, and keeping it from trusting a workspace."""

import json
import os
import re
import time
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from syncmill.agents.abilities import printed_by
from syncmill.agents.driver import CallRequest
from syncmill.agents.providers import read_settings
from syncmill.system import debug, files
from syncmill.system.regex import regex

_NAMES_A_PROFILE = regex(r"-p|--profile|--ignore-user-config")
_PROFILE_MAX_AGE_SECONDS = 86400
_PROJECT_TABLE = regex(r"^(?:\r?\n)?(\[projects\.[^\n]*)\n[ \t]*trust_level[ \t]*=[^\n]*\n?", re.MULTILINE)


def toml_string(value: str | Path) -> str:
    return json.dumps(str(value), ensure_ascii=False)


async def takes_a_profile(program: Sequence[str], request: CallRequest) -> bool:
    """True if this Codex reads a profile from a file, and the user has not chosen one: it takes only one."""
    if any(_NAMES_A_PROFILE.match(word) for word in (*program[1:], *request.settings.args)):
        return False
    return "<name>.config.toml" in await printed_by([*program, "exec", "--help"], request)


def write_profile(home: Path, settings: Sequence[str]) -> Path | None:
    """Write settings as a profile in Codex's home, and clear those that killed calls left. None if it is read-only."""
    for old in home.glob("syncmill-" + "[0-9a-f]" * 12 + ".config.toml"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _PROFILE_MAX_AGE_SECONDS:
                old.unlink()
    path = home / f"syncmill-{os.urandom(6).hex()}.config.toml"
    with debug.ignoring("writing a profile for Codex", OSError):
        files.replace(path, os.fsencode("".join(f"{setting}\n" for setting in settings)))
        return path
    return None


def trust_records(home: Path, directory: Path) -> list[str]:
    """The keys under which the user's settings say whether they trust this folder."""
    projects = read_settings(home / "config.toml").get("projects")
    spellings = {str(directory), str(directory.resolve())}
    return [name for name in projects if name in spellings] if isinstance(projects, dict) else []


def forget_trust(home: Path, directory: Path) -> None:
    """Remove what Codex noted of a workspace in a session. Nothing else in the user's settings changes.

    To mark the folder as untrusted would keep AGENTS.md from the model too. A trusted folder above it does not count.
    """
    names = trust_records(home, directory)
    if not names:
        return

    def without_ours(table: re.Match[str]) -> str:
        with suppress(ValueError):
            if tomllib.loads(table[1].strip())["projects"].keys() <= set(names):
                return ""
        return table[0]

    path = home / "config.toml"
    with debug.ignoring("taking back Codex's trust", OSError, ValueError):
        before = path.read_bytes().decode()
        after = _PROJECT_TABLE.sub(without_ours, before)
        if after != before and _apart_from(after, names) == _apart_from(before, names):
            files.replace(path, after.encode())


def _apart_from(text: str, names: Sequence[str]) -> dict[str, Any]:
    """Parse the settings, and leave these projects out."""
    settings = tomllib.loads(text.removeprefix("\ufeff"))
    projects = {name: table for name, table in settings.get("projects", {}).items() if name not in names}
    return settings | {"projects": projects}
