"""The `config` of a workspace's `.git`: the user's own settings, without their logins and with no way to push."""

import os
import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.source import CONVERSIONS
from syncmill.snapshots.store import repository_config
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git
from syncmill.system.regex import regex

# These are taken from every scope, since a command may run with another HOME, or the user's may depend on the path.
_ALWAYS_CARRIED = regex(rf"{CONVERSIONS}|core\.excludesfile|user\.(name|email)")
# How the user's own `.git` is laid out, how it logs in, and where it sends things.
_NEVER_CARRIED = regex(
    r"core\.(repositoryformatversion|bare|worktree|sparsecheckout.*|splitindex|ignorestat|sshcommand|askpass|hookspath)"
    r"|(extensions|index|include|includeif|maintenance|credential|http|url|sendemail|imap)\..*"
    r"|remote\..*\.(pushurl|push|mirror|proxy)|lfs\.pushurl"
)
_SECRET_NAME = regex(r"token|password|secret|apikey", re.IGNORECASE)
_LOGIN_IN_URL = regex(r"(?<=^http://)[^/]*@|(?<=^https://)[^/]*@")
_NOWHERE = "/dev/null/a-workspace-cannot-push"
_PUSHES_NOWHERE = f"url.{_NOWHERE}/.pushInsteadOf"
_ADDRESS_CHARACTERS = string.ascii_letters + string.digits + "-._~/:@%+["
_OWN_SETTINGS = {
    "core.fsmonitor": "false",
    # Learning what a set-up reads changes the status time of every file.
    "core.trustctime": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Its own, to write in. Git LFS finds the store's objects through the alternates.
    "lfs.storage": "lfs",
    # The empty prefix matches every address, so this also covers one that is given on the command line.
    _PUSHES_NOWHERE: "",
}


class _Setting(NamedTuple):
    key: str
    value: str
    is_local: bool


class GitConfig:
    """The settings of one of the user's repositories."""

    def __init__(self, checkout: Checkout) -> None:
        self._object_format = checkout.object_format
        fields = Git(checkout.root).records("config", "-z", "--list", "--show-scope")
        self._settings = []
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = os.fsdecode(entry).partition("\n")
            is_local = scope in (b"local", b"worktree")
            if scope != b"command" or _ALWAYS_CARRIED.fullmatch(key):  # the rest there are our own
                self._settings.append(_Setting(key, value if has_value else "true", is_local))
        keys = [setting.key for setting in self._settings]
        self.has_filters = any(key.startswith("filter.") and not key.startswith("filter.lfs.") for key in keys)
        """True if a program other than Git LFS converts files."""

    @property
    def conversions(self) -> list[bytes]:
        """The settings that decide how files come out when they are checked out."""
        chosen = [setting for setting in self._settings if _ALWAYS_CARRIED.fullmatch(setting.key)]
        return [os.fsencode(f"{key}\n{value}") for key, value, _ in chosen if not key.startswith("user.")]

    def text(self, *, with_hooks: bool, changed: Sequence[tuple[str, str]] = ()) -> str:
        """Write the `config` file, with the settings that a set-up has `changed` in place of the user's."""
        # `git config NAME VALUE` refuses to change a setting that is listed twice, so only lists keep several values.
        single = {"user.name": "syncmill", "user.email": "syncmill@localhost"}
        lists = []
        replaced = {key for key, _ in changed}
        settings = [setting for setting in self._settings if setting.key not in replaced]
        for key, value, is_local in (*settings, *(_Setting(key, value, True) for key, value in changed)):
            if _ALWAYS_CARRIED.fullmatch(key):
                single[key] = value
            elif key == "core.hookspath":  # only where the user has it, since `pre-commit install` then refuses
                single[key] = value if with_hooks else os.devnull
            elif is_local and self._is_carried(key):
                lists.append((key, _LOGIN_IN_URL.sub("", value)))
            if key.startswith("remote.") and key.endswith(".url"):
                single[key.removesuffix("url") + "pushurl"] = _NOWHERE
            elif key.endswith(".pushinsteadof") and not is_local:
                # Git takes the longest prefix that matches, and of two equal ones the user's.
                lists += [(_PUSHES_NOWHERE, value + character) for character in _ADDRESS_CHARACTERS]
        entries = [*lists, *(single | _OWN_SETTINGS).items()]
        return repository_config(self._object_format) + "".join(_entry(key, value) for key, value in entries)

    def _is_carried(self, key: str) -> bool:
        """True if one of the repository's own settings goes into a workspace."""
        if _NEVER_CARRIED.fullmatch(key) or key in _OWN_SETTINGS:
            return False
        name = key.rpartition(".")[2]
        # A filter may keep its password among the settings, as transcrypt does.
        return not _SECRET_NAME.search(name) or (self.has_filters and name == "password")


def read_settings(path: Path) -> list[tuple[str, str]]:
    """List the settings in one `config` file, each as its key and its value. A broken file has none."""
    listed = Git(path.parent).attempt("config", "-z", "--list", "--no-includes", "-f", str(path))
    entries = [] if listed.returncode else os.fsdecode(listed.stdout).split("\0")[:-1]
    parted = (entry.partition("\n") for entry in entries)
    return [(key, value if has_value else "true") for key, has_value, value in parted]


def _entry(key: str, value: str) -> str:
    """Write one setting in the form of git's `config` file."""
    section, *middle, name = key.split(".")
    if middle:
        section += " " + _quoted(".".join(middle))
    return f"[{section}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
