"""Finding the files of a change that need the user's consent."""

import json
import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from syncmill.gate.risks.copied_secrets import files_that_gain, text_of
from syncmill.gate.risks.git_hooks import GitHooks
from syncmill.gate.risks.ignored import newly_hidden
from syncmill.gate.risks.kinds import AGENT, KINDS, PACKAGE, SHELL, Kind, folded, json_table
from syncmill.gate.risks.links import Links, links_in, settings_links
from syncmill.model import Risk
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex
from syncmill.system.text import path_name

HOLDS_A_SECRET = "holds one of your secrets"
_RUNNER = r"(?:\b(?:(?:ba|z|da)?sh|source(?:_env\w*)?|exec|node|python[\d.]*|ruby|perl|run|tsx|bun)|(?<!\S)\.)"
_OPTIONS = r"[ \t]+(?:-\S+[ \t]+)*"
_COMMAND_START = r"""(?:^|[;&|]|\b(?:entry|run|command|source|file|enter)["']?[ \t]*[:=]|": )[ \t]*"""
# A file in a command's place, or given to an interpreter. Any variable or `$(...)` before it stands for a folder.
_RUN_FILE = regex(
    rf"""(?:{_RUNNER}{_OPTIONS}|{_COMMAND_START})["'\\]*(?:\$\([^)\n]*\)|\$\{{?\w+\}}?)?["'\\]*(?=([\w./-]+))""",
    re.MULTILINE,
)


class RiskFinder:
    """Judges changes to the files of one checkout."""

    def __init__(self, store: Store, trees: Trees) -> None:
        self._store = store
        self._trees = trees

    @cached_property
    def _git_hooks(self) -> GitHooks:
        return GitHooks(self._store.checkout)

    @cached_property
    def _hook_kinds(self) -> list[Kind]:
        return self._git_hooks.kinds()

    def find(self, old: str, new: str, secrets: Collection[str]) -> tuple[Risk, ...]:
        """List what needs consent in the change from one tree to another, with one reason for each file."""
        changed = self._trees.changed(old, new)
        if not changed:
            return ()
        found = [
            (path, HOLDS_A_SECRET) for path in files_that_gain(self._store, self._trees, old, new, secrets, changed)
        ]
        found += self._running(old, new, changed)
        found += [(path, "git ignores it") for path in newly_hidden(self._store, self._trees, old, new)]
        first_reasons = dict(reversed(found))
        return tuple(Risk(path_name(path), why) for path, why in sorted(first_reasons.items()))

    def _running(self, old: str, new: str, changed: list[str]) -> Iterator[tuple[str, str]]:
        """Yield the files that would run by themselves, and the links that lead outside."""
        trees = self._trees
        on_disk = settings_links(self._store.checkout.root)
        unlisted = {path: target for path, target in on_disk.items() if path not in trees.files(old)}
        before = Links(unlisted | links_in(trees, old))
        links = Links(unlisted | links_in(trees, new))
        for link, end in links.ends.items():
            if link not in changed and end == before.ends.get(link):
                continue
            if end is None:
                yield link, "a link that leads outside your files"
            elif why := self._why_link_runs(new, link, end):
                yield link, why

        callers = self._callers(new)
        for path in changed:
            is_link = path in links.ends
            for name in sorted(links.names_of(path)):
                if why := self._why_it_runs(old, new, path, name, is_link=is_link):
                    yield path, why
                elif folded(name) in callers and path in trees.files(new):
                    yield path, f"{callers[folded(name)]} runs it"
            if _is_a_git_config(trees, new, path):
                yield path, "the settings of a hidden git repository"

    def _why_it_runs(self, old: str, new: str, path: str, name: str, *, is_link: bool) -> str | None:
        """Say why the change to a file matters, where programs know the file by this name."""
        for kind in (*self._hook_kinds, *KINDS):
            if not kind.matches(name):
                continue
            is_deleted = path not in self._trees.files(new)
            if is_deleted and not kind.is_a_guard:
                continue
            if kind.active_part is None:
                return kind.why
            was = kind.active_part(name, text_of(self._trees, old, path)) if path in self._trees.files(old) else None
            now = None if is_deleted or is_link else kind.active_part(name, text_of(self._trees, new, path))
            if now != was and (now or (was and kind.is_a_guard)):
                return kind.why
        return None

    def _why_link_runs(self, new: str, link: str, end: str) -> str | None:
        """Say why a new link matters, if it gives a file a name under which it runs."""
        reached = {}
        for path in self._trees.files(new):
            if f"{folded(path)}/".startswith(f"{end}/".lstrip("/")):
                reached[path] = folded(path).removeprefix(end).lstrip("/")
        for kind in (*self._hook_kinds, *KINDS):
            if not reached and kind.matches(link):  # what it leads to cannot be read here
                return kind.why
            for path, rest in reached.items():
                name = f"{link}/{rest}".rstrip("/")
                is_by_the_link = kind.matches(name) and not kind.matches(rest)
                if is_by_the_link and (not kind.active_part or kind.active_part(name, text_of(self._trees, new, path))):
                    return kind.why
        return None

    def _callers(self, tree: str) -> dict[str, str]:
        """Map each script that a hook, or another file which runs by itself, starts to that caller's name."""
        files = self._trees.files(tree)
        kinds = (*self._hook_kinds, SHELL, AGENT, PACKAGE)
        # Such files lie at the root or in a hidden folder there, which spares a look at the rest of a large tree.
        near_root = [path for path in files if path.startswith(".") or "/" not in path]
        active = {path: kind for path in near_root for kind in kinds if kind.matches(path)}
        active = {path: kind for path, kind in active.items() if kind is not AGENT or path.endswith(".json")}
        self._trees.preload(files[path] for path in active)
        commands = [("git", "", text) for text in self._git_hooks.commands]
        for path, kind in active.items():
            commands.append(
                (path_name(path), os.path.dirname(path), _commands(kind, path, self._trees.text(files[path])))
            )
        callers = {}
        for caller, folder, text in commands:
            for word in _RUN_FILE.findall(text):
                if "/" in word or "." in word:
                    for start in ("", folder):
                        callers[folded(os.path.normpath(os.path.join(start, word.lstrip("/"))))] = caller
        return callers


def _commands(kind: Kind, path: str, text: str) -> str:
    """Return the part of a file that holds the commands which run by themselves."""
    if kind is AGENT:
        table = json_table(text) or {}
        return json.dumps([table.get("hooks"), table.get("statusLine")], indent=0)
    if kind.active_part:
        return json.dumps(kind.active_part(path, text), indent=0)
    return text


def _is_a_git_config(trees: Trees, tree: str, path: str) -> bool:
    """True for the `config` of a bare repository, which git obeys whenever it is run in that folder."""
    folder, name = os.path.split(path)
    files = trees.files(tree)
    return folded(name) == "config" and path in files and os.path.join(folder, "HEAD") in files
