"""The rules of the macOS profile that let a CLI keep its state and its login in its real home."""

import json
import re

from syncmill.system.sandbox.home import Home

_DRAFTS = ("*.lock", "*.lock.*", "*.tmp", "*.tmp.*")


def home_rules(home: Home) -> list[str]:
    """Allow a home's logins, temporary files and state."""
    directory = home.directory.resolve()
    names = "|".join(_glob_as_regex(name) for name in (*home.logins, *home.temporary, *_DRAFTS))
    pattern = f"^{_escaped(directory)}/({names})(/|$)"
    rules = [f"(allow file-write* (regex {_quoted(pattern)}))"]
    rules += [f"(allow file-write* (subpath {_quoted(path.resolve())}))" for path in home.state_paths]
    return rules


def _glob_as_regex(pattern: str) -> str:
    return "[^/]*".join(_escaped(part) for part in pattern.split("*"))


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _escaped(text: object) -> str:
    return re.sub(r"([][\\^$.|?*+(){}])", r"\\\1", str(text))
