"""Masking secrets that can be told by their shape. It is cheap enough for every run, and misses the shapeless."""

import re
from collections.abc import Iterable, Mapping

from syncmill.system.regex import regex

MASK = "[masked]"

_SECRET_NAME = r"(?:secret|token|passw(?:or)?d|passphrase|(?:api|access|private)[ _-]?key|credentials?|_pass|_pwd)"
_VENDOR_TOKENS = (
    r"sk-(?:ant|proj|svcacct|admin|or|kimi)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt)-[\w-]{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}",
    r"(?:npm|hf|gsk|r8|lin_api|ntn|shpat|dop_v1|sbp)_[A-Za-z0-9]{30,}|(?:xai|pplx)-[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}|hvs\.[\w-]{24,}|AGE-SECRET-KEY-1\w{40,}",
    r"eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
)
# Each alternative has one group, which is the part to mask.
_SHAPES = regex(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z))"
    rf"|(?<![\w-])({'|'.join(_VENDOR_TOKENS)})"
    r"|://[^\s:/@]{0,100}:(?![$<{*]|\[masked\])([^\s/]{1,200})@"
    r"|hooks\.slack\.com/services/([\w/]{20,})"
    r"|\b(?i:bearer|authorization: basic) (?=[\w.~+/-]{0,200}\d)([\w.~+/-]{16,}=*)"
    # A literal under a telling name. One with no digit is more likely a word or a variable.
    rf"|(?i:{_SECRET_NAME})(?:_KEY)?[\"'`*]{{0,3}}(?: ?[:=]| is )[\"'`* ]{{0,5}}+"
    r"(?=[\w+/!@#%^&*-]{0,200}\d)([\w+/!@#%^&*-]{8,}+=*)(?![(\[]|\.\w)"
)
_SECRET_ENDING = regex(
    rf"(?:{_SECRET_NAME}|_key|_pat|authorization|(?:^|_)(?:secrets|creds|auth|cookie|jwt|webhook(?:_url)?|sshpass))$"
    r"|secret_key|^OP_SESSION_|^BW_SESSION$",
    re.IGNORECASE,
)
_SECRET_WITHIN = regex(rf"(?:^|_){_SECRET_NAME}_", re.IGNORECASE)
_ABOUT_A_SECRET = regex(
    r"_(?:file|path|dir|url|uri|endpoint|name|id|type|store|backend|provider|helper|command|limit|ttl|ms|seconds)$",
    re.IGNORECASE,
)
_PLAIN_WORDS = {"true", "false", "none", "null", "test", "localhost", "development", "production", "127.0.0.1"}
_ASSIGNMENT = regex(r"""^[ \t]*(?:export )?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))""", re.MULTILINE)
# As in JSON, YAML, TOML and INI. A bare value that is called or indexed is code.
_SETTING = regex(
    r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+[:=][ \t]*+"""
    r"""(?:"([^"\n]{8,}+)"|'([^'\n]{8,}+)'|([^\s"',;(\[{]{8,}+)(?![(\[{]))"""
)


def mask(text: str, known: Iterable[str] = (), *, keep_lines: bool = False) -> str:
    """Mask the `known` values, and whatever has a secret's shape. With `keep_lines`, every line keeps its number."""

    def cover(secret: str) -> str:
        if keep_lines:
            return "\n".join(MASK for _ in secret.split("\n"))
        return MASK

    def masked(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        return text[found.start() : start] + cover(text[start:end]) + text[end : found.end()]

    for value in sorted(known, key=len, reverse=True):
        is_short_word = len(value) < 8 and value.isalpha() and value.islower()
        if is_short_word:  # `pass` is not in "passed"
            text = re.sub(f"{value}(?![a-z])", MASK, text)
        else:
            text = _without_start_of(value, text.replace(value, cover(value)))
    return _SHAPES.sub(masked, text)


def _without_start_of(secret: str, text: str) -> str:
    """Mask the start of a secret before an ellipsis, where a line was shortened before it got here."""
    if "…" not in text or secret[:6] not in text:
        return text
    cut = re.escape(secret[:6]) + f"[^…\n]{{0,{len(secret)}}}(?=…)"
    return re.sub(cut, lambda found: MASK if secret.startswith(found[0]) else found[0], text)


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end of everything in a text that has a secret's shape."""
    return [found.span(found.lastindex or 0) for found in _SHAPES.finditer(text)]


def dotenv_values(text: str) -> set[str]:
    """Return the values in a .env file. One that is as short as an ordinary word counts only if its name tells."""
    values = set()
    for name, double_quoted, single_quoted, bare in _ASSIGNMENT.findall(text):
        value = double_quoted or single_quoted or bare.partition(" #")[0].strip()
        telling = re.search(rf"{_SECRET_NAME}|key|pass|pwd|pin\b", name, re.IGNORECASE)
        shortest = 4 if telling else 8
        if len(value) >= shortest and value.lower() not in _PLAIN_WORDS:
            values.add(value)
    return values


def settings_values(file_name: str, text: str) -> set[str]:
    """Return the secrets in a file of any other form: the values that their name, or the file's, gives away."""
    telling = re.compile(rf"{_SECRET_NAME}|(?:key|auth)$", re.IGNORECASE)
    is_all_secret = telling.search(file_name)
    if is_all_secret:
        words = text.split()
        is_one_bare_value = len(words) == 1 and len(words[0]) >= 8 and '"' not in text
        if is_one_bare_value:  # as Rails' master.key is
            return {words[0]}
    values = set()
    for name, double_quoted, single_quoted, bare in _SETTING.findall(text):
        value = double_quoted or single_quoted or bare
        if (is_all_secret or telling.search(name)) and value.lower() not in _PLAIN_WORDS:
            values.add(value)
    return values


def environment_values(environment: Mapping[str, str]) -> set[str]:
    """Return the values of the variables that are named like a secret, such as DEPLOY_TOKEN or TOKEN_FOR_STAGING."""
    values = set()
    for name, value in environment.items():
        # TOKEN_FILE and SECRET_NAME say where a secret is.
        holds_it = _SECRET_WITHIN.search(name) and not _ABOUT_A_SECRET.search(name) and not value.startswith("/")
        if len(value) >= 8 and (holds_it or _SECRET_ENDING.search(name)):
            values.add(value)
    return values
