"""macOS: a profile for sandbox-exec. It has no mounts, so a CLI writes its passing files in its real home."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from syncmill.system.sandbox.bounds import Bounds, Home

PROGRAM = "sandbox-exec"
INSTALL = "macOS refuses to start one sandbox inside another: run syncmill from an ordinary terminal."
COMPLAINT = "sandbox-exec: "

# Devices; and what the compiler's driver, `mktemp` and the system's bash write whatever TMPDIR says.
_ALWAYS = r"""(allow file-write* (subpath "/dev")
  (regex #"^/private/var/folders/[^/]+/[^/]+/(C/|T/(xcrun_db|tmp\.|TemporaryItems))")
  (regex #"^/private/(var/)?tmp/sh-(thd|np)"))"""
_DRAFTS = ("*.lock", "*.lock.*", "*.tmp", "*.tmp.*")


def bare() -> list[str]:
    return ["-p", f"(version 1)\n(allow default)\n(deny file-write*)\n{_ALWAYS}"]


def nested() -> list[str]:
    return bare()


def arguments(bounds: Bounds) -> list[str]:
    """Of the rules that fit a path, the last one decides."""
    state = (home.directory / name for home in bounds.homes for name in home.state)
    folders = (path.resolve() for path in (*bounds.caches, *state, *bounds.own) if path.is_dir())
    rules = [
        *_rules("allow", bounds.caches),
        *(rule for home in bounds.homes for rule in _home_rules(home)),
        *_rules("deny", bounds.exceptions()),
        *_rules("allow", [Path.home() / "Library/Keychains"] if bounds.homes else []),
        *_rules("allow", bounds.own),
        # A link in the place of one of these would lead the next command's rule elsewhere.
        *(f"(deny file-write-unlink (literal {_quoted(path)}))" for path in folders),
    ]
    return ["-p", "\n".join([bare()[1], *rules]), "--"]


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _rules(verdict: str, paths: Iterable[Path]) -> Iterator[str]:
    return (f"({verdict} file-write* (subpath {_quoted(path.resolve())}))" for path in paths)


def _escaped(text: object) -> str:
    return re.sub(r"([][\\^$.|?*+(){}])", r"\\\1", str(text))


def _home_rules(home: Home) -> Iterator[str]:
    directory = home.directory.resolve()
    names = ("[^/]*".join(map(_escaped, name.split("*"))) for name in (*home.logins, *home.passing, *_DRAFTS))
    pattern = f"^{_escaped(directory)}/({'|'.join(names)})(/|$)"
    yield f"(allow file-write* (regex {_quoted(pattern)}))"
    yield from _rules("allow", (directory / name for name in home.state))
