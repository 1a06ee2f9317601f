"""Comments on a patch's lines: the sheet that a person types them into, and the follow-up that they become."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.model.review import LineComment
from syncmill.snapshots.patches import FilePatch
from syncmill.system.text import printable

_INTRODUCTION = (
    "# Type each comment on a new line, under the line that it is about.",
    "# Under a file's name it is about that file, and up here about the whole change.",
    "# You may delete any of the lines that are here. With no comment, nothing is sent.",
)
_QUOTED_MAX = 300


class _Row(NamedTuple):
    """A line of the sheet, and the comment, as yet without text, that would be typed under it."""

    text: str
    place: LineComment


class Sheet:
    """A patch as text to type into. Whatever is new in it afterwards is a comment, whatever it starts with."""

    def __init__(self, patches: Sequence[FilePatch]) -> None:
        self._rows = [_Row(text, LineComment("", 0, "new", "", "")) for text in _INTRODUCTION]
        for patch in patches:
            whole_file = LineComment(patch.name, 0, "new", "", "")
            remarks = f" ({', '.join(patch.remarks)})" if patch.remarks else ""
            self._add(f"diff {patch.name}{remarks}", whole_file)
            for hunk in patch.hunks:
                if hunk.lines:
                    self._add(hunk.header, whole_file)
                for line in hunk.lines:
                    number = line.new or line.old or 0
                    place = LineComment(patch.name, number, "new" if line.new else "old", line.text, "")
                    # The number makes each row one of a kind, so a comment is placed even if rows were deleted.
                    self._add(f"{line.sign}{number:>5}| {line.text}", place)

    def _add(self, text: str, place: LineComment) -> None:
        # Many editors take the spaces off the ends of lines.
        self._rows.append(_Row(printable(text).replace("\n", " ").replace("\r", " ").rstrip(), place))

    @property
    def text(self) -> str:
        return "".join(f"{row.text}\n" for row in self._rows)

    def comments_in(self, edited: str) -> list[LineComment]:
        """Read the comments. A row that was typed over counts as a comment on that row."""
        typed = [line.rstrip() for line in edited.removeprefix("\ufeff").split("\n")]
        matcher = SequenceMatcher(None, [row.text for row in self._rows], typed, autojunk=False)
        comments = []
        for change, first, end, typed_first, typed_end in matcher.get_opcodes():
            lines = typed[typed_first:typed_end]
            if change == "equal" or not any(lines):
                continue
            row = self._rows[max(first - 1, 0)]
            for old_row in self._rows[first:end]:
                if lines[0].startswith(old_row.text):  # typed at the end of the row
                    row = old_row
                    lines[0] = lines[0].removeprefix(row.text).strip()
                    break
                if lines[0][:7] == old_row.text[:7]:
                    row = old_row
                    break
            comments.append(replace(row.place, text="\n".join(lines).strip("\n")))
        return comments


def with_comments(prompt: str, comments: Sequence[LineComment]) -> str:
    """Return a follow-up's text: what the user wrote, and then each comment with its place."""
    if not comments:
        return prompt
    opening = prompt.strip() or "Address these comments on your change."
    return "\n\n".join([opening, *map(_in_words, comments)])


def _in_words(comment: LineComment) -> str:
    if not comment.file:
        return comment.text
    if not comment.line:
        return f"On {comment.file}:\n{comment.text}"
    place = f"line {comment.line}" if comment.side == "new" else f"the removed line that was line {comment.line}"
    return f"On {comment.file}, {place}:\n> {comment.quoted[:_QUOTED_MAX]}\n{comment.text}"
