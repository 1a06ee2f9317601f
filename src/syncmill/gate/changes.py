"""What a candidate did to the files of the tests, and the variants of it that let them be run fairly."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from syncmill.config.schema import GateSettings
from syncmill.gate.comparison import is_doc_test
from syncmill.gate.definitions import defined_name, find_definitions
from syncmill.gate.doc_tests import with_examples_of
from syncmill.gate.imports import is_imported, with_optional_imports
from syncmill.gate.layout import Layout, is_code, shadows_a_runner, split_inline_tests
from syncmill.gate.manifests import declared_dependencies, is_manifest, with_users_test_settings
from syncmill.gate.results import TestResult
from syncmill.snapshots.trees import Blob, Edits, Trees
from syncmill.workspaces.dependencies.declarations import is_lock_file


class TestText(NamedTuple):
    """The tests in one file, on the base and in a candidate. Either is empty if it has none."""

    before: str
    after: str


class TestChanges(NamedTuple):
    """What one candidate did to the tests."""

    restore: Edits
    """What puts back the user's tests, and the files that decide which tests run."""
    drop: Edits
    """What removes the candidate's new tests."""
    steering: tuple[str, ...]
    """The files of its that decide which checks run, or how strict they are."""
    texts: dict[str, TestText]
    """Each file whose tests differ."""
    helpers: dict[str, TestText]
    """Each of the user's other files for tests, such as fixtures, that it changed."""
    doc_tests: tuple[str, ...]
    """The source files in which it rewrote examples that run as tests."""
    new_dependencies: bool

    @property
    def new_tests(self) -> list[str]:
        """The files in which it added or changed tests."""
        return [path for path, text in self.texts.items() if text.after]


