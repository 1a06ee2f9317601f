"""A server as the registry holds it, whatever the tool. `${NAME}` in a value stands for a variable."""

import re
import shlex
from collections.abc import Callable, Iterable
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from syncmill.sync.targets import ALIASES, MCP_DIALECTS
from syncmill.system.problem import Problem, nearest
from syncmill.system.secrets import MASK, mask

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{({VARIABLE})\}}")
SLOT = re.compile(r"\{secret:([\w-]+)\}")
"""The place of a secret that each machine gives for itself."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_OTHER_SPELLINGS = re.compile(rf"\$?\{{env:({VARIABLE})\}}|\$\{{\{{ *secrets\.({VARIABLE}) *\}}\}}")
_HEADER = re.compile(r"[A-Za-z0-9!#%&'*+.^_|~-]+:.*")
_APPS_OWN_NAMES = ("node_repl",)
_IN_AN_AGENTS_APP = re.compile(r"/(?:Codex|ChatGPT|Claude|Cursor|Windsurf|Kiro|Zed|Goose)[^/]*\.app/")
_TOOL_NAME = re.compile(r"[\w.:/-]+")
_NO_SECRET = re.compile(rf"(?:[\w-]+: ?(?=.*\{{))?(?:(?i:bearer|basic|token) )?(?:{REFERENCE.pattern}|{SLOT.pattern})*")
# A telling word is one that says that a secret follows.
_TELLING = r"[\w-]*(?i:token|secret|pass(?:w(?:or)?d|phrase)?|pwd|(?<![a-z])pat|key|auth|bearer|credentials?)"
_TELLING_FLAG = re.compile(rf"-{_TELLING}|--headers?|-H")
_TELLING_PREFIX = re.compile(rf"({_TELLING}=|--headers?=|(?i:authorization: ?|bearer ))(.+)", re.DOTALL)
_IN_SCRIPT = re.compile(rf"""((?<!\S)(?:-{_TELLING}\s+(?!--)|{_TELLING}=)|(?i:bearer) )('[^']*'|"[^"]*"|[^\s'"]+)""")
_IN_JSON = re.compile(rf'("{_TELLING}" *: *")([^"]+)')
# A word that no person would have chosen: a UUID, or a long run of letters and digits.
_OPAQUE = re.compile(
    r"(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|[\w+-]*?(?<![A-Za-z0-9])(?=[A-Za-z]*\d)[A-Za-z0-9]{16}[\w+-]*=*"
)
_IN_URL = re.compile(r"(?<=://)(?:[^/@\s]*:\S*|[^/@\s]+)(?=@)|(?<==)[^&#]+|(?<=[^/]/)(?=[\w=-]*\d)[\w=-]{20,}")


