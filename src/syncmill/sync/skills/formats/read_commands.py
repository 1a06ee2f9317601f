"""Reading any tool's slash command."""

import re
from typing import Any

from syncmill.sync.markdown import normalised
from syncmill.sync.skills.definition import SHELL, Definition, Untranslatable
from syncmill.sync.skills.formats import documents
from syncmill.sync.skills.formats.portable import Portable
from syncmill.sync.skills.formats.syntax import COMMANDS
from syncmill.sync.skills.restrictions import MODEL_ONLY, USER_ONLY

_NUMBERED = re.compile(r"\$\d")
_CODEX_NAMED = re.compile(r"\$\$|\$(?!ARGUMENTS\b)[A-Z][A-Z0-9_]*")
_EDITOR_VARIABLE = re.compile(r"\$\{(?:input:|selection|selectedText|file|workspaceFolder)[^}]*\}")
_BRACED = re.compile(r"([!@])\{((?:[^{}]|\{\{args\}\}|\{[^{}]*\})*)\}")
_PLAIN_FILE = re.compile(r"(?![/~])[\w./-]*\.[A-Za-z]\w*")


def read(tool: str, name: str, text: str) -> Portable:
    """Read a command. Raises Untranslatable."""
    if tool == "claude":
        return Portable("command", name, Definition.parse(text))
    syntax = COMMANDS[tool]
    if syntax.suffix == ".toml":
        settings, body = documents.parse_toml(text, "prompt")
    else:
        settings, body = documents.parse_markdown(normalised(text))
    _refuse_restrictions(tool, settings)

    fields = {}
    for key in ("description", "argument-hint"):
        if value := documents.pop_text(settings, key):
            fields[key] = [value]
    # In most tools only the user can start a command, so no model is to start its copy.
    if documents.pop_flag(settings, USER_ONLY) or not syntax.is_open_to_model:
        fields[USER_ONLY] = ["true"]
    return Portable("command", name, Definition(fields, _body(tool, body)), tuple(settings))


def _refuse_restrictions(tool: str, settings: dict[str, Any]) -> None:
    """Refuse a command that runs with fewer powers than the session has."""
    documents.refuse(settings, "tools", "hooks", "paths")
    if re.search(r"'(?:deny|ask)'", repr(settings.get("permission"))):
        raise Untranslatable("`permission` has no counterpart")
    if documents.pop_flag(settings, MODEL_ONLY) is False:
        raise Untranslatable(f"`{MODEL_ONLY}` has no counterpart")
    unrestricted = "agent" if tool == "copilot" else "build"
    for key in ("agent", "mode"):
        if documents.pop_text(settings, key) not in ("", unrestricted):
            raise Untranslatable(f"`{key}` has no counterpart")


def _body(tool: str, body: str) -> str:
    """Put a command's text in Claude's syntax."""
    # OpenCode and Codex count from 1 and Claude from 0. In the other tools this is plain text.
    if found := _NUMBERED.search(body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")
    if tool != "opencode" and (found := SHELL.search(body)):
        raise Untranslatable(f"its {found[0]} is plain text, which another tool would run")
    own = {"codex": _CODEX_NAMED, "copilot": _EDITOR_VARIABLE}.get(tool)
    if own and (found := own.search(body)):
        raise Untranslatable(f"`{found[0]}` has no counterpart")
    if COMMANDS[tool].placeholders != "braces":
        return body
    body = _BRACED.sub(_unbraced, body)
    if found := re.search(r"[!@]\{", body):
        raise Untranslatable(f"its `{found[0]}` has no counterpart")
    return body.replace("{{args}}", "$ARGUMENTS")


def _unbraced(found: re.Match[str]) -> str:
    """Write `!{command}` or `@{file}` as Claude does."""
    sign, inside = found[1], found[2].strip()
    before = found.string[found.start() - 1 : found.start()] if found.start() else ""
    space = " " if before.strip() else ""
    if sign == "@":
        if not _PLAIN_FILE.fullmatch(inside):
            raise Untranslatable(f"`{found[0]}` has no counterpart")
        return f"{space}@{inside}"
    if "{{args}}" in inside:
        raise Untranslatable("a shell command in it takes `{{args}}`, which another tool would not quote")
    if not inside or "`" in inside or "\n" in inside:
        raise Untranslatable("a shell command in it is not one line without backticks")
    return f"{space}!`{inside}`"
