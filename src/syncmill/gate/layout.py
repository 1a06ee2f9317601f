"""Which files are tests, which help them, and which decide what the gate runs."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import translate

from syncmill.config.schema import GateSettings
from syncmill.system import commandline
from syncmill.system.regex import regex

_SCRIPT = r"[cm]?[jt]sx?"
_CASES = rf"""(test_[^/]*|[^/]*_test|tests?)\.py | tests?\.{_SCRIPT} | [^/]*\.(test|spec)\.{_SCRIPT}
    | __tests__/.*\.{_SCRIPT} | tests?/[^/]*\.{_SCRIPT} | [^/]*_test\.(go|exs|rb) | (tests/[^/]*|tests)\.rs
    | [^/]*_spec\.rb | src/test/.*\.(java|kt) | (test_[^/]*|[^/]*_test)\.(sh|c|cc|cpp) | [^/]*\.bats"""
_HELPERS = r"""(testdata|__snapshots__|__mocks__|__fixtures__)/.*
    | test[_-]?([uU]tils?|[hH]elpers?)(\.[cm]?[jt]sx?|/.*\.[cm]?[jt]sx?)
    | [^/]*\.(snap|snapshot|ambr|golden|expected) | [^/]*\.(approved|verified|expected|golden)\.\w+"""
# Code in one of these is as likely to be the product's own, so only data counts.
_DATA_FOLDER = regex(r"(^|/)(fixtures?|snapshots?|goldens?|expected|cassettes|test[_-](data|fixtures|files))/")
_STEERING = rf"""conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc | \.?ruff\.toml
    | \.?mypy\.ini | (site|user)customize\.py | (jest|vitest)\.(config|setup|workspace)\.\w+ | setupTests\.{_SCRIPT}
    | \.mocharc\.\w+ | \.npmrc | \.cargo/config(\.toml)? | nextest\.toml | \.rspec | run_?-?tests?(\.\w+)?
    | [tj]sconfig([.-][\w.-]+)?\.json | (based)?pyrightconfig\.json | \.pyre_configuration | (pyrefly|ty)\.toml
    | \.flowconfig | biome\.jsonc? | \.prettier(rc[\w.]*|ignore) | prettier\.config\.\w+ | \.oxlintrc\.json
    | \.stylelint(rc[\w.]*|ignore) | \.?(clippy|rustfmt)\.toml | \.rubocop\.yml | \.pre-commit-config\.yaml
    | \.flake8 | \.?pylintrc | \.eslint(rc[\w.]*|ignore) | eslint\.config\.\w+ | \.golangci\.\w+
    | ([^/]*[_.-])?(tests?|check|lint|verify|ci)([_.-][^/]*)?\.(ba)?sh | (scripts?|bin|ci)/(tests?|check|lint)"""
_SHADOWS_A_RUNNER = regex(r"(src/)?(_?pytest|unittest)(\.py|/.*)")
_CODE = regex(rf"\.(pyi?|pyx|{_SCRIPT}|vue|svelte|go|rs|rb|sh|bash|java|kts?|scala|swift|cs|php|exs?|[ch](pp|c|xx)?)$")
_TEST_FOLDER = regex(r"(?:^|/)(?:tests?|__tests__|spec)/")
_TASK_FILES = {"make": r"(GNU)?[Mm]akefile", "just": r"\.?[Jj]ustfile", "task": r"Taskfile\.ya?ml", "rake": "Rakefile"}
_SHELLS = ("sh", "bash", "dash", "zsh")
_NAMED_LIKE_A_CHECK = regex(r"test|check|verify|gate|lint|(^|[/_-])ci\b", re.IGNORECASE)

# Rust keeps unit tests in the file that they test. rustfmt puts the closing brace in the first column.
_INLINE_TESTS = regex(
    r"^(?:#\[cfg\((?:all\()?test\b.*\]|#\[(?:\w+::)?test\b.*\])\s*+(?:(?:#\[|//).*\n\s*+){0,20}"
    r"(?:pub(?:\(\w+\))? )?(?:mod \w+ ?;|(?:mod|(?:async )?fn) [^{\n]*\{(?:.*\}$|(?s:.*?)^\}))[ \t\r]*\n?",
    re.MULTILINE,
)


_LINTER = regex(r"\b(ruff|mypy|pyright|flake8|pylint|black|isort|eslint|prettier|biome|tsc|clippy|fmt|vet|lint)\b")
_RUNNER = regex(r"\b(pytest|unittest|jest|vitest|test|nextest)\b")


def is_linter(command: str) -> bool:
    """True if its words name a linter, a formatter or a type checker, and no test runner."""
    return bool(_LINTER.search(command)) and not _RUNNER.search(command)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def shadows_a_runner(path: str) -> bool:
    """True if Python would import this file in place of a test runner."""
    return bool(_SHADOWS_A_RUNNER.fullmatch(path))


def _matcher(built_in: str, globs: Iterable[str]) -> re.Pattern[str]:
    """Compile patterns for paths.

    As in .gitignore, a pattern matches at any depth, and one that ends in a slash takes a whole directory.
    """
    custom = (translate(glob.removeprefix("/").replace("**/", "*") + "*" * glob.endswith("/")) for glob in globs)
    choices = "|".join(["".join(built_in.split()), *custom])
    return re.compile(rf"(?:^|/)(?:{choices})$")


def split_inline_tests(path: str, text: str) -> tuple[str, str]:
    """Split a source file into its code and the tests inside it."""
    if not path.endswith(".rs"):
        return text, ""
    return _INLINE_TESTS.sub("", text), "".join(_INLINE_TESTS.findall(text))


class Layout:
    """Sorts a project's paths by their part in its tests."""

    def __init__(
        self, settings: GateSettings, gate: Sequence[str], paths: Iterable[str], known_cases: Collection[str] = ()
    ) -> None:
        self._known_cases = known_cases
        self._cases = _matcher(_CASES, [glob for glob in settings.test_patterns if not glob.startswith("!")])
        self._not_tests = _matcher("(?!)", [glob[1:] for glob in settings.test_patterns if glob.startswith("!")])
        self._helpers = _matcher(_HELPERS, ())
        commands = [words for command in gate for words in _simple_commands(commandline.split(command)[1])]
        task_files = [_TASK_FILES[name] for words in commands if (name := os.path.basename(words[0])) in _TASK_FILES]
        self._steering = _matcher("|".join([_STEERING, *task_files]), settings.protected)
        self._scripts = {os.path.normpath(script) for words in commands for script in _scripts(words)}
        # A folder called `test` with no test in it is the product's own code, as in Django.
        self._folders = tuple(
            {path[: found.end()] for path in paths if (found := _TEST_FOLDER.search(path)) and self.is_case(path)}
        )

    def is_case(self, path: str) -> bool:
        return bool(path in self._known_cases or self._cases.search(path)) and not self._not_tests.search(path)

    def is_test(self, path: str) -> bool:
        """True for a file of tests, and for a fixture or helper beside one."""
        is_test_data = _DATA_FOLDER.search(path) and not is_code(path)
        beside = path.startswith(self._folders) or self._helpers.search(path) or is_test_data
        return self.is_case(path) or bool(beside and not self._not_tests.search(path))

    def steers(self, path: str) -> bool:
        """True if it decides which checks run, or how strict they are."""
        return path in self._scripts or bool(self._steering.search(path))


def _simple_commands(argv: list[str]) -> list[list[str]]:
    if os.path.basename(argv[0]) in _SHELLS and len(argv) > 2 and re.fullmatch(r"-\w*c", argv[1]):
        return [words for part in re.split(r"[;&|\n]+", argv[2]) if (words := part.split())]
    return [argv]


def _scripts(words: list[str]) -> list[str]:
    """List the files that a command executes. `python app.py` may be the product itself, so the name decides."""
    operands = [word for word in words[1:] if not word.startswith("-")]
    named = [word for word in operands if _NAMED_LIKE_A_CHECK.search(word) and os.path.splitext(word)[1]]
    runs_a_script = re.match(r"python|node|ruby|perl|uv$|deno|bun", os.path.basename(words[0])) and "-m" not in words
    if os.path.basename(words[0]) in _SHELLS:
        return [words[0], *operands[:1]]
    if runs_a_script:
        return [words[0], *named[:1]]
    return [words[0]]
