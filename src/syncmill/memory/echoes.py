"""Taking out of a reply what only repeats the notes that its agent was given.

Stored again, a note would outlive its own deletion, and pass for reviewed once the later run is applied.
"""

import re
from collections.abc import Sequence

from syncmill.memory.analyser import STOP_WORDS
from syncmill.memory.lessons import lessons_in, without_lessons
from syncmill.memory.note import Note
from syncmill.system.regex import regex

# A lesson that adds a negation corrects a note.
_FILLER = STOP_WORDS - {"no", "nor", "not", "don", "t", "only"}
# A shorter statement can turn up in a reply by chance.
_FEWEST_WORDS = 4
_LABEL = regex(r"^(?:Task|Approach|Lesson|Plan): ", re.MULTILINE)


def without_echoes(reply: str, notes: Sequence[Note]) -> str:
    """Drop the lines of a reply that quote one of the notes, and the lessons that add nothing to one."""
    if not notes:
        return reply
    statements = []
    for note in notes:
        # A reply may well restate its task, and that may be an earlier run's too.
        lines = [line for line in note.text.splitlines() if not line.startswith("Task: ")]
        statements += [_words(_LABEL.sub("", line)) for line in lines]
    quotes = [_spaced(words) for words in statements if len(words) >= _FEWEST_WORDS]

    def is_quote(line: str) -> bool:
        spaced = _spaced(_words(line))
        return any(quote in spaced for quote in quotes)

    def is_echo(lesson: str) -> bool:
        telling = set(_words(lesson)) - _FILLER
        return is_quote(lesson) or any(telling <= set(words) for words in statements)

    kept = [line for line in without_lessons(reply).splitlines() if not is_quote(line)]
    kept += [f"Lesson: {lesson}" for lesson in lessons_in(reply, most=None) if not is_echo(lesson)]
    return "\n".join(kept)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _spaced(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "
