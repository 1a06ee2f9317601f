"""The files that some program acts on without being asked, and the part of each that it acts on."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from syncmill.system.jsonc import as_plain_json
from syncmill.system.regex import regex

_AGENT_FOLDERS = r"""\.(claude | claude-plugin | codex | gemini | qwen | kimi | kimi-code | opencode | agents | cursor
    | windsurf | continue | amp | goose | junie | kiro | crush | roo | cline | clinerules | kilocode | factory
    | augment | amazonq | trae | pi | vibe | kilo)"""
_AGENT_FILES = r"""\.mcp\.jsonc? | (opencode|kilo)\.jsonc? | \.?crush\.json | \.aider\.conf\.ya?ml | \.continuerc\.json
    | \.(vscode|vs|github|copilot|idea)/(mcp|mcp-config|lsp)\.json | \.github/(hooks|extensions)/.*
    | \.github/copilot/settings[^/]*\.json | \.github/agents/.*"""
_MISE_FILES = r"""\.?(mise|rtx)(\.[^/]*)?\.toml | \.miserc\.toml
    | \.?mise/(config[^/]*|mise[^/]*|conf\.d/[^/]*)\.toml"""
_EDITOR_SETTINGS = r"\.vscode/tasks\.json | \.(vscode|zed)/settings\.json | [^/]*\.code-workspace"
_EDITOR_SCRIPTS = r"""\.(nvim\.lua|nvimrc|exrc|lvimrc|lazy\.lua|dir-locals(-2)?\.el) | \.helix/languages\.toml
    | \.idea/(startup|watchertasks)\.xml"""

_PROSE = regex(r"\.(mdc?|markdown|txt|rst|png|jpe?g|gif|svg)$|/\.git(ignore|keep)$")
# What a command, a skill or a subagent can run or allow from within its text.
_FRONT_MATTER = regex(r"\A\W*---(.*?)^---", re.DOTALL | re.MULTILINE)
_ACTIVE_KEY = regex(r"""\b(hooks|mcp[_-]?servers|allowed-tools|permission(mode)?)["']?\s*:""", re.IGNORECASE)
_INLINE_COMMAND = regex(r"(?<![\w`])!`[^`\n]+`|!\{[^}]*\}|^```![^`]*", re.MULTILINE)
_RUN_ON_REQUEST = regex(rf"{''.join(_AGENT_FOLDERS.split())}/(skills|commands?|rules|prompts)/")
_LOADED_ANYWAY = regex(r"/(hooks|plugin|\.?mcp|\.lsp)\.json$")

_INSTALL_SCRIPTS = ("install", "prepare", "prepublish", "dependencies", "pnpm:devPreinstall")
_HOOK_TABLES = ("husky", "simple-git-hooks", "gitHooks", "pre-commit")
_SCRIPT_CALL = regex(r"\b(?:npm|pnpm|yarn|bun)\s+(?:run(?:-script)?\s+)?(?:-\S+\s+)*([\w:.-]+)")
_EDITOR_SETTING = regex(
    r"(path|command|executable|binary|runtime|tsdk|interpreter|alternatetools|extraenv)$|automatictasks|autoapprove"
    r"|^terminal\..*\.(env|profiles|shell|automation)|(^|\.)(mcp|mcpservers|hooks)(\.|$)|^(context|agent)_servers"
    r"|always_allow|allowedcommands|^security\.workspace\.trust",
    re.IGNORECASE,
)
_NPMRC_SETTING = regex(
    r"^\W*(?:script-shell|node-options|onload-script|git|shell|(?:global-?)?pnpmfile|ignore-scripts)\W*=.*",
    re.MULTILINE | re.IGNORECASE,
)


class Kind(NamedTuple):
    """One kind of file that runs by itself."""

    paths: re.Pattern[str]
    why: str
    active_part: Callable[[str, str], object] | None = None
    """Picks what runs out of a path's text, or something false. None if all of the file counts."""
    is_a_guard: bool = False
    """To delete it switches something off."""

    def matches(self, path: str) -> bool:
        return bool(self.paths.search(folded(path)))


def folded(path: str) -> str:
    """Spell a path so that all its spellings which a Mac takes for one are equal."""
    if path.isascii():
        return path.lower()
    visible = "".join(letter for letter in path if unicodedata.category(letter) != "Cf")
    return unicodedata.normalize("NFKC", visible).casefold()


def anywhere(names: str) -> re.Pattern[str]:
    """Compile a pattern for paths at any depth. White space in it is only for the reader."""
    return re.compile(rf"(?:^|/)(?:{''.join(names.split())})\Z", re.DOTALL)


def json_table(text: str) -> dict[str, Any] | None:
    """Read a JSON object, with any comments. None if the text is something else."""
    try:
        value = json.loads(as_plain_json(text.removeprefix("\ufeff"))) if text.strip() else {}
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _of_json(pick: Callable[[dict[str, Any]], object]) -> Callable[[str, str], object]:
    """Pick from a file of JSON. One that we cannot read counts whole, since its own program may be more lenient."""

    def active_part(path: str, text: str) -> object:
        table = json_table(text)
        return text if table is None else pick(table)

    return active_part


