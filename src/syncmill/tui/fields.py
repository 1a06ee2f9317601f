"""The fields of a form. Each makes its widget, and turns what was typed there into a value of its own type."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, cast

from textual.widget import Widget
from textual.widgets import Checkbox, Input, Select, TextArea

from syncmill.system.text import one_line, printable
from syncmill.tui.text import line

Value = TypeVar("Value")
Option = TypeVar("Option", bound=str)
Choices = Sequence[tuple[str, str]]
"""The values to choose from, each with its label."""

_INPUT_CHARACTERS = 10_000


class _Tick(Checkbox):
    """A checkbox with a tick. Textual's always shows a cross, and tells on from off only by its colour."""

    BUTTON_INNER = " "

    def watch_value(self) -> None:
        self.BUTTON_INNER = "✓" if self.value else " "
        super().watch_value()


@dataclass(frozen=True)
class Field(Generic[Value]):
    """One labelled input."""

    label: str
    kind: Literal["line", "prompt", "flag", "choice"]
    parse: Callable[[str], Value]
    """Raises ValueError with the reason, if the text will not do."""
    initial: str = ""
    hint: str = ""
    """Shown while it is empty."""
    choices: Choices = ()

    def widget(self) -> Widget:
        match self.kind:
            case "prompt":
                return TextArea(
                    printable(self.initial), compact=True, highlight_cursor_line=False, placeholder=self.hint
                )
            case "flag":
                return _Tick(line(self.hint), bool(self.initial), compact=True)
            case "choice":
                options = [(line(label), value) for value, label in self.choices]
                return Select(options, allow_blank=False, value=self.initial or options[0][1], compact=True)
        return Input(one_line(self.initial, _INPUT_CHARACTERS), one_line(self.hint), compact=True)

    def text_in(self, widget: Widget) -> str:
        """Return what the field's widget holds."""
        if isinstance(widget, TextArea):
            return self.initial if widget.text == printable(self.initial) else widget.text.replace("\r\n", "\n")
        value = cast("Input | Select[str] | Checkbox", widget).value
        # What was made safe to show, and was not touched, goes back as it came.
        if value == one_line(self.initial, _INPUT_CHARACTERS):
            return self.initial
        return str(value or "")


class Answers:
    """What a form was filled in with. A field that the form did not show counts as left empty."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def __getitem__(self, field: Field[Value]) -> Value:
        return field.parse(self._texts.get(field.label, ""))


def _optional(text: str) -> str | None:
    return text if text.strip() else None


def _required(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def optional_line(label: str, hint: str, initial: str = "") -> Field[str | None]:
    return Field(label, "line", _optional, initial, hint)


def required_line(label: str, hint: str = "") -> Field[str]:
    return Field(label, "line", _required, hint=hint)


def optional_prompt(label: str, hint: str) -> Field[str | None]:
    return Field(label, "prompt", _optional, hint=hint)


def required_prompt(label: str, hint: str = "", initial: str = "") -> Field[str]:
    return Field(label, "prompt", _required, initial, hint)


def path(label: str, hint: str) -> Field[str]:
    return Field(label, "line", lambda text: os.path.expanduser(_required(text)), hint=hint)


def paths(label: str, hint: str) -> Field[tuple[str, ...]]:
    """Make a field for the paths of files, which are separated, and quoted, as in a shell."""

    def parse(text: str) -> tuple[str, ...]:
        return tuple(os.path.abspath(os.path.expanduser(word)) for word in shlex.split(text))

    return Field(label, "line", parse, hint=hint)


def flag(label: str, hint: str, *, is_on: bool = False) -> Field[bool]:
    return Field(label, "flag", bool, "on" if is_on else "", hint)


def words(label: str, hint: str, initial: Iterable[str] = ()) -> Field[tuple[str, ...]]:
    """Make a field for words that are separated, and quoted, as in a shell."""
    return Field(label, "line", lambda text: tuple(shlex.split(text)), shlex.join(initial), hint)


def words_from(label: str, hint: str, allowed: Sequence[Option]) -> Field[tuple[Option, ...]]:
    """Make a field for any number of the allowed words."""

    def parse(text: str) -> tuple[Option, ...]:
        given = text.split()
        for word in given:
            if word not in allowed:
                raise ValueError(f"{word!r} is not one of {', '.join(allowed)}")
        return tuple(option for option in allowed if option in given)

    return Field(label, "line", parse, hint=hint)


def whole_number(label: str, hint: str, most: int) -> Field[int | None]:
    def parse(text: str) -> int | None:
        if not text.strip():
            return None
        if not (text.strip().isdecimal() and 1 <= int(text) <= most):
            raise ValueError(f"it must be a whole number from 1 to {most}")
        return int(text)

    return Field(label, "line", parse, hint=hint)


def choice(label: str, choices: Choices, initial: str = "") -> Field[str | None]:
    """Make a field with a list to choose from. A choice whose value is empty gives None."""
    return Field(label, "choice", _optional, initial, choices=choices)


def choice_of(label: str, names: Sequence[Option], blank: str = "", initial: str = "") -> Field[Option | None]:
    """Make a choice among names that are their own labels. `blank` labels a first choice, which gives None."""
    choices: list[tuple[str, str]] = [(name, name) for name in names]
    if blank:
        choices.insert(0, ("", blank))
    by_text: dict[str, Option] = {name: name for name in names}
    return Field(label, "choice", by_text.get, initial, choices=choices)
