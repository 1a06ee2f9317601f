"""The form that tries a candidate. It hands the terminal to `exec`, `open` or `session open`."""

from collections.abc import Callable, Sequence

from syncmill.tui import fields
from syncmill.tui.fields import Answers
from syncmill.tui.form import Form
from syncmill.tui.run_forms import candidate_field
from syncmill.views.runs import RunView

_WAYS = (
    ("shell", "A shell, or the command if there is one"),
    ("editor", "Your editor"),
    ("conversation", "Its conversation, in the agent's own screen"),
)
_ALLOW_RISKY = fields.flag("Allow risky", "Even with files that run by themselves")

Visit = Callable[[Sequence[str], Sequence[str]], object]
"""Is given the arguments of one of our commands, and those for after its `--`."""


def try_form(run: RunView, chosen: str | None, last_command: str, visit: Visit) -> Form:
    command = fields.optional_line("Command", "Such as a test or a dev server. Empty for a shell", last_command)
    way = fields.choice("Open", _WAYS)
    candidate = candidate_field(run, chosen)

    def go(answers: Answers) -> None:
        name = answers[candidate] or run.id
        typed = answers[command]
        consent = ["--allow-risky"] if answers[_ALLOW_RISKY] else []
        match answers[way]:
            case "editor":
                visit(["open", name, "--editor", *consent], ())
            case "conversation":
                visit(["session", "open", f"--from={name}", *consent], ())
            case _ if typed:
                visit(["exec", name], ("sh", "-c", typed))
            case _:
                visit(["open", name], ())

    risky = [_ALLOW_RISKY] if any(made.risky for made in run.candidates) else []
    about = "Your own files stay as they are. What you edit there becomes a new candidate."
    return Form(f"Try run {run.id}", go, command, way, candidate, *risky, verb="Try", about=about)
