"""Guessing a project's test command from its files."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple


class Guess(NamedTuple):
    command: str
    because: str


def guess_test_command(root: Path) -> Guess | None:
    return next(filter(None, (guess(root) for guess in (_python, _node, _by_manifest, _make))), None)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _python(root: Path) -> Guess | None:
    patterns = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "[!.]*/tests/test_*.py")
    test = next((path for pattern in patterns for path in root.glob(pattern)), None)
    configs = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
    config = next((name for name in configs if "pytest" in _text(root / name)), None)
    environment = next((name for name in (".venv", "venv") if (root / name / "pyvenv.cfg").exists()), None)
    python = "python" if environment else "python3"
    installed = (root / environment / "bin/pytest").exists() if environment else shutil.which("pytest")
    if test and not config and not installed and "unittest" in _text(test):
        folder = test.relative_to(root).parts[0] if test.parent != root else None
        start = f" discover -s {folder}" if folder and not (root / folder / "__init__.py").exists() else ""
        return Guess(f"{python} -m unittest{start}", f"{test.relative_to(root)} uses unittest")
    if not (test or config):
        return None
    because = f"{config} mentions pytest" if config else f"found {os.path.relpath(str(test), root)}"
    if not installed and (root / "uv.lock").exists():
        return Guess("uv run pytest -q", because)
    return Guess("pytest -q" if installed and not environment else f"{python} -m pytest -q", because)


def _node(root: Path) -> Guess | None:
    try:
        script = json.loads(_text(root / "package.json"))["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return None
    if "no test specified" in str(script):
        return None
    locks = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
    command = next((command for lock, command in locks.items() if (root / lock).exists()), "npm test")
    return Guess(command, "package.json has a test script")


def _by_manifest(root: Path) -> Guess | None:
    commands = {
        "Cargo.toml": "cargo test",
        "go.mod": "go test ./...",
        "gradlew": "./gradlew test",
        "pom.xml": "mvn -q test",
        "mix.exs": "mix test",
        ".rspec": "bundle exec rspec",
    }
    return next((Guess(run, f"found {name}") for name, run in commands.items() if (root / name).exists()), None)


def _make(root: Path) -> Guess | None:
    target = re.search(r"^(test|check)\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE)
    return Guess(f"make {target[1]}", f"the Makefile has a {target[1]} target") if target else None