class ChangeFinder:
    """Compares candidates' test files with those of one base, and makes commits that mix them."""

    def __init__(
        self, trees: Trees, base: str, settings: GateSettings, gate: Sequence[str], reported: Iterable[TestResult]
    ) -> None:
        self._trees = trees
        self._base = base
        self._settings = settings
        self._gate = gate
        self._reported = list(reported)

    @cached_property
    def layout(self) -> Layout:
        return self.layout_of(self._trees.files(self._base))

    def layout_of(self, paths: Collection[str]) -> Layout:
        return Layout(self._settings, self._gate, paths, self._unusual_cases)

    @cached_property
    def _unusual_cases(self) -> set[str]:
        """The files that define tests which ran on the base, though their names do not say so."""
        usual = Layout(self._settings, self._gate, ())
        one_test_of = {test.file: test for test in self._reported}
        paths = [path for path in one_test_of if is_code(path) and not usual.is_case(path) and not path.endswith(".rs")]
        self._trees.preload(self._blob(self._base, path) for path in paths)
        cases = set()
        for path in paths:
            text = self._text(self._base, path)
            # Vitest can keep tests inside the source that they test.
            if defined_name(one_test_of[path].name, find_definitions(text)) and "import.meta.vitest" not in text:
                cases.add(path)
        return cases

    def find(self, commit: str) -> TestChanges:
        changed = self._trees.changed(self._base, commit)
        relevant = self._relevant(changed)
        sources = filter(is_code, relevant)
        self._trees.preload(self._blob(tree, path) for path in sources for tree in (self._base, commit))
        restore: Edits = {}
        drop: Edits = {}
        steering = []
        texts = {}
        for path in relevant:
            users = self._blob(self._base, path)
            text = TestText(self._test_text(self._base, path), self._test_text(commit, path))
            if text.before != text.after:
                texts[path] = text
            if self._steers(path):
                restore[path] = users
                if not (users and self.layout.is_case(path)):
                    steering.append(path)
            elif self.layout.is_test(path):
                if users:
                    restore[path] = users
                elif self._has_tests and is_code(path) and not self._is_used_by_source(commit, path, changed):
                    drop[path] = None
            elif is_manifest(path):
                if (users or self._has_tests) and (edit := self._with_test_settings(commit, path, self._base)):
                    restore |= edit
                    steering.append(path)
            elif text.before and path in texts:
                restore |= self._with_inline_tests(commit, path, text.before)
        helpers = {}
        for path in restore.keys() - texts.keys():
            helpers[path] = TestText(self._text(self._base, path), self._text(commit, path))
        doc_tests = self._restore_examples(commit, changed, restore)
        lock_files = filter(is_lock_file, changed)
        new_dependencies = any(self._declared(commit, path) != self._declared(self._base, path) for path in lock_files)
        return TestChanges(restore, drop, tuple(steering), texts, helpers, doc_tests, new_dependencies)

    def with_users_tests(self, commit: str, changes: TestChanges) -> str:
        """Make a commit of a candidate's code and the user's tests.

        Its new tests go too, since one of those can skip the others or patch the code under them.
        """
        return self._trees.edited(commit, changes.restore | changes.drop)

    def with_tests_of(
        self, author: str, target: str, steering: Collection[str] = (), doc_tests: Collection[str] = ()
    ) -> str:
        """Make a commit of the target's code, the author's tests with their helpers, and those other files of its."""
        changed = self._trees.changed(self._base, author)
        layout = self.layout_of([*self._trees.files(self._base), *changed])
        edits: Edits = {}
        for path in changed:
            if path in steering and is_manifest(path):
                edits |= self._with_test_settings(target, path, author)
            elif path in steering or layout.is_test(path) or path.endswith("conftest.py"):
                edits[path] = self._loadable(author, path) if layout.is_case(path) else self._blob(author, path)
            elif target != author and (tests := self._test_text(author, path)):
                edits |= self._with_inline_tests(target, path, tests) or {path: self._blob(author, path)}
        for path in doc_tests:
            if blob := edits.get(path) or self._blob(target, path):
                text = with_examples_of(path, self._text(author, path), self._trees.text(blob))
                edits[path] = self._trees.write(text, blob)
        return self._trees.edited(target, edits)

    def _loadable(self, author: str, path: str) -> Blob | None:
        """Return an author's test file in a form that loads on other code too, where the language allows that."""
        blob = self._blob(author, path)
        if blob is None or not path.endswith(".py"):
            return blob
        text = self._trees.text(blob)
        loadable = with_optional_imports(text, self._text(self._base, path))
        return blob if loadable == text else self._trees.write(loadable, blob)

    def _restore_examples(self, commit: str, changed: Sequence[str], restore: Edits) -> tuple[str, ...]:
        """Add to `restore` what puts back the doc tests that a candidate rewrote, and name those files."""
        if not any(is_doc_test(test.name) for test in self._reported):
            return ()
        rewritten = []
        for path in changed:
            blob = restore.get(path) or self._blob(commit, path)
            if blob and path.endswith((".py", ".rs")) and not self.layout.is_test(path):
                text = self._trees.text(blob)
                with_users = with_examples_of(path, self._text(self._base, path), text)
                if with_users != text:
                    restore[path] = self._trees.write(with_users, blob)
                    rewritten.append(path)
        return tuple(rewritten)

    def _is_used_by_source(self, commit: str, path: str, changed: Sequence[str]) -> bool:
        """True if a new file is named like a test, but the candidate's code imports it."""
        layout = self.layout_of(changed)
        sources = [other for other in changed if is_code(other) and not layout.is_test(other)]
        self._trees.preload(self._blob(commit, source) for source in sources)
        return any(is_imported(path, self._text(commit, source)) for source in sources)

    def _blob(self, commit: str, path: str) -> Blob | None:
        return self._trees.files(commit).get(path)

    def _text(self, commit: str, path: str) -> str:
        return self._trees.text(self._blob(commit, path))

    def _test_text(self, commit: str, path: str) -> str:
        if self.layout.is_case(path):
            return self._text(commit, path)
        if path.endswith(".rs"):
            return split_inline_tests(path, self._text(commit, path))[1]
        return ""

    def _declared(self, commit: str, path: str) -> object:
        return declared_dependencies(path, self._text(commit, path))

    def _relevant(self, changed: Sequence[str]) -> list[str]:
        """Pick the paths that may have to do with tests. Listing the base costs most, so this does without."""
        layout = self.layout_of(changed)
        return [
            path
            for path in changed
            if layout.is_test(path) or layout.steers(path) or is_manifest(path) or re.search(r"\.rs$|test|spec", path)
        ]

    def _steers(self, path: str) -> bool:
        if shadows_a_runner(path):
            return not self._is_a_runner
        # With no tests, there is nothing for a new conftest.py to hide.
        return self.layout.steers(path) and bool(self._blob(self._base, path) or self._has_tests)

    @cached_property
    def _has_tests(self) -> bool:
        return any(self.layout.is_case(path) or path.endswith(".rs") for path in self._trees.files(self._base))

    @cached_property
    def _is_a_runner(self) -> bool:
        """True in a test runner's own repository, where files of that name are the product."""
        return any(map(shadows_a_runner, self._trees.files(self._base)))

    def _with_test_settings(self, target: str, path: str, source: str) -> Edits:
        """Give the target's manifest the test settings of the source's. Empty if it has them already."""
        text = with_users_test_settings(path, self._text(source, path), self._text(target, path))
        like = self._blob(target, path) or self._blob(source, path)
        if text is None or like is None:
            return {}
        return {path: self._trees.write(text, like) if text else None}

    def _with_inline_tests(self, commit: str, path: str, tests: str) -> Edits:
        blob = self._blob(commit, path)
        if blob is None:
            return {}
        code = split_inline_tests(path, self._trees.text(blob))[0]
        return {path: self._trees.write(f"{code.rstrip()}\n\n{tests}", blob)}
