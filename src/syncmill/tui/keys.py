"""What each key means. A view binds a meaning and never a key, so a key means the same on every screen."""

from typing import NamedTuple

from textual.binding import Binding, BindingType

Keys = list[BindingType]


class Meaning(NamedTuple):
    """A key, and the word for it at the foot of the screen."""

    key: str
    label: str


MEANINGS = {
    # Everywhere
    "back": Meaning("escape", "Back"),
    "refresh": Meaning("r", "Refresh"),
    "command_palette": Meaning("ctrl+p", "Palette"),
    "help": Meaning("question_mark", "Help"),
    "quit": Meaning("q", "Quit"),
    "new_run": Meaning("n", "New run"),
    "ask": Meaning("A", "Ask"),
    # While typing
    "submit": Meaning("ctrl+s", "Send"),
    "confirm": Meaning("y", "Yes"),
    "done": Meaning("enter", "Done"),
    # On any kind of row
    "add": Meaning("a", "Add"),
    "edit": Meaning("e", "Edit"),
    "discard": Meaning("k", "Discard"),
    "close": Meaning("C", "Close"),
    "select": Meaning("asterisk", "Select"),
    "filter": Meaning("f", "Filter"),
    "search": Meaning("slash", "Search"),
    "details": Meaning("m", "Details"),
    "terminal": Meaning("t", "Terminal"),
    "start": Meaning("x", "Run"),
    "start_all": Meaning("X", "Run queue"),
    "stop": Meaning("s", "Stop"),
    "kill": Meaning("K", "Kill"),
    "recover": Meaning("R", "Recover"),
    # On a run
    "diffs": Meaning("d", "Diffs"),
    "output": Meaning("o", "Output"),
    "message": Meaning("c", "Message"),
    "hand_over": Meaning("H", "Hand over"),
    "try_out": Meaning("exclamation_mark", "Try"),
    "gate": Meaning("G", "Gate"),
    "review": Meaning("V", "Review"),
    "fix": Meaning("M", "Fix"),
    "apply": Meaning("g", "Apply"),
    "undo": Meaning("u", "Undo"),
    "jobs": Meaning("v", "Jobs"),
    "follow": Meaning("F", "Follow"),
    # In a diff
    "next_candidate": Meaning("right", "Candidate"),
    "previous_candidate": Meaning("left", "Candidate"),
    "next_file": Meaning("right_square_bracket", "Next file"),
    "previous_file": Meaning("left_square_bracket", "Previous file"),
    "zoom": Meaning("z", "Zoom"),
    "last": Meaning("l", "Last change"),
    "against": Meaning("equals_sign", "Against"),
    "comment": Meaning("number_sign", "Comment"),
    "pick": Meaning("space", "Pick"),
    # On the board and in a session
    "unblock": Meaning("b", "Unblock"),
    "clear_human": Meaning("h", "Clear human"),
    "show_run": Meaning("w", "Its run"),
    "decisions": Meaning("D", "Decisions"),
    "import": Meaning("i", "Import"),
    "stats": Meaning("S", "Stats"),
    "teams": Meaning("T", "Teams"),
    "reports": Meaning("p", "Reports"),
    "checkpoint": Meaning("P", "Checkpoint"),
}
"""By the name of the action, which a view carries out in its method `action_NAME`."""


def key(action: str, explanation: str = "", *, show: bool = True, priority: bool = False) -> Binding:
    """Bind an action to its key. The explanation is for the help and the palette.

    `show` puts it at the foot of the screen, and `priority` takes the key before the widget with the focus does.
    """
    meaning = MEANINGS[action]
    return Binding(meaning.key, action, meaning.label, show=show, priority=priority, tooltip=explanation)


CANDIDATE_KEYS = (
    key("previous_candidate", "Go to the candidate before", show=False, priority=True),
    key("next_candidate", "Go to the next candidate", priority=True),
)
