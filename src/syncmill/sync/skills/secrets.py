"""Finding a secret in any file of a skill, a command or a subagent."""

import os
import re
from collections.abc import Collection

from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.skills.sources import PACKAGE, SourceItem
from syncmill.sync.tree import Tree, fingerprint, portable_tree
from syncmill.system.secrets import dotenv_values

_DOTENV = re.compile(r"\.env(?:rc|\..+)?|.+\.env")
_SAMPLE = re.compile(r"\.(?:example|sample|template|tpl|dist)\b")
_KEY_FILE = re.compile(
    r".+\.(?:key|p12|pfx|p8|ppk|jks|keystore|kdbx)|id_(?:rsa|dsa|ecdsa|ed25519)|\.(?:netrc|pgpass|git-credentials)"
    r"|\.?(?:credentials?|secrets?|token|api[_-]?key|password)(?:\.(?:txt|pickle))?"
    r"|\.?(?:credentials|secrets|client_secret.*)\.(?:json|ya?ml|toml)"
)


class SecretCheck:
    """Scans trees. Those that an earlier run found clean are known by their fingerprints, and are not scanned again."""

    def __init__(self, disk: Disk, known_clean: Collection[str]) -> None:
        self._disk = disk
        self._scanner = SecretScanner()
        self._known_clean = known_clean
        self._found: dict[str, str | None] = {}

    @property
    def clean(self) -> set[str]:
        """The fingerprints of the trees that were asked about and have no secret."""
        return {key for key, secret in self._found.items() if not secret}

    def in_item(self, item: SourceItem) -> str | None:
        """Say where an item has a secret, or a file to which its copy would lead."""
        if item.root == PACKAGE:
            return None
        if secret := self._find(item.source, item.original or item.tree):
            # A translation's lines are not those of its source.
            return secret if item.original else re.sub(r", line \d+,", "", secret)
        for path in sorted(filter(os.path.isfile, item.reach.pointed_at)):
            try:
                secret = self._find(path, portable_tree(self._disk, path))
            except Unreadable:  # nor can a tool read it
                continue
            if secret:
                return f"it leads to {self._disk.short(os.path.dirname(path))}/{secret}"
        return None

    def _find(self, source: str, tree: Tree) -> str | None:
        """Say where a tree has a secret, if it has."""
        # A file's name can give it away, and a lone file's is no part of its tree.
        named = {name[1:] or os.path.basename(source): node for name, node in tree.items() if node.kind == "file"}
        key = fingerprint(named)
        if key not in self._found:
            self._found[key] = None if key in self._known_clean else self._scan(named)
        return self._found[key]

    def _scan(self, files: Tree) -> str | None:
        for name, node in files.items():
            # Without its NULs, UTF-16 reads as the other encodings do.
            text = node.data.replace(b"\0", b"").decode(errors="replace")
            if is_secret_by_name(os.path.basename(name).lower(), text):
                return f"{name} is a file for secrets"
            for line, kind in self._scanner.lines(text).items():
                return f"{name}, line {line}, has a secret ({kind})"
        return None


def is_secret_by_name(name: str, text: str) -> bool:
    """True for a file whose secrets need have no shape."""
    if _SAMPLE.search(name) or not text.strip() or text.startswith("#!"):
        return False
    if _DOTENV.fullmatch(name):
        return bool(dotenv_values(text))
    return bool(_KEY_FILE.fullmatch(name))
