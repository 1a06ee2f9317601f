"""Finding the forge of a checkout."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from syncmill.config.schema import ForgeKind, ForgeSettings
from syncmill.forges.forge import Forge
from syncmill.forges.gitea import Gitea
from syncmill.forges.github import GitHub
from syncmill.forges.gitlab import GitLab
from syncmill.forges.remotes import Location, Remote, locate, remote_names, remote_urls
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

_KIND_BY_DOMAIN: dict[str, ForgeKind] = {"ghe.com": "github", "codeberg.org": "gitea"}
_KIND_BY_WORD: dict[str, ForgeKind] = {"github": "github", "gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea"}


def forge_at(root: Path, settings: ForgeSettings) -> Forge:
    kind, remote, push_remote = find_remotes(root, settings)
    if kind == "github":
        return GitHub(remote, push_remote, root)
    if kind == "gitlab":
        return GitLab(remote, push_remote, root)
    return Gitea(remote, push_remote)


def find_remotes(root: Path, settings: ForgeSettings) -> tuple[ForgeKind, Remote, Remote]:
    """Return the kind of forge, the remote that has the issues and pull requests, and the one to push to."""
    name, push_name = remote_names(root)
    remote = _read_remote(root, name)
    if remote is None:
        raise Problem(
            f"the remote {one_line(name)} is not a repository on a forge",
            f"Give it the forge's address with `git remote set-url {one_line(name)} URL`.",
        )
    push_remote = remote if push_name == name else _read_remote(root, push_name)
    if push_remote is None:
        push_remote = remote
    elif push_remote.location.host != remote.location.host:
        # No pull request can cross servers. This is a copy with a life of its own, and `upstream` is only its source.
        remote = push_remote

    # The host comes first, or a user-wide `gitea` would send that token to GitHub.
    kind = _kind_shown_by(remote.location.host) or settings.kind
    if kind is None:
        raise Problem(
            f"the name {remote.location.host} does not show which kind of forge it is",
            "Set `forge.kind` to github, gitlab or gitea. Forgejo counts as gitea.",
        )
    return kind, _on_its_server(remote, kind, settings), _on_its_server(push_remote, kind, settings)


def _read_remote(root: Path, name: str) -> Remote | None:
    written, fetched, pushed = remote_urls(root, name)
    location = locate(fetched)
    if written != fetched and not (location and _kind_shown_by(location.host)):
        # `insteadOf` can lead to a mirror or a folder, as well as spell out a short name such as `work:`.
        original = locate(written)
        if original and (location is None or ("." in original.host and _kind_shown_by(original.host))):
            location = original
    return Remote(name, fetched, pushed, location) if location else None


def _kind_shown_by(host: str) -> ForgeKind | None:
    for domain, kind in _KIND_BY_DOMAIN.items():
        if f".{host}".endswith(f".{domain}"):
            return kind
    return next((_KIND_BY_WORD[word] for word in re.split(r"[.-]", host) if word in _KIND_BY_WORD), None)


def _on_its_server(remote: Remote, kind: ForgeKind, settings: ForgeSettings) -> Remote:
    """Return a remote with any sub-path moved from its repository's path to its server's address."""
    host, server, path = remote.location
    if address := settings.addresses.get(host):
        server = address.rstrip("/")
        if remote.url.startswith("http"):
            path = path.removeprefix(urlsplit(server).path.lstrip("/") + "/")
    elif kind != "gitlab":  # only GitLab has groups within groups
        *sub_path, owner, name = path.split("/")
        server = "/".join([server, *sub_path])
        path = f"{owner}/{name}"
    return remote._replace(location=Location(host, server, path))
