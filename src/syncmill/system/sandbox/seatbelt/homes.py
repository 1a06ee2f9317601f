"""The rules of the macOS profile that let a CLI keep its state and its login in its real home."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from syncmill.system.sandbox.homes.home import Home, is_renewable

_DRAFTS = ("*.lock", "*.lock.*", "*.tmp", "*.tmp.*")


def home_rules(home: Home) -> list[str]:
    """Allow a home's logins, temporary files and state."""
    directory = home.directory.resolve()
    rules = [_allow_names(directory, (*home.logins, *home.temporary, *_DRAFTS))]
    if home.logins and home.lock and home.lock.kind == "folder":  # older versions of Claude lock the home as a whole
        rules.append(_allow_names(directory.parent, [f"{directory.name}.lock"]))
    for name in home.logins:
        # The command can make this link itself, so it counts only if it leads to a login.
        if (directory / name).is_symlink() and is_renewable(directory / name):
            target = (directory / name).resolve()
            drafts = [f"{target.name}.lock", f"{target.name}.tmp*", f".{target.name}.*.tmp"]
            rules.append(_allow_names(target.parent, [target.name, *drafts, f".{Path(name).stem}-*"]))
    rules += [f"(allow file-write* (subpath {_quoted(path.resolve())}))" for path in home.state_paths]
    return rules


def _allow_names(directory: Path, patterns: Iterable[str]) -> str:
    names = "|".join(_glob_as_regex(pattern) for pattern in patterns)
    return f"(allow file-write* (regex {_quoted(f'^{_escaped(directory)}/({names})(/|$)')}))"


def _glob_as_regex(pattern: str) -> str:
    return "[^/]*".join(_escaped(part) for part in pattern.split("*"))


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _escaped(text: object) -> str:
    return re.sub(r"([][\\^$.|?*+(){}])", r"\\\1", str(text))
