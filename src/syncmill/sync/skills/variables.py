"""What Claude Code fills into a skill's text, said so that a tool which fills in nothing does the same."""

import re

from syncmill.sync.skills.definition import SHELL, Definition
from syncmill.sync.skills.references import SKILL_DIRECTORY

_ALL_ARGUMENTS = re.compile(r"(?<!\\)\$ARGUMENTS\b(?!\[)")
_ARGUMENTS_NOTE = "`<arguments>` stands for what the user gave when asking for this {kind}, which may be nothing."
_CLAUDES_OWN = re.compile(r"\$\{CLAUDE_(?!SKILL_DIR\})\w+\}|^[ \t]*```!", re.MULTILINE)
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1", re.MULTILINE | re.DOTALL)
_CODE = re.compile(r"`[^`\n]+`")
_NUMBERED = re.compile(r"(?<!\\)\$\d(?!\w|[.,]\d)")
_TAKE_NUMBERED = ("claude", "kimi-code")


def why_unfilled(tool: str, definition: Definition) -> str | None:
    """Name a placeholder that would mean nothing to a tool, if there is one."""
    if tool == "claude":
        return None
    if found := _CLAUDES_OWN.search(definition.body):
        return f"`{found[0].strip()}` has no counterpart"
    if tool not in _TAKE_NUMBERED and (placeholder := _single_argument(definition)):
        return f"`{placeholder}` has no counterpart"
    return None


def _single_argument(definition: Definition) -> str | None:
    """Find a placeholder for one argument. In code, `$1` is the shell's unless the skill says that it takes any."""
    for name in re.findall(r"\w+", definition.field("arguments")):
        if re.search(rf"\${name}\b", definition.body):
            return f"${name}"
    if "$ARGUMENTS[" in definition.body:
        return "$ARGUMENTS[N]"
    text = definition.body
    if "argument-hint" not in definition.fields:
        text = _CODE.sub("", _FENCED.sub("", text))
    found = _NUMBERED.search(text)
    return found[0] if found else None


def without_shell(text: str) -> str:
    """Turn each shell command that Claude would run at once into an instruction to the model."""
    return SHELL.sub(r"(run `\1` first, and use its output here)", text)


def filled_in(text: str, directory: str, kind: str = "skill") -> str:
    """Write out the skill's folder, its arguments and its shell commands."""
    text = SKILL_DIRECTORY.sub(lambda _: directory, text)
    text = without_shell(text)
    text, count = _ALL_ARGUMENTS.subn("<arguments>", text)
    if count:
        newline = "\r\n" if "\r\n" in text else "\n"
        text = f"{text.rstrip()}{newline * 2}{_ARGUMENTS_NOTE.format(kind=kind)}{newline}"
    return text
