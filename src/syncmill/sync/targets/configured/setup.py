"""What a tool's settings make of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from syncmill.sync.targets.description import Target


class MemoryPlace(NamedTuple):
    """Where a tool keeps what it learns while it works in some directory."""

    is_on: bool = True
    folder: str | None = None
    """Without it, the usual folder, which is named after the directory."""


class InlineText(NamedTuple):
    """Instructions that are the value of a setting."""

    file: str
    key: str
    text: str


@dataclass(frozen=True)
class Setup:
    """A target with the paths that its settings give it, and what else they say about the text that it loads."""

    target: Target
    directory: str
    is_excluded: Callable[[str], bool] = lambda _path: False
    """Tells whether the tool passes over a file of instructions."""
    inline: InlineText | None = None
    system_prompt: str | None = None
    """A file that takes the place of the tool's built-in instructions."""
    fallback: str | None = None
    """A file that the tool loads only while its own is absent."""
    memory: MemoryPlace = field(default_factory=MemoryPlace)
    """For a project with no settings of its own. A folder that is named here serves them all."""
    memory_in: Callable[[str], MemoryPlace] | None = None
    """Finds the place for one directory, where that can differ."""
    is_broken: bool = False
    """Some of the user's settings do not parse, so what they name is not known."""
    notices: list[str] = field(default_factory=list)
    """It grows as the settings of projects are read."""

    def with_target(self, **changes: Any) -> "Setup":
        return replace(self, target=replace(self.target, **changes))

    def also_loading(self, *patterns: str) -> "Setup":
        return self.with_target(also_loads=(*self.target.also_loads, *patterns))
