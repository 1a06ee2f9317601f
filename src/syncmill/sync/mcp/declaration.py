"""A server as machines share it: a slot stands for each secret, and `~/` or `{home}` for the home."""

import re
from collections.abc import Mapping
from itertools import pairwise

from msgspec.structs import replace

from syncmill.sync.mcp.server import REFERENCE, SLOT, Server, free_name, is_telling, masked_argument
from syncmill.system.secrets import MASK

_HOME = "{home}"
_SCHEME = re.compile(r"(?i:bearer|basic|token) ")
_PLAIN = re.compile(
    r"(?i:true|false|yes|no|on|off|0|1|none|all|auto|trace|debug|info|warn(?:ing)?|error|silent|verbose"
    r"|production|development|stdio|http|localhost|127\.0\.0\.1|utf-?8|application/json)"
)
_PLACE = re.compile(rf"(?:~|\.|{REFERENCE.pattern})?(?:/[\w. @-]+)+/?|https?://[\w.:/-]+")
_LABEL = re.compile(r"([A-Za-z][\w-]*)\W{0,4}$")


def with_home(value: str, home: str) -> str:
    """Put this machine's home into a value."""
    if value.startswith("~/"):
        value = _HOME + value[1:]
    return value.replace(_HOME, home)


def _without_home(value: str, home: str) -> str:
    value = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", _HOME, value)
    return "~" + value.removeprefix(_HOME) if value.startswith(f"{_HOME}/") else value


def names_home(declared: Server) -> bool:
    """Whether a server is spelled differently on a machine with another home."""
    return any(with_home(value, "") != value for value in declared.values)


def _filled_value(value: str, secrets: Mapping[str, str], home: str) -> str:
    return SLOT.sub(lambda found: secrets.get(found[1], found[0]), with_home(value, home))


def filled(declared: Server, secrets: Mapping[str, str], home: str) -> Server:
    """Make a declared server this machine's. A slot for which it has no secret stays."""
    return declared.respelled(lambda value: _filled_value(value, secrets, home))


def _pieces(literals: list[str], value: str) -> tuple[str, ...] | None:
    """Return what lies between these parts in a value, or None if it is not made of them."""
    found = re.fullmatch("(.+?)".join(map(re.escape, literals)), value, re.DOTALL)
    return found.groups() if found else None


def _secrets_in(pattern: str, value: str, home: str) -> dict[str, str] | None:
    parts = SLOT.split(with_home(pattern, home))
    pieces = _pieces(parts[::2], with_home(value, home))
    return None if pieces is None else dict(zip(parts[1::2], pieces, strict=True))


def secrets_of(declared: Server, server: Server, home: str) -> dict[str, str] | None:
    """Return what a server has in the slots of a declared one, or None if they are not the same server."""
    has_same_names = declared.env.keys() == server.env.keys() and declared.headers.keys() == server.headers.keys()
    if not has_same_names or len(declared.args) != len(server.args):
        return None
    in_same_order = replace(
        server,
        env={key: server.env[key] for key in declared.env},
        headers={key: server.headers[key] for key in declared.headers},
    )
    secrets: dict[str, str] = {}
    for pattern, value in zip(declared.values, in_same_order.values, strict=True):
        found = _secrets_in(pattern, value, home)
        if found is None:
            return None
        secrets |= {slot: secret for slot, secret in found.items() if not SLOT.search(secret)}
    return secrets


def looks_secret(server: Server) -> bool:
    """Whether a name, a flag or a shape gives a secret away. It is for values that a repository holds already."""
    shown = server.masked()
    for pairs, masked in ((server.env, shown.env), (server.headers, shown.headers)):
        for name, value in pairs.items():
            is_literal = masked[name] != value and not _is_plain(name, value)
            if is_literal and (is_telling(name) or masked_argument("", value) != value):
                return True
    rest = Declarer(home="").declare(replace(server, env={}, headers={}))
    return bool(set(rest.slots) - set(server.slots))


def _is_plain(name: str, value: str) -> bool:
    """Whether the value of a variable or a header is surely no secret: a switch, a path or a bare address."""
    if _PLAIN.fullmatch(value) or value == _HOME:
        return True
    if not _PLACE.fullmatch(value) or any(masked_argument("", part) != part for part in (value, *value.split("/"))):
        return False
    return value.startswith("~/") or not is_telling(name)


