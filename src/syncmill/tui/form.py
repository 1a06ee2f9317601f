"""The one dialog. Its fields fill in a command, and with no fields it asks for confirmation."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Literal, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Select, Static, TextArea

from syncmill.system.text import one_line
from syncmill.tui.command import Command
from syncmill.tui.host import Host
from syncmill.tui.text import line, paragraphs


class _Tick(Checkbox):
    """Textual's always shows a cross, and tells on from off only by its colour."""

    BUTTON_INNER = " "

    def watch_value(self) -> None:
        self.BUTTON_INNER = "✓" if self.value else " "
        super().watch_value()


@dataclass(frozen=True)
class Field:
    label: str
    option: str | None = None
    """Without one, the value is an argument. A prompt goes to stdin, and this option or argument is `-`."""
    kind: Literal["line", "path", "words", "prompt", "flag", "choice"] = "line"
    value: str = ""
    hint: str = ""
    """Shown while it is empty."""
    choices: Sequence[tuple[str, str]] = ()
    """Each with its label."""
    may_be_empty: bool = False
    """For a prompt. An option always may, and an argument that is typed never."""

    def widget(self) -> Widget:
        match self.kind:
            case "prompt":
                return TextArea(self.value, compact=True, highlight_cursor_line=False, placeholder=self.hint)
            case "flag":
                return _Tick(line(self.hint), compact=True)
            case "choice":
                choices = [(line(label), value) for value, label in self.choices]
                return Select(choices, allow_blank=False, value=self.value or choices[0][1], compact=True)
        return Input(one_line(self.value, 10_000), one_line(self.hint), compact=True)

    def read(self, widget: Widget) -> str:
        if isinstance(widget, TextArea):
            return widget.text
        value = cast("Input | Select[str] | Checkbox", widget).value
        # What was made safe to show, and was not touched, goes back as it came.
        return self.value if value == one_line(self.value, 10_000) else str(value or "")

    def added_to(self, command: Command, value: str) -> Command:
        if not value.strip():
            if (self.kind == "prompt" and not self.may_be_empty) or (not self.option and self.kind != "choice"):
                raise ValueError("it is empty")
            return command
        if self.kind == "prompt":
            command, value = replace(command, stdin=value), "-"
        if self.kind == "path":
            value = os.path.expanduser(value)
        if self.option is None:
            return replace(command, arguments=(*command.arguments, value))
        values = shlex.split(value) if self.kind == "words" else [self.kind == "flag" or value]
        return replace(command, options=(*command.options, *product(self.option.split(), values)))


def choice(label: str, option: str | None, names: Sequence[str], blank: str = "", value: str = "") -> Field:
    """`blank` labels a first choice that leaves the option out."""
    return Field(label, option, "choice", value, choices=[("", blank)] * bool(blank) + [(n, n) for n in names])


class Form(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close"),
        Binding("ctrl+s", "submit", priority=True),
        Binding("y", "confirm"),
    ]

    def __init__(
        self, title: str, outcome: Command | Callable[..., None], *fields: Field, verb: str, about: str = ""
    ) -> None:
        """An `outcome` that is no command is called with the values."""
        super().__init__()
        self._title, self._outcome, self._verb, self._about = title, outcome, verb, about
        self._shell = cast(Host, self.app)
        draft = self._shell.drafts.pop(title, "")
        self._fields = [replace(field, value=draft) if field.kind == "prompt" else field for field in fields]
        self.inputs = {field.label: field.widget() for field in self._fields}
        self._status = Static(id="status")
        self._is_busy = self._is_closed = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield Static(line(self._title, "bold"))
            with VerticalScroll(can_focus=False):
                if self._about:
                    yield Static(Text("\n").join(paragraphs(self._about, most=6)), id="about")
                for label, widget in self.inputs.items():
                    yield HorizontalGroup(Static(line(label), classes="label"), widget)
            yield self._status
            with HorizontalGroup(id="buttons"):
                keys = "ctrl+s" if self._fields else "y"
                yield Button(line(f"{self._verb} ({keys})"), "primary", compact=True, action="screen.submit")
                yield Button("Cancel (esc)", compact=True, action="screen.close")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_confirm(self) -> None:
        if not self._fields:
            self.action_submit()

    def action_close(self) -> None:
        """A command that has begun goes on, and a prompt that was not sent is there the next time."""
        for widget in self.inputs.values():
            if isinstance(widget, TextArea) and not self._is_busy:
                self._shell.drafts[self._title] = widget.text
        self._close()

    def _close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.dismiss()

    def action_submit(self) -> None:
        if self._is_busy or self._is_closed:
            return
        values = [field.read(self.inputs[field.label]) for field in self._fields]
        if not isinstance(command := self._outcome, Command):
            self._close()
            command(*values)
            return
        for field, value in zip(self._fields, values, strict=True):
            try:
                command = field.added_to(command, value)
            except ValueError as error:
                self._say(f"Error: {field.label}: {str(error).lower()}.", "red")
                self.inputs[field.label].focus()
                return
        self._is_busy = True
        self._say("Working. Esc leaves it to go on.", "italic")
        self._shell.run_command(command, self._ended)

    def _ended(self, error: str | None) -> None:
        self._is_busy = False
        if error is None:
            self._close()
        elif self._is_closed:
            self._shell.notify(error, severity="error")
        else:
            self._say(error, "red")

    def _say(self, text: str, style: str) -> None:
        self._status.update(Text("\n").join(paragraphs(text, style, most=8)))
