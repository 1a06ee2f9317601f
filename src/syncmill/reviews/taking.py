"""Taking a finding's test out of its reviewer's workspace, and nothing that could make a sound change fail it."""

import posixpath
import re
import textwrap
from collections.abc import Collection
from difflib import SequenceMatcher
from typing import NamedTuple

from syncmill.gate.changes import ChangeFinder
from syncmill.gate.definitions import find_definitions
from syncmill.gate.imports import is_imported
from syncmill.gate.layout import is_code, shadows_a_runner, split_inline_tests
from syncmill.gate.manifests import is_manifest
from syncmill.snapshots.trees import Blob, Edits, Trees

_ENDING = re.compile(r"([_.](test|spec))?\.(py|[cm]?[jt]sx?|go|rs|rb|sh)$")


class Unusable(Exception):
    """A test that cannot be taken. Its text says why."""


class TakenTest(NamedTuple):
    """A reviewer's file of tests, ready to be laid over the change."""

    path: str
    text: str
    added: str
    """The lines that its reviewer wrote."""
    edits: Edits
    """The file, and the new helpers that it needs."""
    left_behind: tuple[str, ...]
    """The other new files in that workspace."""


class TestTaker:
    """Takes the tests of all the reviewers of one change."""

    def __init__(self, trees: Trees, finder: ChangeFinder, change: str) -> None:
        self._trees = trees
        self._finder = finder
        self._change = change
        self._files = trees.files(change)
        self._new_files: dict[str, str] = {}
        self._go_tests: set[tuple[str, str]] = set()

    def reserve(self, path: str, commit: str) -> None:
        """Keep the name of an earlier review's file for that file, since a fix starts with the tests of both."""
        self._new_files[path] = self._trees.text(self._trees.files(commit).get(path))
        self._go_tests |= {(posixpath.dirname(path), name) for name in find_definitions(self._new_files[path])}

    def take(self, workspace: str, path: str) -> TakenTest:
        """Take a file from the commit that a reviewer left."""
        files = self._trees.files(workspace)
        blob = files.get(path)
        if blob is None or not blob.is_regular_file:
            raise Unusable("the reviewer left no such test file")
        if blob == self._files.get(path):
            raise Unusable("the reviewer wrote no test in that file")
        before = self._trees.text(self._files.get(path))
        text = self._only_the_tests(path, before, self._trees.text(blob))
        users_tests = find_definitions(before)
        missing = users_tests.keys() - find_definitions(text).keys()
        if missing and missing != users_tests.keys():
            raise Unusable("the reviewer removed other tests from that file")
        if path.endswith(".go"):
            text = self._with_free_names(path, text, users_tests)
        if missing or path not in self._files:
            path = self._free_path(path, text)
            before = ""
        else:
            text = _with_tests_put_back(text, users_tests)

        new = [name for name in self._trees.changed(self._change, workspace) if name not in self._files]
        helpers = self._helpers(workspace, path, text, new)
        edits: Edits = {name: files[name] for name in helpers}
        edits[path] = self._trees.write(text, blob)
        return TakenTest(path, text, _added_lines(before, text), edits, tuple(sorted(set(new) - edits.keys())))

    def _only_the_tests(self, path: str, before: str, text: str) -> str:
        """Refuse a file that is the product's or the gate's. Of a Rust source file, keep only the edits to tests."""
        if self._steers(path):
            raise Unusable("that file decides how tests are run, and is no test")
        if path not in self._files or self._finder.layout.is_case(path):
            return text
        code, old_tests = split_inline_tests(path, before)
        new_code, tests = split_inline_tests(path, text)
        if tests == old_tests:
            raise Unusable("that file is the project's own code, and is no test")
        return text if new_code.split() == code.split() else f"{code.rstrip()}\n\n{tests}"

    def _steers(self, path: str) -> bool:
        return self._finder.layout.steers(path) or shadows_a_runner(path) or is_manifest(path)

    def _free_path(self, wanted: str, text: str) -> str:
        """Number a new file if the project or another reviewer has one of that name, so that both can be kept."""
        ending = _ENDING.search(wanted)
        path = wanted
        number = 1
        while ending and (path in self._files or self._new_files.setdefault(path, text) != text):
            number += 1
            path = f"{wanted[: ending.start()]}_{number}{ending[0]}"
        return path

    def _with_free_names(self, path: str, text: str, users_tests: Collection[str]) -> str:
        """Number a Go test whose name another reviewer has used, since their package would not compile with both."""
        package = posixpath.dirname(path)
        for name in sorted(find_definitions(text).keys() - {*users_tests, "TestMain"}):
            free = name
            number = 1
            while (package, free) in self._go_tests:
                number += 1
                free = f"{name}_{number}"
            self._go_tests.add((package, free))
            text = text.replace(f"func {name}(", f"func {free}(")
        return text

    def _helpers(self, workspace: str, test: str, text: str, new: Collection[str]) -> list[str]:
        """List the new files that a test uses, and those that they use."""
        files = self._trees.files(workspace)
        left = {name: files[name] for name in new if name != test and self._may_help(name, files[name])}
        helpers: list[str] = []
        while used := [name for name in left if self._is_used(name, test, text)]:
            helpers += used
            text = "\n".join(self._trees.text(left.pop(name)) for name in used)
        return helpers

    def _may_help(self, path: str, blob: Blob) -> bool:
        """False for a file that would be loaded in place of the project's code, or without being asked for."""
        if not blob.is_regular_file or self._steers(path) or "__mocks__/" in path:
            return False
        if not is_code(path):
            return True
        if path.endswith(".go"):
            return path.endswith("_test.go") and not find_definitions(self._trees.text(blob))
        folder, name = posixpath.split(path)
        if name == "__init__.py":
            is_beside_code = any(other.startswith(f"{folder}/") for other in self._files)
            if is_beside_code or self._trees.text(blob).strip():
                return False
        module = posixpath.basename(folder) if _stem(name) in ("__init__", "index") else _stem(name)
        layout = self._finder.layout
        namesakes = (other for other in self._files if module in map(_stem, other.split("/")))
        return not any(is_code(other) and not layout.is_test(other) for other in namesakes)

    def _is_used(self, path: str, test: str, text: str) -> bool:
        folder, name = posixpath.split(path)
        if name == "__init__.py":
            return test.startswith(f"{folder}/") or is_imported(folder, text)
        if name.endswith(".go"):
            return folder == posixpath.dirname(test)
        if is_code(path):
            return is_imported(path, text) or name in text
        if not self._finder.layout_of([*self._files, test]).is_test(path):
            return name in text and folder == posixpath.dirname(test)
        # A snapshot is named after its test, and a test may put a fixture's name together.
        return bool(_stem(name)) and (_stem(name) in text or _stem(name) == _stem(posixpath.basename(test)))


def _stem(name: str) -> str:
    return name.partition(".")[0]


def _with_tests_put_back(text: str, users_tests: dict[str, str]) -> str:
    """Undo the rewriting of tests that were there before. One that has only gained lines, such as a case, stays."""
    for name, now in find_definitions(text).items():
        before = users_tests.get(name, now)
        lines = iter(now.splitlines())
        if all(line in lines for line in before.splitlines()):
            continue
        header = re.search(rf"^([ \t]*){re.escape(now.splitlines()[0])}", text, re.MULTILINE)
        indent = header[1] if header else ""
        rewritten = textwrap.indent(now, indent).rstrip()
        if rewritten not in text:
            raise Unusable("the reviewer rewrote other tests in that file")
        text = text.replace(rewritten, textwrap.indent(before, indent).rstrip())
    return text


def _added_lines(before: str, after: str) -> str:
    lines = after.splitlines()
    opcodes = SequenceMatcher(None, before.splitlines(), lines).get_opcodes()
    added = ["\n".join(lines[start:end]) for tag, _, _, start, end in opcodes if tag in ("insert", "replace")]
    return "\n".join(added).strip("\n")