class Server(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An MCP server: a command with its variables, or a URL with its headers."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    enabled_tools: tuple[str, ...] | None = None
    """The only tools of the server that are on. None stands for all."""
    disabled_tools: tuple[str, ...] = ()
    """The tools of the server that are off."""
    only: tuple[str, ...] = ()
    """The targets that get it. If it names none, all do."""
    skip: tuple[str, ...] = ()
    """The targets that do not."""

    @property
    def connection(self) -> "Server":
        """Just the part that says how to reach the server."""
        return Server(self.command, self.args, self.env, self.url, self.headers)

    def reached_as(self, other: "Server") -> "Server":
        """A copy with another's connection."""
        return replace(
            self, command=other.command, args=other.args, env=other.env, url=other.url, headers=other.headers
        )

    def is_for(self, target: str) -> bool:
        return target not in self.skip and (target in self.only or not self.only)

    @property
    def slots(self) -> list[str]:
        """The names of the secrets that are still to be given."""
        return list(dict.fromkeys(name for value in self.values for name in SLOT.findall(value)))

    @property
    def fields(self) -> dict[str, list[str]]:
        """The values in each part of the server. The arguments count with the command."""
        return {
            "command": [self.command, *self.args],
            "env": [*self.env.values()],
            "url": [self.url],
            "headers": [*self.headers.values()],
        }

    @property
    def values(self) -> list[str]:
        return [self.command, *self.args, *self.env.values(), self.url, *self.headers.values()]

    def respelled(self, spell: Callable[[str], str]) -> "Server":
        """A copy with every value passed through a function."""
        return replace(
            self,
            command=spell(self.command),
            args=tuple(map(spell, self.args)),
            env={key: spell(value) for key, value in self.env.items()},
            url=spell(self.url),
            headers={key: spell(value) for key, value in self.headers.items()},
        )

    def masked(self) -> "Server":
        """A copy that is safe to show.

        Any literal variable or header may be a secret. Elsewhere one is told by its shape or its place.
        """
        return replace(
            self,
            command=mask(self.command),
            args=tuple(masked_argument(before, argument) for before, argument in pairwise(("", *self.args))),
            env={key: _hidden(value) for key, value in self.env.items()},
            url=_masked_url(self.url),
            headers={key: _hidden(value) for key, value in self.headers.items()},
        )

    @property
    def has_secret(self) -> bool:
        return self.masked() != self

    @property
    def summary(self) -> str:
        """The server in one line, with its secrets masked."""
        shown = self.masked()
        if shown.url:
            words = [shown.url, *(f"({key}: {value})" for key, value in shown.headers.items())]
        else:
            words = [f"{key}={value}" for key, value in shown.env.items()]
            words += [word if word == MASK else shlex.quote(word) for word in (shown.command, *shown.args)]
        lists = {"for": self.only, "not for": self.skip, "on:": self.enabled_tools, "off:": self.disabled_tools}
        words += [f"({label} {', '.join(names)})" for label, names in lists.items() if names]
        return " ".join(words)


def is_telling(name: str) -> bool:
    """Whether the name of a variable or a header says that its value is a secret."""
    return bool(re.search(rf"{_TELLING}(?![a-z])|(?i:authorization|cookie|session|signature|webhook)", name))


def _hidden(value: str) -> str:
    """Mask a value, unless it only names variables."""
    return value if _NO_SECRET.fullmatch(value) else MASK


def _masked_url(url: str) -> str:
    return mask(_IN_URL.sub(lambda found: _hidden(found[0]), url))


def masked_argument(before: str, argument: str) -> str:
    """Mask any secret in an argument. The one before it may be a flag that tells of one."""
    if _TELLING_FLAG.fullmatch(before) and not argument.startswith("--"):
        return _hidden(argument)
    if found := _TELLING_PREFIX.fullmatch(argument):
        return found[1] + _hidden(found[2])
    name, equals, value = argument.partition("=")
    if equals and (before in ("-e", "--env") or _OPAQUE.fullmatch(value)):
        return f"{name}={_hidden(value)}"
    if _OPAQUE.fullmatch(argument):
        return MASK
    for pattern in (_IN_SCRIPT, _IN_JSON):
        argument = pattern.sub(lambda found: found[1] + _hidden(found[2]), argument)
    return _masked_url(argument) if "://" in argument else mask(argument)


def standard_spelling(value: str) -> str:
    """Write every tool's way of naming a variable as `${NAME}`."""
    return _OTHER_SPELLINGS.sub(lambda found: f"${{{found[1] or found[2]}}}", value)


def is_apps_own(name: str, server: Server) -> bool:
    """Whether an agent's app set a server up for itself, so that it is of no use to others."""
    return name in _APPS_OWN_NAMES or bool(_IN_AN_AGENTS_APP.search(server.command))


def is_name(name: str) -> bool:
    """Whether every tool takes this as a server's name."""
    return bool(_NAME.fullmatch(name))


def free_name(name: str, taken: Iterable[str]) -> str:
    """The nearest name that every tool takes and that is not taken. Some tools ignore case."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_")[:60] or "server"
    lowered = {other.lower() for other in taken}
    choice = name if is_name(name) else stem
    number = 1
    while choice.lower() in lowered:
        number += 1
        choice = f"{stem}-{number}"
    return choice


def _is_header(name: str, value: str) -> bool:
    return bool(_HEADER.fullmatch(f"{name}:{value}")) and "\r" not in value


def checked(server: Server) -> Server:
    """Put a server into the registry's spelling. Raises Problem if it is not valid, without quoting a value."""
    server = server.respelled(standard_spelling)
    if bool(server.command.strip()) == bool(server.url):
        raise Problem("a server needs either a command or a URL", "Give `-- COMMAND...` or `--url URL`.")
    misplaced = (server.env or server.args) if server.url else server.headers
    if misplaced:
        raise Problem("variables go with a command, and headers with a URL", "Leave out the other kind.")
    if server.url and not re.fullmatch(rf"(?:https?://[^\s/]|{REFERENCE.pattern})\S*", server.url):
        raise Problem("the URL is not an http or https one", "Give all of it, as in https://example.com/mcp.")
    if not all(re.fullmatch(VARIABLE, key) for key in server.env):
        raise Problem("a variable's name is not valid", "Use letters, digits and `_`, as in `--env API_KEY=value`.")
    if not all(_is_header(name, value) for name, value in server.headers.items()):
        raise Problem("a header is not valid", "Give one line, as in `--header 'X-Team: blue'`.")
    if any(re.search("[\0\ud800-\udfff]", value) for value in server.values):
        raise Problem("a value is not UTF-8 text", "Settings files cannot hold it; pass it in a variable.")
    if any(re.search(r"\$\{|\{(?:file|env):", REFERENCE.sub("", value)) for value in server.values):
        raise Problem("a value has a placeholder that tools read differently", "Only `${NAME}` can be translated.")
    if server.enabled_tools == ():
        raise Problem("all of its tools are switched off", "Name at least one, or remove the server.")
    if not all(map(_TOOL_NAME.fullmatch, (*(server.enabled_tools or ()), *server.disabled_tools))):
        raise Problem("a pattern in its list of tools is read differently by each tool", "Name each one in full.")
    return replace(server, only=_targets(server.only), skip=_targets(server.skip))


def _targets(names: Iterable[str]) -> tuple[str, ...]:
    """Spell these targets' names in full. Raises Problem for one that takes no servers."""
    targets = tuple(dict.fromkeys(ALIASES.get(name, name) for name in names))
    for target in targets:
        if target not in MCP_DIALECTS:
            raise Problem(f"unknown target {target!r}", f"Did you mean `{nearest(target, MCP_DIALECTS)}`?")
    return targets