def _matching(pattern: str | re.Pattern[str]) -> Callable[[str, str], object]:
    return lambda path, text: re.findall(pattern, text)


def _whole_if(pattern: str) -> Callable[[str, str], object]:
    return lambda path, text: re.search(pattern, text) and text


def _settings(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Yield each setting of a nested table, by its dotted name."""
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        yield from _settings(inner, f"{name}.{key}" if name else key)


def _of_an_agent(path: str, text: str) -> object:
    """All of a settings file, a hook or a plugin. Of instructions, only the commands and permissions within them."""
    path = folded(path)
    is_on_request = _RUN_ON_REQUEST.search(path) and not path.endswith(".rules") and not _LOADED_ANYWAY.search(path)
    if not (_PROSE.search(path) or is_on_request):
        return [text]
    if not path.endswith((".md", ".mdc", ".toml")):
        return None
    front_matter = "".join(_FRONT_MATTER.findall(text))
    commands = _INLINE_COMMAND.findall(text)
    return [front_matter, *commands] if _ACTIVE_KEY.search(front_matter) else commands


def _of_an_editor(table: dict[str, Any]) -> object:
    """The settings that name a program, and the tasks if any of them starts when the folder is opened."""
    settings = table.get("settings", table)
    found = {name: value for name, value in _settings(settings) if _EDITOR_SETTING.search(name)}
    # Such a task may depend on any other.
    if "folderopen" in json.dumps(table.get("tasks")).lower():
        found["tasks"] = table
    return found


def _of_a_container(table: dict[str, Any]) -> object:
    keys = ("mounts", "runArgs", "privileged")
    return {key: value for key, value in table.items() if key.endswith("Command") or key in keys}


def _of_a_package(table: dict[str, Any]) -> object:
    """The scripts that an install runs, with those that they call, and the git hooks that it sets up."""
    scripts = table.get("scripts")
    scripts = scripts if isinstance(scripts, dict) else {}
    found = {key: table[key] for key in _HOOK_TABLES if key in table}
    names = list(_INSTALL_SCRIPTS)
    for name in names:
        for step in (f"pre{name}", name, f"post{name}"):
            if step in scripts and step not in found:
                found[step] = scripts[step]
                names += _SCRIPT_CALL.findall(str(scripts[step]))
    return found


def _of_composer(table: dict[str, Any]) -> object:
    return {name: value for name, value in _settings(table) if name.startswith(("scripts.pre-", "scripts.post-"))}


_AN_AGENTS = "an agent's hooks, plugins or settings"
_ON_INSTALL = "runs when dependencies are installed"
_BY_AN_EDITOR = "an editor runs it on opening the project"
SYNCMILL = Kind(regex(r"^(syncmill\.toml|\.worktreeinclude)\Z"), "syncmill's own settings", is_a_guard=True)
AGENT = Kind(anywhere(f"{_AGENT_FOLDERS}/.* | {_AGENT_FILES}"), _AN_AGENTS, _of_an_agent, is_a_guard=True)
SHELL = Kind(anywhere(rf"\.envrc(\.(local|private|user))? | {_MISE_FILES}"), "your shell loads it in this folder")
PACKAGE = Kind(anywhere(r"package\.json"), _ON_INSTALL, _of_json(_of_a_package))
KINDS = (
    SYNCMILL,
    AGENT,
    SHELL,
    PACKAGE,
    Kind(anywhere(r"\.tool-versions"), SHELL.why, _matching(r".*(?:path:|ref:|\{[{%]).*")),
    Kind(anywhere(_EDITOR_SCRIPTS), _BY_AN_EDITOR),
    Kind(anywhere(_EDITOR_SETTINGS), _BY_AN_EDITOR, _of_json(_of_an_editor)),
    Kind(anywhere(r"\.zed/tasks\.json"), _BY_AN_EDITOR, _whole_if('"hooks"')),
    Kind(anywhere(r"\.devcontainer(\.json|/(.*/)?devcontainer\.json)"), _BY_AN_EDITOR, _of_json(_of_a_container)),
    Kind(anywhere(r"\.pnpmfile\.[cm]js | \.yarn/(plugins|releases)/.*"), _ON_INSTALL),
    Kind(anywhere(r"\.yarnrc(\.yml)?"), _ON_INSTALL, _matching(r"(?:yarnPath|yarn-path|\bpath\W*:|plugins\W*:).*")),
    Kind(anywhere(r"\.npmrc"), _ON_INSTALL, _matching(_NPMRC_SETTING)),
    Kind(anywhere(r"composer\.json"), _ON_INSTALL, _of_json(_of_composer)),
    Kind(
        anywhere(r"\.cargo/config(\.toml)?"),
        "names a program that Cargo runs",
        _matching(r"\b(?:runner|rustc|rustc-wrapper|rustc-workspace-wrapper|credential-provider)\W*=.*"),
    ),
)
