"""What the user has noted on a candidate's diff, and not yet sent or applied."""

from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from syncmill.model.review import HunkChoice, LineComment


@dataclass
class Review:
    """The comments and the picked hunks of one candidate."""

    texts: dict[LineComment, str] = field(default_factory=dict)
    """Each comment, by its place. A place is a comment with no text."""
    picked: set[HunkChoice] = field(default_factory=set)

    @property
    def comments(self) -> tuple[LineComment, ...]:
        places = sorted(self.texts, key=lambda place: (place.file, place.line))
        return tuple(replace(place, text=self.texts[place].strip()) for place in places)

    def write(self, place: LineComment, text: str) -> None:
        """Set the comment on a line. An empty one removes it."""
        if text.strip():
            self.texts[place] = text
        else:
            self.texts.pop(place, None)

    def forget(self, sent: Collection[LineComment]) -> None:
        """Remove the comments that were sent. Any that was typed meanwhile stays."""
        for comment in self.comments:
            if comment in sent:
                del self.texts[replace(comment, text="")]

    def toggle(self, hunks: Collection[HunkChoice]) -> None:
        """Pick these hunks, or put them back if all are picked."""
        if self.picked.issuperset(hunks):
            self.picked.difference_update(hunks)
        else:
            self.picked.update(hunks)
