"""Saying which of the things that were hidden from a command may be why it failed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.system.places import VISIBLE_POOL, state_directory
from syncmill.system.regex import regex
from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.text import name_some

# Many tools do not name what they missed. So: a pattern for the hidden name, and one for what the tool says.
_SIGNS = (
    (r"/\.ssh$|^SSH_AUTH_SOCK", r"\(publickey|Host key verification|ssh-add|authentication agent|\bssh: "),
    (r"/\.gnupg$", r"\bgpg\b"),
    (r"/\.aws$|^AWS_", r"\bbotocore\b|locate credentials|load credentials|\bbedrock\b|^aws "),
    (r"/gcloud$|^GOOGLE_APPLICATION_", r"\bgcloud\b|default ?credentials"),
    (r"/\.azure$|^AZURE_", r"\baz login\b|AzureCredential"),
    (r"/\.kube$", r"\bkube(ctl|config)\b"),
    (r"docker|podman|^DOCKER_HOST", r"\b(docker|podman|testcontainers)\b"),
    (r"/gh$|^G(H|ITHUB)_TOKEN", r"\bgh auth\b"),
    (r"git-credentials$|netrc$", r"could not read Username|Authentication failed for"),
    (r"npmrc$|netrc$|pip\.conf$|^NPM_|^NODE_AUTH|INDEX", r"\bE40[13]\b|ENEEDAUTH|\b401\b.{0,30}(Unauthorized|Error)"),
    (r"^DBUS_SESSION", r"\bd-?bus\b|\bkeyring\b|secret service"),
    (r"^DISPLAY$", r"open display|X server"),
    (r"_PROXY$", r"\b407 Proxy"),
    (r"/nix/.*socket", r"\bnix[ -]daemon\b"),
)
_MODEL_LOGIN = r"API_?KEY|^DBUS_SESSION|/\.(aws|azure|claude|codex|gemini|qwen|kimi-code)$|/gcloud$"
_NO_NETWORK = regex(
    r"unreachable|name resolution|resolve host|name or service|nodename nor|refused|ENOTFOUND|EAI_AGAIN|ENETUNREACH",
    re.IGNORECASE,
)
NETWORK = "the network"


class Clues(NamedTuple):
    """Variables, as `$NAME`, and paths that were hidden from a command that failed."""

    likely: list[str]
    """Those that its command line or its output points to."""
    others: list[str]

    @property
    def likely_in_words(self) -> str:
        """The likely ones with their setting, or nothing if there is none."""
        if not self.likely:
            return ""
        return f"the sandbox hid {name_some(self.likely, 4)}, see {settings_for(self.likely)}"

    @property
    def in_words(self) -> str:
        """All of them in brief, with the settings, or nothing if nothing was hidden."""
        if self.likely:
            rest = f" ({len(self.others)} more hidden)" if self.others else ""
            return self.likely_in_words + rest
        if self.others:
            return f"the sandbox hid {name_some(self.others, 4)}; if it needs any, see {settings_for(self.others)}"
        return ""


def settings_for(names: Sequence[str]) -> str:
    """Name the settings that would allow these variables and paths."""
    return " and ".join(dict.fromkeys(map(_setting_for, names)))


def _setting_for(name: str) -> str:
    if name == NETWORK:
        return "`gate.network`"
    return "`sandbox.variables`" if name.startswith("$") else "`sandbox.readable`"


def find_clues(policy: SandboxPolicy, text: str, *, lacks_login: bool = False) -> Clues:
    """Sort what a policy hides by whether a text, which is a command line and its output, points to it.

    A stranger's code gets no clues: it chooses its output, and so could have the user told to hand it any secret.
    """
    if policy.runs_strangers_code:
        return Clues([], [])
    signs = [hidden for hidden, said in _SIGNS if re.search(said, text, re.IGNORECASE | re.MULTILINE)]
    if lacks_login:
        signs.append(_MODEL_LOGIN)
    clues = Clues([], [])
    if not policy.has_network and _NO_NETWORK.search(text):
        clues.likely.append(NETWORK)
    for name in sorted(policy.withheld):
        is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
        is_likely = is_named or any(re.search(sign, name) for sign in signs)
        if is_likely or policy.enabled:  # with the sandbox off, what little is withheld is seldom the cause
            (clues.likely if is_likely else clues.others).append(f"${name}")
    if not policy.has_network and NETWORK not in clues.likely:
        clues.others.insert(0, NETWORK)
    if policy.backend is None:
        return clues

    home = Path.home().resolve()
    ours = [Path(state_directory()), home / VISIBLE_POOL]
    sockets = [path for path in policy.closed_sockets() if not within(path, policy.hidden)]
    for path in (*policy.hidden, *sockets):
        # Each message of a workspace names a path in these, which is no sign of anything.
        if within(path, ours) or any(within(own, [path]) for own in policy.writable):
            continue
        tail = f"/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
        name = f"~{tail}" if path.is_relative_to(home) else tail
        if re.search(rf"{re.escape(tail)}(?![\w.-])", text) or any(re.search(sign, name) for sign in signs):
            clues.likely.append(name)
        elif path not in sockets:
            clues.others.append(name)
    return clues