class Declarer:
    """Turns one server into its shared form. Whatever may be a secret becomes a slot.

    What an earlier form says stays, wherever it still fits: a person may have written a value or named a slot there.
    """

    def __init__(self, home: str, earlier: Server | None = None, secrets: Mapping[str, str] | None = None) -> None:
        self._home = home
        self._earlier = earlier or Server()
        self._secrets = secrets or {}
        self._taken: list[str] = []

    def declare(self, server: Server) -> Server:
        earlier = self._earlier
        kept_env = self._kept(earlier.env, server.env)
        kept_headers = self._kept(earlier.headers, server.headers)
        kept_args = self._kept_arguments(server.args)
        kept_url = earlier.url if self._fits(earlier.url, server.url) else ""
        kept_command = earlier.command if self._fits(earlier.command, server.command) else ""
        self._taken = Server(kept_command, tuple(kept_args), kept_env, kept_url, kept_headers).slots

        arguments = zip(kept_args, pairwise(("", *server.args)), strict=True)
        return replace(
            server,
            command=kept_command or self._argument("", server.command, "command"),
            args=tuple(kept or self._argument(before, argument, "arg") for kept, (before, argument) in arguments),
            env={key: kept_env.get(key) or self._named(key, value) for key, value in server.env.items()},
            url=kept_url or self._argument("", server.url, "url"),
            headers={key: kept_headers.get(key) or self._named(key, value) for key, value in server.headers.items()},
        )

    def _is_same(self, pattern: str, value: str) -> bool:
        return with_home(_filled_value(pattern, self._secrets, self._home), self._home) == with_home(value, self._home)

    def _fits(self, pattern: str, value: str) -> bool:
        """Whether a value differs from the earlier one in its secrets at most. A variable in a slot is no secret."""
        found = _secrets_in(pattern, value, self._home)
        if found is None:
            return False
        return self._is_same(pattern, value) or not any(map(REFERENCE.fullmatch, found.values()))

    def _kept(self, earlier: dict[str, str], pairs: dict[str, str]) -> dict[str, str]:
        return {key: earlier[key] for key in pairs if key in earlier and self._fits(earlier[key], pairs[key])}

    def _kept_arguments(self, arguments: tuple[str, ...]) -> list[str]:
        """The earlier spelling of each argument, or nothing for one that is new."""
        earlier = self._earlier.args
        if len(earlier) == len(arguments) and all(map(self._fits, earlier, arguments)):
            return list(earlier)
        return [next((each for each in earlier if self._is_same(each, argument)), "") for argument in arguments]

    def _portable(self, value: str) -> str:
        return _without_home(value, self._home) if self._home else value

    def _slot(self, label: str) -> str:
        name = free_name(label, self._taken)
        self._taken.append(name)
        return f"{{secret:{name}}}"

    def _named(self, name: str, value: str) -> str:
        """Declare the value of a variable or a header."""
        value = self._portable(value)
        if _is_plain(name, value) or not Server(env={name: value}).has_secret:
            return value
        scheme = _SCHEME.match(value)
        return (scheme[0] if scheme else "") + self._slot(name)

    def _argument(self, before: str, argument: str, label: str) -> str:
        """Declare an argument or a URL. A slot is named for the word or the flag before it, or else by the label."""
        argument = self._portable(argument)
        if SLOT.search(argument) and not Server(args=(SLOT.sub("${slot}", argument),)).has_secret:
            return argument
        literals = masked_argument(before, argument).split(MASK)
        pieces = _pieces(literals, argument)
        if pieces is None:
            return self._slot(label)
        declared = literals[0]
        for piece, literal in zip(pieces, literals[1:], strict=True):
            lead = declared or (before if before.startswith("-") else "")
            word = _LABEL.search(lead) if not declared or declared.endswith(("=", '"')) else None
            is_plain = _PLAIN.fullmatch(piece) or piece.startswith(("~/", f"{_HOME}/"))
            declared += piece if is_plain else self._slot(word[1] if word else label)
            declared += literal
        return declared
