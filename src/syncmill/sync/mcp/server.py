"""A server as the registry holds it, whatever the tool. `${NAME}` in a value stands for a variable."""

import re
import shlex
from collections.abc import Callable, Iterable
from itertools import pairwise

from msgspec import Struct

from syncmill.system.problem import Problem
from syncmill.system.secrets import MASK, mask

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{({VARIABLE})\}}")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_OTHER_SPELLINGS = re.compile(rf"\$?\{{env:({VARIABLE})\}}|\$\{{\{{ *secrets\.({VARIABLE}) *\}}\}}")
_NO_SECRET = re.compile(rf"(?:(?i:bearer|basic|token) )?(?:{REFERENCE.pattern})*")
_TELLING = r"[\w-]*(?i:token|secret|pass(?:w(?:or)?d|phrase)?|pwd|(?<![a-z])pat|key|auth|bearer|credentials?)"
_TELLING_FLAG = re.compile(rf"-{_TELLING}|--headers?|-H")
_TELLING_PREFIX = re.compile(rf"({_TELLING}=|(?i:authorization: ?|bearer ))(.+)", re.DOTALL)
_IN_SCRIPT = re.compile(rf"""((?<!\S)(?:-{_TELLING}\s+(?!--)|{_TELLING}=)|(?i:bearer) )('[^']*'|"[^"]*"|[^\s'"]+)""")
_IN_URL = re.compile(r"(?<=://)(?:[^/@\s]*:\S*|[^/@\s]+)(?=@)|(?<==)[^&#]+|(?<=[^/]/)(?=[\w=-]*\d)[\w=-]{20,}")


class Server(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    @property
    def fields(self) -> dict[str, list[str]]:
        return {
            "command": [self.command, *self.args],
            "env": [*self.env.values()],
            "url": [self.url],
            "headers": [*self.headers.values()],
        }

    def respelled(self, spell: Callable[[str], str]) -> "Server":
        return Server(
            spell(self.command),
            tuple(map(spell, self.args)),
            {key: spell(value) for key, value in self.env.items()},
            spell(self.url),
            {key: spell(value) for key, value in self.headers.items()},
        )

    def masked(self) -> "Server":
        """Any literal variable or header may be a secret. Elsewhere one is told by its shape or its place."""
        return Server(
            mask(self.command),
            tuple(_masked_argument(before, each) for before, each in pairwise(("", *self.args))),
            {key: _hidden(value) for key, value in self.env.items()},
            _masked_url(self.url),
            {key: _hidden(value) for key, value in self.headers.items()},
        )

    @property
    def has_secret(self) -> bool:
        return self.masked() != self

    @property
    def summary(self) -> str:
        shown = self.masked()
        if shown.url:
            return " ".join([shown.url, *(f"({key}: {value})" for key, value in shown.headers.items())])
        words = (each if each == MASK else shlex.quote(each) for each in (shown.command, *shown.args))
        return " ".join([*(f"{key}={value}" for key, value in shown.env.items()), *words])


def _hidden(value: str) -> str:
    return value if _NO_SECRET.fullmatch(value) else MASK


def _masked_url(url: str) -> str:
    return mask(_IN_URL.sub(lambda found: _hidden(found[0]), url))


def _masked_argument(before: str, argument: str) -> str:
    if _TELLING_FLAG.fullmatch(before) and not argument.startswith("--"):
        return _hidden(argument)
    if found := _TELLING_PREFIX.fullmatch(argument):
        return found[1] + _hidden(found[2])
    argument = _IN_SCRIPT.sub(lambda found: found[1] + _hidden(found[2]), argument)
    return _masked_url(argument) if "://" in argument else mask(argument)


def standard_spelling(value: str) -> str:
    return _OTHER_SPELLINGS.sub(lambda found: f"${{{found[1] or found[2]}}}", value)


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def free_name(name: str, taken: Iterable[str]) -> str:
    """The nearest that every tool takes. Some ignore case."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_")[:60] or "server"
    folded = {each.lower() for each in taken}
    choices = (name if is_name(name) else stem, *(f"{stem}-{number}" for number in range(2, len(folded) + 3)))
    return next(each for each in choices if each.lower() not in folded)


def checked(server: Server) -> Server:
    """Raises Problem, without quoting a value."""
    server = server.respelled(standard_spelling)
    values = [value for field in server.fields.values() for value in field]
    if bool(server.command.strip()) == bool(server.url):
        raise Problem("a server needs either a command or a URL", "Give `-- COMMAND...` or `--url URL`.")
    if (server.env or server.args) if server.url else server.headers:
        raise Problem("variables go with a command, and headers with a URL", "Leave out the other kind.")
    if server.url and not re.fullmatch(rf"(?:https?://[^\s/]|{REFERENCE.pattern})\S*", server.url):
        raise Problem("the URL is not an http or https one", "Give all of it, as in https://example.com/mcp.")
    if not all(re.fullmatch(VARIABLE, key) for key in server.env):
        raise Problem("a variable's name is not valid", "Use letters, digits and `_`, as in `--env API_KEY=value`.")
    if not all(
        re.fullmatch(r"[A-Za-z0-9!#%&'*+.^_|~-]+:.*", f"{k}:{v}") and "\r" not in v for k, v in server.headers.items()
    ):
        raise Problem("a header is not valid", "Give one line, as in `--header 'X-Team: blue'`.")
    if any(re.search("[\0\ud800-\udfff]", value) for value in values):
        raise Problem("a value is not UTF-8 text", "Settings files cannot hold it; pass it in a variable.")
    if any(re.search(r"\$\{|\{(?:file|env):", REFERENCE.sub("", value)) for value in values):
        raise Problem("a value has a placeholder that tools read differently", "Only `${NAME}` can be translated.")
    return server
