"""Reading a checkout's remotes: which repository each one names, and on which server."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

_SCP_FORM = re.compile(r"(?P<user>[^@/]+@)?(?P<host>\[[^\]/]+\]|[^:/]+):(?!//|:)(?P<path>.+)")
_SSH_SCHEMES = ("ssh", "git+ssh", "ssh+git")
_HOST = re.compile(r"\w[\w.-]*|[0-9a-f:]+")
# The hosts that take SSH on port 443.
_WEB_HOSTS = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


class Location(NamedTuple):
    """Where a repository is on the web."""

    host: str
    server: str
    """The address of the forge's front page, such as `https://example.com:3000/git`."""
    path: str
    """The repository's path on that server, such as `ada/calc` or `group/subgroup/calc`."""


class Remote(NamedTuple):
    """One of a checkout's remotes. Nothing in it holds a password."""

    name: str
    url: str
    """What git fetches from."""
    push_url: str
    location: Location

    @property
    def path(self) -> str:
        return self.location.path

    @property
    def owner(self) -> str:
        return self.location.path.rpartition("/")[0]

    @property
    def web_url(self) -> str:
        return f"{self.location.server}/{self.location.path}"


def remote_names(root: Path) -> tuple[str, str]:
    """Name the remote that has the issues and pull requests, and the one that the user pushes to."""
    git = Git(root)
    names = git.line("remote").splitlines()
    if not names:
        raise Problem("this repository has no remote", "Add the forge's with `git remote add origin URL`.")
    branch = git.line("branch", "--show-current")
    tracked = _setting(git, f"branch.{branch}.remote")
    only = names[0] if len(names) == 1 else ""
    main = _first_among(names, "upstream", "origin", tracked, only)
    if main is None:
        raise Problem(
            f"none of the remotes {name_some(names)} is called origin or upstream",
            "Rename the forge's with `git remote rename NAME origin`.",
        )
    chosen_for_pushes = (_setting(git, f"branch.{branch}.pushRemote"), _setting(git, "remote.pushDefault"))
    return main, _first_among(names, *chosen_for_pushes, "origin") or main


def remote_urls(root: Path, name: str) -> tuple[str, str, str]:
    """Return a remote's URL as it is written, and those for fetches and pushes after any `insteadOf`."""
    git = Git(root)
    written = git.attempt("config", "--get-all", f"remote.{name}.url").stdout.decode(errors="replace")
    fetched = git.line("remote", "get-url", "--", name)
    pushed = git.line("remote", "get-url", "--push", "--", name)
    return _without_login(written.partition("\n")[0]), _without_login(fetched), _without_login(pushed)


def locate(url: str) -> Location | None:
    """Work out a repository's place on the web from a git URL. A local path has none.

    All of the URL's path is taken for the repository's, since only the kind of forge tells where a sub-path ends.
    """
    if scp := _SCP_FORM.fullmatch(url):
        url = f"ssh://{scp['host']}/{scp['path']}"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    host = parts.hostname or ""
    path = unquote(parts.path).strip("/").removesuffix(".git")
    is_web = parts.scheme in ("http", "https")
    if not (is_web or parts.scheme in (*_SSH_SCHEMES, "git")) or not _HOST.fullmatch(host) or "/" not in path:
        return None
    if parts.scheme in _SSH_SCHEMES:
        host = _behind_ssh_alias(host)
    host = _WEB_HOSTS.get(host, host)
    authority = f"[{host}]" if ":" in host else host
    if not is_web:  # the port of SSH says nothing about that of the web server
        return Location(host, f"https://{authority}", path)
    if port and port != {"http": 80, "https": 443}[parts.scheme]:
        authority += f":{port}"
    return Location(host, f"{parts.scheme}://{authority}", path)


def _behind_ssh_alias(host: str) -> str:
    """Return the host that the user's SSH settings mean by a name such as `github-work`. Nothing is contacted."""
    try:
        settings = subprocess.run(["ssh", "-G", host], capture_output=True, stdin=subprocess.DEVNULL, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return host
    found = re.search(r"^hostname (\S+)$", settings.decode(errors="replace"), re.MULTILINE)
    if not found:
        return host
    # A full name that leads to a bare address is still the name on the web server's certificate.
    is_address = re.fullmatch(r"[\d.]+|.*:.*", found[1])
    return host if is_address and "." in host else found[1].lower()


def _without_login(url: str) -> str:
    """Remove the user and password from a web URL. A token can stand in either place."""
    return re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)


def _setting(git: Git, key: str) -> str:
    return git.attempt("config", "--get", key).stdout.decode(errors="replace").strip()


def _first_among(names: list[str], *wanted: str) -> str | None:
    return next((name for name in wanted if name in names), None)
