"""Where a pack comes from, as people write it: a repository, then `@ref` and `:dir`."""

import os
import posixpath
import re
from typing import Annotated

from msgspec import Meta, Struct

from syncmill.system.problem import Problem
from syncmill.system.secrets import secret_spans
from syncmill.system.text import printable

_HOST = r"[A-Za-z][\w+.-]*://[^/]*|(?:[\w.-]+@)?\w[\w.-]*:"
_ADDRESS = re.compile(rf"(?P<host>{_HOST})?(?P<path>[^@:]+)(?:@(?P<ref>[^:]+))?(?::(?P<dir>.*))?")
_ON_GITHUB = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+")
_FORM = "Write owner/repo[@ref][:dir], or a git URL or ./path in place of owner/repo."
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"


class Pack(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A folder of a git repository, with the ref that is followed and the commit that is pinned."""

    url: str
    ref: str = "HEAD"
    dir: str = ""
    commit: Annotated[str, Meta(pattern="^[0-9a-f]*$")] = ""

    @property
    def default_name(self) -> str:
        """A name made from the repository's and the folder's."""
        repository = re.split("[/:]", self.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        name = re.sub(r"[^A-Za-z0-9._]+", "-", f"{repository}/{self.dir}")
        return name.strip("-._")[:100] or "pack"


def parse_address(address: str) -> Pack:
    """Read an address as a pack that is not yet pinned. Raises Problem."""
    # Only a path that exists can be told to have an `@` or a colon of its own.
    if address.startswith(("/", ".")) and os.path.isdir(address):
        return checked(Pack(os.path.abspath(address)))
    found = _ADDRESS.fullmatch(address)
    if not found:
        raise Problem("that is not a pack's address", _FORM)
    path = found["path"]
    if found["host"]:
        url = found["host"] + path
    elif path.startswith(("/", ".", "~")):
        url = os.path.abspath(os.path.expanduser(path))
    elif _ON_GITHUB.fullmatch(path):
        url = f"https://github.com/{path.removesuffix('.git')}.git"
    else:
        raise Problem("that is not a pack's address", _FORM)
    folder = posixpath.normpath(found["dir"] or ".")
    return checked(Pack(url, found["ref"] or "HEAD", "" if folder == "." else folder))


def checked(pack: Pack) -> Pack:
    """Return the pack if it is safe to store and to give to git, and otherwise raise Problem."""
    has_password = re.match(r"[\w+.-]+://[^/@]*:[^/@]*@", pack.url)
    if has_password or secret_spans(pack.url):
        raise Problem(
            "the URL has a password or token, which the lockfile would keep", "Use SSH or a git credential helper."
        )
    whole = pack.url + pack.ref + pack.dir
    if pack.url.startswith("-") or "\n" in whole or printable(whole) != whole:
        raise Problem("that is not a pack's address", _FORM)
    if not re.fullmatch(r"\w[^\s:*?^~\[\\]*", pack.ref):
        raise Problem(f"{pack.ref!r} is not a branch, tag or commit", _FORM)
    if pack.dir.startswith("/") or ".." in pack.dir.split("/"):
        raise Problem(f"{pack.dir} is outside the repository", "Name a folder inside it.")
    return pack
