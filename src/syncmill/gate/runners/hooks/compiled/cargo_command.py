"""Reading and rewriting the arguments of `cargo test`."""

import json
import os
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_HOOKS = Path(__file__).parent
_FIRST_WITH_CONFIG = (1, 63)
_GLOBAL_WITH_VALUE = ("--color", "--config", "-Z")
_NO_RUN = {"--no-run", "--help", "-h", "--version", "-V", "--list", "--unit-graph"}
_NO_ORDINARY_LIBTEST_RUN = {"--list", "--help", "-h", "--bench", "--logfile"}


def _values(arguments: Sequence[str], option: str) -> Iterator[str]:
    for index, argument in enumerate(arguments):
        if argument == option:
            yield arguments[index + 1]
        elif argument.startswith(f"{option}="):
            yield argument.partition("=")[2]


def _without(arguments: Sequence[str], option: str) -> list[str]:
    kept = []
    rest = iter(arguments)
    for argument in rest:
        if argument == option:
            next(rest)
        elif not argument.startswith(f"{option}="):
            kept.append(argument)
    return kept


class CargoCommand:
    """One `cargo test` command. Raises ValueError for any other, and for one that leaves no room for the hook."""

    def __init__(self, arguments: Sequence[str]) -> None:
        # cargo GLOBAL... test OWN... -- LIBTEST...
        rest = list(arguments)
        self._global: list[str] = []
        while rest[0].startswith(("-", "+")):
            self._global.append(rest.pop(0))
            if self._global[-1] in _GLOBAL_WITH_VALUE:
                self._global.append(rest.pop(0))
        self._subcommand = rest.pop(0)
        split = rest.index("--") if "--" in rest else len(rest)
        self._own = rest[:split]
        self._libtest = rest[split:]
        if not self._runs_tests() or self._is_old() or self._has_own_tools():
            raise ValueError("cannot report on this command")
        self._formats = list(_values(self._own, "--message-format"))
        self.shows_json = any("json" in name for name in self._formats)
        self.stops_early = "--no-fail-fast" not in self._own

    def _runs_tests(self) -> bool:
        if self._subcommand not in ("test", "t") or _NO_RUN.intersection(self._global + self._own):
            return False
        if _NO_ORDINARY_LIBTEST_RUN.intersection(argument.partition("=")[0] for argument in self._libtest):
            return False
        return set(_values(self._libtest, "--format")) <= {"pretty", "terse"}

    def _is_old(self) -> bool:
        toolchain = [argument for argument in self._global[:1] if argument.startswith("+")]
        printed = subprocess.check_output(["cargo", *toolchain, "-V"], stderr=subprocess.DEVNULL, text=True)
        major, minor, *_ = printed.split()[1].split(".")
        return (int(major), int(minor)) < _FIRST_WITH_CONFIG

    def _has_own_tools(self) -> bool:
        """True if a setting that the hook needs is taken.

        A runner for a target triple is no obstacle: where it applies, Cargo prefers it to ours.
        """
        if "RUSTDOC" in os.environ or "CARGO_BUILD_RUSTDOC" in os.environ:
            return True
        for config in self._configs():
            if "include" in config or "rustdoc" in config.get("build", {}):
                return True
            if self._subcommand == "t" and "t" in config.get("alias", {}):
                return True
            if any(key.startswith("cfg(") and "runner" in table for key, table in config.get("target", {}).items()):
                return True
        return False

    def _configs(self) -> Iterator[dict[str, Any]]:
        folders = [folder / ".cargo" for folder in (Path.cwd(), *Path.cwd().parents)]
        folders.append(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
        paths = [folder / name for folder in folders for name in ("config", "config.toml")]
        for value in _values(self._global + self._own, "--config"):
            if os.path.isfile(value):
                paths.append(Path(value))
            else:
                yield tomllib.loads(value)
        for path in filter(os.path.isfile, paths):
            yield tomllib.loads(path.read_text("utf-8"))

    def argv(self) -> list[str]:
        """Return the command that runs every target through `cargo_target.py`, and describes the build in JSON."""
        own = list(self._own)
        if not self.shows_json:
            style = "json-diagnostic-short" if "short" in self._formats else "json"
            own = [f"--message-format={style}", *_without(own, "--message-format")]
        if self.stops_early:
            own.insert(0, "--no-fail-fast")
        runner = [sys.executable, "-I", "-S", str(_HOOKS / "launch.py"), "cargo_target"]
        settings = [
            f"--config=target.'cfg(all())'.runner={json.dumps(runner, ensure_ascii=False)}",
            f"--config=build.rustdoc={json.dumps(str(_HOOKS / 'rustdoc.sh'), ensure_ascii=False)}",
        ]
        # A `--config` after the subcommand makes Cargo forget those before it.
        if any(_values(own, "--config")):
            return ["cargo", *self._global, "test", *settings, *own, *self._libtest]
        return ["cargo", *self._global, *settings, "test", *own, *self._libtest]
