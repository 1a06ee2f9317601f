"""Writing a slash command for any tool. What would change its meaning is refused."""

import re

from syncmill.sync.skills.definition import SHELL, Definition, Untranslatable
from syncmill.sync.skills.formats import documents
from syncmill.sync.skills.formats.portable import Portable, Written, plain_name
from syncmill.sync.skills.formats.syntax import COMMANDS
from syncmill.sync.skills.restrictions import CODEX_POLICY, MODEL_ONLY, USER_ONLY
from syncmill.sync.skills.variables import filled_in

_CLAUDES_OWN = re.compile(r"\$\d|\$ARGUMENTS\[|\$\{CLAUDE_\w+\}|\$CLAUDE_SKILL_DIR\b|```!")
_LIVE_BRACES = re.compile(r"[!@]\{|\{\{args\}\}")
_CODE_OR_PROJECT_FILE = re.compile(r"(?s:```.*?```)|`[^`\n]+`|(?<!\S)@((?![/~])[\w./-]*\.[A-Za-z]\w*)(?![\w/$-])")
_SKILL_NAME_MAX = 64
_SKILL_DESCRIPTION_MAX = 1024


def write(tool: str, command: Portable) -> Written:
    """Write a command in a tool's format. Raises Untranslatable."""
    syntax = COMMANDS[tool]
    definition = command.definition
    _refuse_claudes_own(definition)
    if syntax.is_open_to_model:  # so a condition on the model's starting it would be lost
        definition.refuse("paths")
    body = definition.body
    if syntax.placeholders == "braces":
        body = _with_braces(body)
    elif syntax.placeholders == "none":
        body = filled_in(body, "", kind="command")

    fields: dict[str, object] = {"description": _description(definition)}
    if syntax.has_hint and definition.field("argument-hint"):
        fields["argument-hint"] = definition.field("argument-hint")
    if syntax.is_open_to_model and definition.flag(USER_ONLY):
        fields[USER_ONLY] = True
    if not syntax.has_front_matter:
        fields, text = {}, body
    elif syntax.suffix == ".toml":
        text = documents.toml(fields, "prompt", body)
    else:
        text = documents.markdown(fields, body)
    name = command.name if syntax.has_folders else command.name.replace("/", "-")
    return Written({name + syntax.suffix: text}, command.unwritten([*fields, USER_ONLY]))


def as_skill(tool: str, command: Portable) -> Written:
    """Write a command as a skill that only the user can start. Raises Untranslatable."""
    definition = command.definition
    _refuse_claudes_own(definition)
    name = skill_name(command.name)
    if not 0 < len(name) <= _SKILL_NAME_MAX:
        raise Untranslatable(f"a skill's name needs 1 to {_SKILL_NAME_MAX} Latin letters or digits")
    fields = {"name": name, "description": _description(definition)[:_SKILL_DESCRIPTION_MAX], USER_ONLY: True}
    files = {f"{name}/SKILL.md": documents.markdown(fields, filled_in(definition.body, "", kind="command"))}
    if tool == "codex":
        files[name + CODEX_POLICY] = "policy:\n  allow_implicit_invocation: false\n"
    return Written(files, command.unwritten(fields))


def skill_name(command_name: str) -> str:
    """Return the name that a command has as a skill: `git/fix` is `git-fix`."""
    return plain_name(command_name.replace("_", "-"))


def _description(definition: Definition) -> str:
    return definition.field("description") or definition.body.partition("\n")[0]


def _refuse_claudes_own(definition: Definition) -> None:
    definition.refuse("hooks", "context", "agent", "arguments", "disallowed-tools")
    if definition.flag(MODEL_ONLY) is False:
        definition.refuse(MODEL_ONLY)
    if found := _CLAUDES_OWN.search(definition.body):
        raise Untranslatable(f"`{found[0]}` has no counterpart")


def _with_braces(body: str) -> str:
    if found := _LIVE_BRACES.search(body):
        raise Untranslatable(f"its `{found[0]}` would be expanded")
    if any(shell.count("{") != shell.count("}") for shell in SHELL.findall(body)):
        raise Untranslatable("a shell command in it has an unmatched brace")
    # These tools put in only a file of the project. Any other stays a path, for the model to read.
    body = _CODE_OR_PROJECT_FILE.sub(lambda found: f"@{{{found[1]}}}" if found[1] else found[0], body)
    return SHELL.sub(r"!{\1}", body).replace("$ARGUMENTS", "{{args}}")
