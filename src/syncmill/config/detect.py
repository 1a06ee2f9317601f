"""Guessing a project's test command from its files."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

_PYTHON_TESTS = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "[!.]*/tests/test_*.py")
_PYTEST_CONFIGS = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")


class Guess(NamedTuple):
    """Commands that may be the project's gate, and the reason to think so."""

    commands: list[str]
    because: str

    @property
    def in_words(self) -> str:
        return "; ".join(self.commands)


def guess_gates(root: Path) -> list[Guess]:
    """List the gates that the project's files suggest, the likeliest first."""
    found = [*_python(root), _node(root), _by_manifest(root), _make(root)]
    return [guess for guess in found if guess]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _python(root: Path) -> list[Guess]:
    """Guess at unittest or pytest, and at how to start it."""
    tests: list[Path] = []
    for pattern in _PYTHON_TESTS:
        tests += sorted(root.glob(pattern))
    config = next((name for name in _PYTEST_CONFIGS if "pytest" in _text(root / name)), None)
    if not (tests or config):
        return []

    environment = next((name for name in (".venv", "venv") if (root / name / "pyvenv.cfg").exists()), None)
    if environment:
        python = "python"
        has_pytest = (root / environment / "bin/pytest").exists()
    else:
        python = "python3"
        has_pytest = shutil.which("pytest") is not None

    if not config and not has_pytest and "unittest" in _text(tests[0]):
        commands = [f"{python} -m unittest{arguments}" for arguments in _unittest_arguments(root, tests)]
        return [Guess(commands, f"{tests[0].relative_to(root)} uses unittest")]
    because = f"{config} mentions pytest" if config else f"found {os.path.relpath(tests[0], root)}"
    if not has_pytest and (root / "uv.lock").exists():
        return [Guess(["uv run pytest -q"], because)]
    as_module = Guess([f"{python} -m pytest -q"], because)
    if has_pytest and not environment:
        # Only the second has the project's root on the import path.
        return [Guess(["pytest -q"], because), as_module]
    return [as_module]


def _unittest_arguments(root: Path, tests: list[Path]) -> list[str]:
    """Give unittest a start for each tree of tests. It looks only into folders that are packages."""
    starts = {}
    for test in tests:
        start = test.parent
        while start != root and (start / "__init__.py").exists():
            start = start.parent
        starts[start] = "" if start == root else f" discover -s {shlex.quote(str(start.relative_to(root)))}"
    is_named_otherwise = not any(test.name.startswith("test") for test in tests)
    if is_named_otherwise:
        return [f"{arguments or ' discover'} -p '*_test.py'" for arguments in starts.values()]
    return list(starts.values())


def _node(root: Path) -> Guess | None:
    try:
        script = json.loads(_text(root / "package.json"))["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return None
    if "no test specified" in str(script):
        return None
    locks = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
    command = next((command for lock, command in locks.items() if (root / lock).exists()), "npm test")
    return Guess([command], "package.json has a test script")


def _by_manifest(root: Path) -> Guess | None:
    commands = {
        "Cargo.toml": "cargo test",
        "go.mod": "go test ./...",
        "gradlew": "./gradlew test",
        "pom.xml": "mvn -q test",
        "mix.exs": "mix test",
        ".rspec": "bundle exec rspec",
    }
    for name, command in commands.items():
        if (root / name).exists():
            return Guess([command], f"found {name}")
    return None


def _make(root: Path) -> Guess | None:
    target = re.search(r"^(test|check)\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE)
    return Guess([f"make {target[1]}"], f"the Makefile has a {target[1]} target") if target else None
