"""The two kinds of file in which tools keep a definition: Markdown with front matter, and TOML."""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from syncmill.sync.markdown import front_matter, normalised
from syncmill.sync.skills.definition import Definition, Untranslatable

_NESTING = re.compile(r"^(?:permissions?|tools|runConfig):[ \t]*(?:\{|(?:#.*)?\n\s+[^\s-])", re.MULTILINE)


def parse_markdown(text: str) -> tuple[dict[str, Any], str]:
    """Return the front matter, with every scalar as a text, and the body. Raises Untranslatable."""
    import yaml

    text = normalised(text)
    loose, body = front_matter(text)
    body = body.strip() + "\n"
    if not loose:
        return {}, body
    try:
        front = next(yaml.load_all(text, yaml.BaseLoader))
    except yaml.YAMLError:
        front = None
    if isinstance(front, dict):
        return front, body
    # The tools forgive a colon in a description. A guess at nested rules could lose one.
    if _NESTING.search(text):
        raise Untranslatable("its front matter is not YAML")
    return {key: " ".join(values) for key, values in Definition.parse(text).fields.items()}, body


def parse_toml(text: str, body_key: str) -> tuple[dict[str, Any], str]:
    """Return a TOML file's settings, and the body that one of them holds. Raises Untranslatable."""
    try:
        settings = tomllib.loads(normalised(text))
    except tomllib.TOMLDecodeError as error:
        raise Untranslatable(f"it is not TOML: {error}") from None
    body = settings.pop(body_key, None)
    if not isinstance(body, str):
        raise Untranslatable(f"it has no `{body_key}`")
    return settings, body.strip() + "\n"


def pop(settings: dict[str, Any], key: str, default: Any = None) -> Any:
    """Take a setting out, however its key is capitalised."""
    for written in settings:
        if written.lower() == key.lower():
            return settings.pop(written)
    return default


def pop_text(settings: dict[str, Any], key: str) -> str:
    """Take a setting out as one text, which is empty if it is absent."""
    value = pop(settings, key, "")
    return " ".join(map(str, value)) if isinstance(value, list) else str(value).strip()


def pop_flag(settings: dict[str, Any], key: str) -> bool | None:
    """Take a switch out, or return None if it is not set."""
    return Definition({key.lower(): [pop_text(settings, key)]}, "").flag(key)


def refuse(settings: dict[str, Any], *keys: str) -> None:
    """Raise Untranslatable if any of these settings is there."""
    for key in keys:
        if pop(settings, key) is not None:
            raise Untranslatable(f"`{key}` has no counterpart")


def markdown(fields: Mapping[str, object], body: str) -> str:
    # JSON is YAML too.
    front = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{front}---\n\n{body}"


def toml(fields: Mapping[str, object], body_key: str, body: str) -> str:
    import tomlkit

    return tomlkit.dumps({**fields, body_key: tomlkit.string(body, multiline=True)})
