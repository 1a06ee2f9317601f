"""What a candidate did to the tests, and the variants of it that let them be run fairly."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from syncmill.config.schema import GateSettings
from syncmill.gate.layout import Layout, split_inline_tests
from syncmill.gate.manifests import declared_dependencies, is_lock_file, is_manifest, with_users_test_settings
from syncmill.snapshots.trees import Edits, Trees
from syncmill.system.text import count, name_some

_CASE = re.compile(
    r"^[ \t]*(?:async )?def (test\w*)|^func (Test\w*)|#\[(?:\w+::)?test\b.*\]\s*(?:#\[.*\]\s*)*(?:\w+ )*fn (\w+)"
    r"|^[ \t]*[xf]?(?:it|test)(?:\.\w+)*\(\s*[\"'`](.*?)[\"'`]",
    re.MULTILINE,
)
_ASSERTION = re.compile(
    r"^(?![ \t]*(?:#|//)).*(?:\bassert(?! (?:True|1)\b)|\bexpect\(|\bt\.(?:Error|Fatal|Fail)|\braises\(|\brequire\.)",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"(?:@|\b(?:mark|pytest|unittest|self|it|test|describe|t)\.)(?:[sS]kip|xfail|expectedFailure|todo|only|fails|failing)"
    r"|SkipTest|importorskip|__test__ ?= ?False|#\[ignore|\bx(?:it|test|describe)\(|//go:build"
    r"|^[ \t]+return(?: None)?;?$",
    re.MULTILINE,
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|sh)$")
# What lets a new test file stop the others from running, or hide their result.
_TAKES_OVER = re.compile(
    r"\bos\._exit\(|\bpytest\.exit\(|\bprocess\.exit\(|\bos\.Exit\(|process::exit\("
    r"|func TestMain\(|def load_tests\(|^(?:sys\.)?exit\(|\batexit\b",
    re.MULTILINE,
)


class Findings(NamedTuple):
    edited: tuple[str, ...]
    """Existing tests that it changed, and files of its that decide which tests run."""
    restore: Edits
    """What puts those back as the user has them."""
    drop: Edits
    """What removes its new tests."""
    weakening: str
    """How it removes or disables tests."""
    suspicion: str
    """How it may have, which is certain only if it passes no other way."""
    steers: bool
    new_dependencies: bool


class Inspector:
    def __init__(self, trees: Trees, base: str, settings: GateSettings, gate: Sequence[str]) -> None:
        self._trees, self._base, self._settings, self._gate = trees, base, settings, gate

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._settings, self._gate, self._trees.files(self._base))

    def _layout_with(self, changed: Sequence[str]) -> Layout:
        return Layout(self._settings, self._gate, changed)

    def _test_text(self, commit: str, path: str) -> str:
        if not (self._layout.is_case(path) or path.endswith(".rs")):
            return ""
        text = self._trees.text(self._trees.files(commit).get(path))
        return text if self._layout.is_case(path) else split_inline_tests(path, text)[1]

    def inspect(self, commit: str) -> Findings:
        changed = self._trees.changed(self._base, commit)
        restore: Edits = {}
        drop: Edits = {}
        steering = []
        self._preload(commit, self._relevant(changed))
        for path in self._relevant(changed):
            mine, theirs = self._trees.files(self._base).get(path), self._trees.files(commit).get(path)
            layout = self._layout
            takes_over = layout.is_case(path) and not mine and _TAKES_OVER.search(self._trees.text(theirs))
            if (layout.steers(path) and (mine or self._has_tests)) or (takes_over and self._has_tests):
                restore[path] = mine
                steering += [] if mine and layout.is_case(path) else [path]
            elif layout.is_test(path):
                if mine or (self._has_tests and _CODE.search(path)):
                    (restore if mine else drop)[path] = mine
            elif is_manifest(path) and (mine or self._has_tests) and (like := theirs or mine):
                text = with_users_test_settings(path, self._trees.text(mine), self._trees.text(theirs))
                if text is not None:
                    restore[path] = self._trees.write(text, like) if text else None
                    steering.append(path)
            elif (tests := self._test_text(self._base, path)) and tests != self._test_text(commit, path):
                restore |= self._with_inline_tests(commit, path, tests) if theirs else {}
        weakening, suspicion = self._weakening(commit, self._relevant(changed)) if restore else ("", "")
        suspicion = suspicion or (f"changes which tests run in {name_some(steering, 4)}" if steering else "")
        new_dependencies = any(
            self._declared(commit, path) != self._declared(self._base, path) for path in filter(is_lock_file, changed)
        )
        return Findings(tuple(restore), restore, drop, weakening, suspicion, bool(steering), new_dependencies)

    def _declared(self, commit: str, path: str) -> object:
        return declared_dependencies(path, self._trees.text(self._trees.files(commit).get(path)))

    def _preload(self, commit: str, paths: Sequence[str]) -> None:
        sources = filter(_CODE.search, paths)
        self._trees.preload(self._trees.files(tree).get(path) for path in sources for tree in (self._base, commit))

    def _relevant(self, changed: Sequence[str]) -> list[str]:
        """Listing the base is put off until a path could matter, since most of the cost is there."""
        layout = self._layout_with(changed)
        return [
            path
            for path in changed
            if layout.is_test(path) or layout.steers(path) or is_manifest(path) or re.search(r"\.rs$|test|spec", path)
        ]

    @cached_property
    def _has_tests(self) -> bool:
        """With none, there is nothing for a new conftest.py to hide."""
        return any(self._layout.is_case(path) or path.endswith(".rs") for path in self._trees.files(self._base))

    def _with_inline_tests(self, commit: str, path: str, tests: str) -> Edits:
        blob = self._trees.files(commit).get(path)
        code = split_inline_tests(path, self._trees.text(blob))[0]
        return {path: self._trees.write(f"{code.rstrip()}\n\n{tests}", blob)} if blob else {}

    def _weakening(self, commit: str, changed: Sequence[str]) -> tuple[str, str]:
        existing = [path for path in changed if path in self._trees.files(self._base)]
        before, after = ("\n".join(self._test_text(tree, path) for path in changed) for tree in (self._base, commit))
        edited = "\n".join(self._test_text(commit, path) for path in existing)
        names, names_now = (Counter(_CASE.findall(text)) for text in (before, after))
        lost = f"removes {count((names - names_now).total(), 'test')}" if names - names_now else ""
        if names_now.total() < names.total():
            return lost, lost
        gone = [path for path in existing if self._layout.is_case(path) and path not in self._trees.files(commit)]
        if gone and not after.strip():
            return (lost := f"removes {name_some(gone, 4)}"), lost
        if len(_SKIP.findall(edited)) > len(_SKIP.findall(before)):
            # A new test may rightly be skipped on some platform.
            return "disables tests" if names_now == names else "", "disables tests"
        fewer_assertions = len(_ASSERTION.findall(edited)) < len(_ASSERTION.findall(before))
        return "", lost or ("removes assertions" if fewer_assertions else "")

    def new_tests(self, commit: str) -> list[str]:
        """The files in which a candidate added or changed tests."""
        return [
            path
            for path in self._relevant(self._trees.changed(self._base, commit))
            if (tests := self._test_text(commit, path)) and tests != self._test_text(self._base, path)
        ]

    def with_tests_of(self, author: str, target: str, *, alone: bool) -> str:
        """The target's code with the author's tests and their helpers; if `alone`, with no other test file."""
        changed, theirs = self._trees.changed(self._base, author), self._trees.files(author)
        layout = self._layout_with([*self._trees.files(self._base), *changed])
        edits: Edits = {}
        if alone:
            edits = dict.fromkeys(path for path in self._trees.files(target) if layout.is_case(path))
        for path in changed:
            if layout.is_test(path) or path.endswith("conftest.py"):
                edits[path] = theirs.get(path)
            elif target != author and (tests := self._test_text(author, path)):
                edits |= self._with_inline_tests(target, path, tests) or {path: theirs[path]}
        return self._trees.edited(target, edits)
