"""A command line as the UI builds it, so that no text from the user can pass for an option."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syncmill.system.itself import Ended


@dataclass(frozen=True)
class Command:
    words: str
    """The verb and its fixed flags."""
    arguments: tuple[str, ...] = ()
    options: tuple[tuple[str, object], ...] = ()
    """Each with its value, or with True for a flag."""
    stdin: str = ""
    then: Callable[[Any], object] | None = None
    """It gets the JSON document. Without one, the user is shown what the command printed."""

    @property
    def is_detached(self) -> bool:
        return "--detach" in self.words or ("--detach", True) in self.options

    def line(self, repo: Path) -> list[str]:
        options = [*self.options, ("--json", True)] if self.then or self.is_detached else [*self.options]
        if not self.words.startswith("sync "):  # which belongs to no project
            options.append(("--repo", repo))
        spelled = (name if value is True else f"{name}={value}" for name, value in options)
        return [*self.words.split(), *spelled, "--no-color", "--", *self.arguments]


def document_of(ended: Ended) -> Any:
    try:
        return json.loads(ended.stdout)
    except ValueError:
        return None


def notices(ended: Ended) -> list[str]:
    """What it said on the side, without its workers' progress."""
    return [each for each in ended.stderr.splitlines() if not each.startswith("[")]


def is_refusal(ended: Ended) -> bool:
    """A command that leaves conflicts to resolve has done its work, though its exit code is 1."""
    return bool(ended.exit_code) and (not ended.stdout or "\nError: " in f"\n{ended.stderr}")


def complaint(ended: Ended) -> str:
    """The error and its hint, without the progress or the usage that came before."""
    _, found, rest = f"\n{ended.stderr}".partition("\nError: ")
    return f"Error: {rest}".strip() if found else (ended.stdout + ended.stderr).strip() or "The command failed."
