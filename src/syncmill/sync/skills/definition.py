"""Reading a skill, a command or a subagent as Claude Code writes it."""

import re
from typing import NamedTuple

from syncmill.sync.markdown import front_matter, normalised

SHELL = re.compile(r"(?<!\S)!`([^`\n]+)`")
"""A shell command whose output Claude puts in its place."""

_COMMENT = re.compile(r"\s+#.*")
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class Untranslatable(Exception):
    """A tool could not take a definition without a change in its meaning."""


class Definition(NamedTuple):
    """A skill, a command or a subagent as Claude writes it: front matter, and a body."""

    fields: dict[str, list[str]]
    """By key, in small letters."""
    body: str

    @classmethod
    def parse(cls, text: str) -> "Definition":
        """Read the front matter as Claude does: as YAML where it can, and leniently otherwise."""
        text = normalised(text)
        loose, body = front_matter(text)
        fields = _yaml_fields(text) if loose else {}
        if fields is None:
            fields = _lenient_fields(loose)
        return cls(fields, body.strip() + "\n")

    def field(self, key: str) -> str:
        """A field's values as one text, which is empty if it has none."""
        return " ".join(self.fields.get(key.lower(), ())).strip()

    def flag(self, key: str) -> bool | None:
        """A field as a switch, or None if it is not set."""
        return _FLAGS.get(self.field(key).lower())

    def refuse(self, *keys: str) -> None:
        """Raise Untranslatable if any of these fields is there."""
        present = [key for key in keys if key.lower() in self.fields]
        if present:
            raise Untranslatable(f"`{present[0]}` has no counterpart")


def _yaml_fields(text: str) -> dict[str, list[str]] | None:
    """Read the front matter, or return None if it is not a YAML mapping."""
    import yaml

    try:
        front = next(yaml.load_all(text, yaml.BaseLoader))
    except yaml.YAMLError:
        return None
    if not isinstance(front, dict):
        return None
    fields = {}
    for key, value in front.items():
        values = value if isinstance(value, list) else [value]
        fields[key.lower()] = [str(item) for item in values]
    return fields


def _lenient_fields(loose: dict[str, list[str]]) -> dict[str, list[str]]:
    """Strip comments and quotes from every field but the description, which is prose."""
    fields = dict(loose)
    for key, values in loose.items():
        if key != "description":
            fields[key] = [_COMMENT.sub("", value).strip("\"'") for value in values]
    return fields
