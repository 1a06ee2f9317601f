"""Writing a subagent for any tool. One that the tool could not hold to its restrictions is refused."""

import re

from syncmill.sync.skills.definition import Untranslatable
from syncmill.sync.skills.formats import documents, tool_lists
from syncmill.sync.skills.formats.portable import PLAIN_NAME, Portable, Written
from syncmill.sync.skills.formats.syntax import SUBAGENTS

_UNRESTRICTING_MODES = ("", "default", "acceptEdits", "auto", "bypassPermissions")


def write(tool: str, subagent: Portable) -> Written:
    """Write a subagent in a tool's format. Raises Untranslatable."""
    syntax = SUBAGENTS[tool]
    name, definition = subagent.name, subagent.definition
    description = definition.field("description")
    if not (PLAIN_NAME.fullmatch(name) and description):
        raise Untranslatable("it needs a `description`, and a `name` or file name with a Latin letter or a digit")
    if name in syntax.built_in:
        raise Untranslatable("it would replace a built-in agent")
    definition.refuse("hooks", "isolation")
    if definition.field("permissionMode") not in _UNRESTRICTING_MODES:
        definition.refuse("permissionMode")
    if found := re.search(r"\$\{CLAUDE_\w+\}", definition.body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")

    fields: dict[str, object] = {"name": name, "description": description, **syntax.fixed}
    lost: list[str] = []
    if (listed := tool_lists.allowed(definition)) is not None:
        holding, lost = tool_lists.held_to(tool, listed)
        fields |= holding
    if turns := definition.field("maxTurns"):
        if not (syntax.turns and turns.isdecimal()):
            raise Untranslatable("its limit on turns has no counterpart")
        fields[syntax.turns] = int(turns)

    if syntax.suffix == ".toml":
        text = documents.toml(fields, "developer_instructions", definition.body)
    else:
        text = documents.markdown(fields, definition.body)
    left_out = subagent.unwritten(["name", "description", "tools", "disallowedTools", "maxTurns"])
    return Written({name + syntax.suffix: text}, (*left_out, *lost))
