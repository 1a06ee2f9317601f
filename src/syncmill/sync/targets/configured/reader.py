"""Reading a tool's settings, in which any value may be absent or of the wrong type."""

import os
import re
from typing import Any, TypeVar

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of
from syncmill.system.places import is_relocated

Value = TypeVar("Value")

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class SettingsReader:
    """Reads settings files and the paths in them. A file that does not parse is named in the notices."""

    def __init__(self, disk: Disk, notices: list[str]) -> None:
        self.disk = disk
        self._notices = notices

    def load(self, path: str) -> Any:
        """Return a file's data, or None if it is absent or does not parse."""
        try:
            return self.parse(decode(self.disk.read(path) or b""), path)
        except Unreadable as fault:
            self._name(path, str(fault))
            return None

    def parse(self, text: str, name: str) -> Any:
        """Return the data of a file or variable with this text, or None if it is empty or does not parse."""
        try:
            data = SettingsFile(text, syntax_of(name), ()).data if text else None
        except Unreadable as fault:
            self._name(name, str(fault))
            return None
        if not isinstance(data, dict | None):
            self._name(name, "it is not a table of settings")
        return data

    def _name(self, name: str, fault: str) -> None:
        self._notices.append(f"the settings in {self.disk.short(name)} are not followed: {fault}")

    def path(self, written: str | None, relative_to: str | None = None) -> str | None:
        """Make a setting's path absolute. A relative one counts only if there is a folder that it is relative to."""
        if not written or "\0" in written:
            return None
        if written != "~" and not written.startswith(("~/", "/")):
            if relative_to is None:
                return None
            written = os.path.join(relative_to, written)
        path = self.disk.expand(written)
        # Settings that were copied to a stand-in home must not lead back to the real one.
        if is_relocated() and not path.startswith(f"{self.disk.home}/"):
            return None
        return path

    def with_variables(self, text: str, reference: str) -> str:
        """Put in the value of each variable that the first group of this regular expression names."""
        return re.sub(reference, lambda found: self.disk.variable(found[1]), text)


def setting(data: Any, key: str, kind: type[Value]) -> Value | None:
    """Look up a dotted key, and return its value if that is of this type."""
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data if isinstance(data, kind) else None


def strings(data: Any, key: str) -> list[str]:
    """Look up a setting that is a string or a list of them."""
    values = setting(data, key, list) or [setting(data, key, str)]
    return [value.strip() for value in values if isinstance(value, str) and value.strip() and "\0" not in value]


def alternatives(glob: str) -> list[str]:
    """Spell out the `{a,b}` choices of a glob."""
    found = _BRACES.search(glob)
    if not found:
        return [glob]
    globs = []
    for choice in found[1].split(","):
        globs += alternatives(glob[: found.start()] + choice + glob[found.end() :])
    return globs


def fits_glob(path: str, glob: str) -> bool:
    """True if a whole path fits a glob in which only `**` crosses a slash."""
    for choice in alternatives(glob):
        parts = re.findall(r"\*\*/|\*\*|.", choice, re.DOTALL)
        if re.fullmatch("".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts), path):
            return True
    return False
