"""The files of a checkout that git runs, as this repository is set up."""

import os
import re
from contextlib import suppress
from pathlib import Path

from syncmill.gate.risks.kinds import Kind, anywhere, folded, json_table
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git
from syncmill.system.regex import regex

_WHY = "git runs it as a hook"
_HOOK_NAMES = (
    r"(?:pre|post)-[a-z-]+|(?:prepare-)?commit-msg|applypatch-msg|update|proc-receive|push-to-checkout"
    r"|reference-transaction|sendemail-validate|fsmonitor-watchman"
)
_NAMES_A_PROGRAM = regex(r"core\.fsmonitor|filter\..*|diff\..*\.(textconv|command)|merge\..*\.driver|hook\..*")
_HOOK_MAX_BYTES = 1 << 16
# A hook manager: how an installed hook gives it away, and its settings.
_MANAGERS = {
    r"husky": r"\.husky/(?!.*\.md\Z).* | \.huskyrc[^/]* | husky\.config\.[^/]*",
    r"lefthook": r"(\.|\.config/)?lefthook(-local)?\.(ya?ml|toml|jsonc?) | \.lefthook(-local)?/.* | \.lefthookrc",
    r"pre_commit|pre-commit(\.com|-config| run| hook-impl)|(by|exec) pre-commit|\bprek\b": (
        r"\.pre-commit-config\.ya?ml | prek\.toml"
    ),
    r"lint-staged": r"\.lintstagedrc[^/]* | lint-staged\.config\.[^/]*",
    r"simple-git-hooks": r"\.?simple-git-hooks\.[^/]*",
    r"overcommit": r"\.overcommit\.yml | \.git-hooks/.*",
}
# These install their hooks along with the dependencies.
_SELF_INSTALLING = regex(r"husky|lefthook|simple-git-hooks")


class GitHooks:
    """What a repository's settings and installed hooks make git run."""

    def __init__(self, checkout: Checkout) -> None:
        self._root = checkout.root
        self._folder = checkout.common_dir / "hooks"
        self._settings_files: set[Path] = set()
        self.commands: list[str] = []
        """The text of each installed hook, and each setting that names a program."""
        self._read_settings()
        self._hooks = [path for path in _entries(self._folder) if re.fullmatch(_HOOK_NAMES, path.name)]
        # Husky's hooks in `.husky/_` only pass on to those in the folder above.
        passed_on = [self._folder.parent / hook.name for hook in self._hooks if self._folder.name == "_"]
        self.commands += [_text(path) for path in (*self._hooks, *passed_on)]

    def _read_settings(self) -> None:
        fields = Git(self._root).attempt("config", "--list", "--show-origin", "-z").stdout.split(b"\0")
        for origin, setting in zip(map(os.fsdecode, fields[::2]), map(os.fsdecode, fields[1::2]), strict=False):
            name, _, value = setting.partition("\n")
            if name == "core.hookspath" and value != os.devnull:  # that one is ours, for this very call
                self._folder = self._root / os.path.expanduser(value)
            elif not origin.startswith("file:"):
                continue
            elif re.fullmatch(r"include(if\..*)?\.path", name):
                including = self._root / origin.removeprefix("file:")
                self._settings_files.add(including.parent / os.path.expanduser(value))
            elif _NAMES_A_PROGRAM.fullmatch(name):
                self.commands.append(value)

    def kinds(self) -> list[Kind]:
        """List the kinds of files that git would run here."""
        evidence = "\n".join([self._folder.parent.name, self._folder.name, *self.commands])
        evidence += "\n".join(["", *_SELF_INSTALLING.findall(_text(self._root / "package.json"))])
        patterns = [anywhere(names) for sign, names in _MANAGERS.items() if re.search(sign, evidence)]
        for folder in self._within(self._folder):
            prefix = "" if folder == "." else re.escape(f"{folder}/")
            # A folder such as `scripts` holds more than hooks.
            names = r"(?!.*\.(md|txt|sample)\Z).*" if "hook" in folder else _HOOK_NAMES
            patterns.append(re.compile(rf"^{prefix}(?:{names})\Z"))
        for path in (*self._hooks, *self._settings_files):
            patterns += [re.compile(rf"^{re.escape(name)}\Z") for name in self._within(path)]
        kinds = [Kind(pattern, _WHY, is_a_guard=True) for pattern in patterns]
        if "lint-staged" in evidence:
            kinds.append(Kind(anywhere(r"package\.json"), _WHY, _lint_staged_table))
        return kinds

    def _within(self, path: Path) -> set[str]:
        """Name a path from the checkout's root, both as it is written and with its links followed."""
        spellings = {Path(os.path.normpath(path)), Path(os.path.realpath(path))}
        return {folded(str(name.relative_to(self._root))) for name in spellings if name.is_relative_to(self._root)}


def _lint_staged_table(path: str, text: str) -> object:
    return (json_table(text) or {}).get("lint-staged")


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HOOK_MAX_BYTES).decode(errors="replace")
    return ""
