"""What a person says about a patch: which parts to take, and comments on its lines."""

from typing import Literal

from msgspec import Struct


class HunkChoice(Struct, frozen=True, order=True):
    """One hunk of a result's whole patch."""

    file: str
    """Its file, from the repository's root. A renamed file goes by its new name."""
    number: int
    """Its place among that file's hunks, from 1."""


class LineComment(Struct, frozen=True):
    """A remark for the agent about one line of a patch."""

    file: str
    """The file, from the repository's root. Empty for a remark about the whole change."""
    line: int
    """The line's number. It is 0 for a remark about the whole file."""
    side: Literal["old", "new"]
    """`old` for a line that the change removes, which is numbered as it was before."""
    quoted: str
    """The line itself."""
    text: str


class Part(Struct, frozen=True):
    """Which of a result to take. With neither paths nor hunks, it is everything that is not excluded."""

    paths: tuple[str, ...] = ()
    """As git reads them, in the folder where the user stands."""
    exclude: tuple[str, ...] = ()
    hunks: tuple[HunkChoice, ...] = ()
    """Taken as well as the paths."""
