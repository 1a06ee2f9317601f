"""Taking the secrets out of a settings file, so that a command can still read the rest of it."""

import re

from syncmill.system.regex import regex
from syncmill.system.secrets import secret_spans

LOCAL_HOST = r"(?:(?:[\w.-]+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?|host\.docker\.internal|[A-Za-z][\w-]*)"
"""This machine, or a name with no dot, as a container beside it has."""

_DATABASE = r"(?:postgres(?:ql)?|mysql|mariadb|rediss?|valkey|mongodb|amqp|mssql|sqlserver|clickhouse)(?:\+\w+)?"
_LOCAL_DATABASE_LOGIN = regex(rf"\b{_DATABASE}://[^\s/@]*@(?=(?:{LOCAL_HOST})?(?::\d+)?(?:[/?\s\"']|$))")
# With no password, a long user name is a token. A short one, such as `git`, is not.
_LOGIN_IN_URL = regex(r"(?<=://)(?:[^\s/:@]*:(?!\$)[^\s/]+|[\w-]{20,})@")
_NAME = r"[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|private|secret)[_-]?key|_auth|AuthIdent)"
# A value that names a variable or a command holds no secret itself.
_LITERAL = r"""(?:"(?P<double>[^"$`\n]+)"|'(?P<single>[^'$\n]+)'|(?P<bare>[^\s"'$`;(){}\[\],]+)(?![^\s;,}"']))"""
_ASSIGNED = regex(rf"""(?<![\w.-]){_NAME}["']?(?:[ \t]*[=:][ \t]*|[ \t]+(?=["'])){_LITERAL}""", re.IGNORECASE)
_OTHER_FORMS = regex(
    r"<(?:password|passphrase)>([^<$]+)</"  # Maven
    r"|Password\"\s+value=\"([^\"%]+)\""  # NuGet
    r"|^BUNDLE_\w+__\w+: \"?([^\"\n]+)"
    r"|^(?:-u|--user|user)[ \t=]+\"?[^\s:\"]+:([^\s\"]+)"  # curl
    r"|(?i:authorization[\"']?[ \t]*[:=][ \t\"']*(?:basic|bearer|token) )([^\s\"'$]+)"
    rf"|^(?!{LOCAL_HOST}:)[\w.*-]+:(?:\d+|\*):[^:\n]+:[^:\n]+:(.+)",  # .pgpass
    re.MULTILINE,
)
_NO_SECRET = regex(r"true|false|yes|no|on|off|\d|[/~].*", re.IGNORECASE)


def holds_secret(text: str) -> bool:
    """True if a text has something of a secret's shape. The login of a database on this machine does not count."""
    text = _LOCAL_DATABASE_LOGIN.sub("", text)
    return bool(secret_spans(text) or _LOGIN_IN_URL.search(text))


def without_logins(text: str) -> str:
    """Return a text whose addresses have no user and no password."""
    return _LOGIN_IN_URL.sub("", text)


def redacted(text: str) -> str:
    """Return a settings file with each secret emptied, and its syntax as it was."""
    text = without_logins(text)
    for pattern in (_ASSIGNED, _OTHER_FORMS):
        text = pattern.sub(_emptied, text)
    for start, end in reversed(secret_spans(text)):
        if not _NO_SECRET.fullmatch(text[start:end]):
            text = text[:start] + text[end:]
    return text


def _emptied(found: re.Match[str]) -> str:
    group = found.lastindex or 0
    if _NO_SECRET.fullmatch(found[group]):
        return found[0]
    return found.string[found.start() : found.start(group)] + found.string[found.end(group) : found.end()]
