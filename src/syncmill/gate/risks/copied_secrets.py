"""The user's secrets, where a change would put them into a file."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system.regex import regex
from syncmill.system.secrets import dotenv_values, environment_values, secret_spans, settings_values
from syncmill.workspaces.included.included import Included
from syncmill.workspaces.secrets import project_secrets

_SETTINGS_MAX_BYTES = 1 << 20
_TELLING_NAME = regex(r"secret|token|pass|pwd|key|credential|auth|salt|private|dsn|webhook|pin\b", re.IGNORECASE)
_RANDOM_LOOKING = regex(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}")


def worth_holding_back(project: Project, included: Included, task: str) -> set[str]:
    """Return the secrets to look for in a patch: the project's, and any token that the task holds.

    Masking can afford to take every value of a .env file for a secret. Here a host's name or a port would cry wolf.
    """
    plain: set[str] = set()
    telling = environment_values(os.environ)
    for name in included.names:
        path = project.checkout.root / name
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _SETTINGS_MAX_BYTES:
                text = path.read_text("utf-8-sig", errors="replace")
                telling |= settings_values(path.name, text)
                for line in text.splitlines():
                    is_telling = _TELLING_NAME.search(line.partition("=")[0]) or secret_spans(line)
                    (telling if is_telling or _RANDOM_LOOKING.search(line) else plain).update(dotenv_values(line))
    secrets = project_secrets(project, included) - (plain - telling)
    # A password may be lifted out of an address.
    parts = {part for secret in secrets if "://" in secret for part in shaped_secrets(secret)}
    return secrets | parts | tokens_in(task)


def shaped_secrets(text: str) -> set[str]:
    """Return whatever has a secret's shape, or stands under a secret's name."""
    return {text[start:end] for start, end in secret_spans(text)}


def tokens_in(text: str) -> set[str]:
    """Return the keys and tokens that can be told by their own shape, but for those that say they are examples."""
    return {found for found in shaped_secrets(text) if secret_spans(found) and "example" not in found.lower()}


def text_of(trees: Trees, tree: str, path: str) -> str:
    return trees.text(trees.files(tree).get(path))


def _holds(text: str, secret: str) -> bool:
    """True if a text has the secret. A short one has to stand as a word of its own."""
    if len(secret) >= 16 or secret not in text:
        return secret in text
    return bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", text))


def files_that_gain(
    store: Store, trees: Trees, old: str, new: str, secrets: Collection[str], paths: Iterable[str]
) -> list[str]:
    """List those of the paths that hold a secret in the new tree which the old one has nowhere."""
    if not secrets:
        return []
    paths = list(paths)
    trees.preload(trees.files(new).get(path) for path in paths)
    holders: dict[str, list[str]] = {}
    for path in paths:
        text = f"{path}\n{text_of(trees, new, path)}" if path in trees.files(new) else ""
        for secret in secrets:
            if _holds(text, secret):
                holders.setdefault(secret, []).append(path)
    gaining = [found for secret, found in holders.items() if not _is_in_tree(store, old, secret)]
    return sorted({path for found in gaining for path in found})


def _is_in_tree(store: Store, tree: str, secret: str) -> bool:
    # On stdin, since anyone can read a command line. Git would take each line for a pattern of its own.
    line = max(secret.splitlines(), key=len).encode(errors="surrogateescape")
    return store.git.attempt("grep", "-qF", "-f", "-", tree, stdin=line).returncode == 0
