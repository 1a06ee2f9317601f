"""The one dialog. Its fields make an action, and with no fields it asks for confirmation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from syncmill.system.problem import Problem
from syncmill.tui.fields import Answers, Field
from syncmill.tui.host import Host
from syncmill.tui.keys import Keys, key
from syncmill.tui.submission import Submission
from syncmill.tui.text import error_text, line, paragraphs


class Form(ModalScreen[None]):
    """A dialog that stays open, as it was typed, until its action is accepted."""

    BINDINGS: ClassVar[Keys] = [key("back"), key("submit", priority=True), key("confirm")]

    def __init__(
        self,
        title: str,
        on_submit: Callable[[Answers], Submission[Any] | None],
        *fields: Field[Any],
        verb: str,
        about: str = "",
        draft: str = "",
        advice: str = "",
    ) -> None:
        """`on_submit` turns the answers into an action, or uses them itself and returns None.

        A prompt that was not sent is kept under the name `draft`, or else the title. `advice` follows a refusal.
        """
        super().__init__()
        self._title = title
        self._make_submission = on_submit
        self._verb = verb
        self._about = about
        self._shell = cast(Host, self.app)
        self._advice = advice
        self._draft_name = draft or title
        self._fields = list(fields)
        unsent = self._shell.drafts.pop(self._draft_name, "")
        if unsent:
            self._fields = [replace(field, initial=unsent) if field.kind == "prompt" else field for field in fields]
        self._prompt = next((field for field in fields if field.kind == "prompt"), None)
        self.inputs = {field.label: field.widget() for field in self._fields}
        self._status = Static(id="status")
        self._is_busy = False
        self._is_closed = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog"):
            yield Static(line(self._title, "bold"))
            with VerticalScroll(can_focus=False):
                if self._about:
                    yield Static(Text("\n").join(paragraphs(self._about, most=12)), id="about")
                for label, widget in self.inputs.items():
                    yield HorizontalGroup(Static(line(label), classes="label"), widget)
            yield self._status
            with HorizontalGroup(id="buttons"):
                keys = "ctrl+s" if self._fields else "y"
                yield Button(line(f"{self._verb} ({keys})"), "primary", compact=True, action="screen.submit")
                yield Button("Cancel (esc)", compact=True, action="screen.back")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_confirm(self) -> None:
        if not self._fields:
            self.action_submit()

    def action_back(self) -> None:
        """Close the form. An action that has begun goes on, and a prompt that was not sent is there the next time."""
        if not self._is_busy:
            self._keep_draft()
        self._close()

    def _keep_draft(self) -> None:
        if self._prompt:
            text = self._prompt.text_in(self.inputs[self._prompt.label])
            if text != self._prompt.initial:
                self._shell.drafts[self._draft_name] = text

    def _close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.dismiss()

    def action_submit(self) -> None:
        if self._is_busy or self._is_closed:
            return
        try:
            submission = self._make_submission(self._answers())
        except Problem as problem:
            self._say(error_text(problem), "red")
            return
        if submission is None:
            self._close()
            return
        self._is_busy = True
        self._say("Working. Esc leaves it to go on.", "italic")
        self._shell.submit(submission, self._ended)

    def _answers(self) -> Answers:
        """Read the fields. The first that is invalid gets the focus, and raises a Problem."""
        texts = {}
        for field in self._fields:
            widget = self.inputs[field.label]
            texts[field.label] = field.text_in(widget)
            try:
                field.parse(texts[field.label])
            except ValueError as error:
                widget.focus()
                reason = str(error)
                raise Problem(f"{field.label}: {reason[:1].lower()}{reason[1:]}.", hint="") from None
        return Answers(texts)

    def _ended(self, problem: Problem | None) -> None:
        self._is_busy = False
        if problem is None:
            self._close()
        elif self._is_closed:
            self._keep_draft()
            self._shell.notify_problem(problem)
        else:
            self._say(f"{error_text(problem)}\n{self._advice}", "red")

    def _say(self, text: str, style: str) -> None:
        self._status.update(Text("\n").join(paragraphs(text, style, most=8)))


def confirmation(title: str, submission: Submission[Any], *, verb: str, about: str) -> Form:
    """Make a form that only asks whether to go ahead."""
    return Form(title, lambda _: submission, verb=verb, about=about)
