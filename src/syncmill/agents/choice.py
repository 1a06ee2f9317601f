"""What a user chooses for an agent in one run, as in `-a claude:opus:high`."""

from difflib import get_close_matches
from typing import NamedTuple

from syncmill.system.problem import Problem
from syncmill.system.regex import regex

EFFORTS = ("none", "off", "minimal", "low", "medium", "high", "xhigh", "max")
"""The words that end a choice as its effort. Any other belongs to the model, as in `qwen3:8b`."""

_FORM = "Write NAME:MODEL, NAME:MODEL:EFFORT, or NAME::EFFORT for an effort alone."
# No CLI can take this for an option.
_WORD = regex(r"[^-\s\x00-\x1f\x7f][^\x00-\x1f\x7f]{0,499}")
_TYPO_LIKENESS = 0.75


class Choice(NamedTuple):
    """A model and an effort. What is None is left to the settings."""

    model: str | None = None
    effort: str | None = None

    def over(self, other: "Choice") -> "Choice":
        """Return this choice, with the other's parts where it has none."""
        return Choice(self.model or other.model, self.effort or other.effort)

    @property
    def is_made(self) -> bool:
        return bool(self.model or self.effort)

    def check(self) -> None:
        """Refuse a part that cannot be a name."""
        for what, word in (("a model", self.model), ("an effort", self.effort)):
            if word is not None and not (_WORD.fullmatch(word) and word.isprintable()):
                raise Problem(f"{word[:80]!r} cannot name {what}", "Give the name that the agent's own CLI takes.")


def agent_name(text: str) -> str:
    """Return the agent that a text such as `claude:opus` names. A name holds no colon."""
    return text.partition(":")[0]


def read_choice(text: str) -> Choice:
    """Return what follows the name in `NAME[:MODEL[:EFFORT]]`.

    A model may hold colons. Two colons set off any effort, and a last one ends a model that looks as if it had one.
    """
    _, colon, rest = text.partition(":")
    if not colon:
        return Choice()
    choice = _split(rest)
    if not choice.is_made:
        raise Problem(f"{text!r} names no model and no effort", _FORM)
    choice.check()
    return choice


def write_choice(name: str, choice: Choice) -> str:
    """Return the text that `read_choice` reads as this choice."""
    model = choice.model or ""
    if choice.effort:
        needs_setting_off = model and choice.effort not in EFFORTS
        return f"{name}:{model}{'::' if needs_setting_off else ':'}{choice.effort}"
    if ":" in model and _nearest_effort(model.rpartition(":")[2]):
        return f"{name}:{model}:"
    return f"{name}:{model}" if model else name


def _split(text: str) -> Choice:
    model, colon, last = text.rpartition(":")
    if not colon:
        return Choice(text or None)
    # An Amazon ARN can hold two colons of its own, but a slash follows them.
    is_set_off = (not model or model.endswith(":")) and "/" not in last
    if is_set_off or not last:
        return Choice(model.removesuffix(":") or None, last or None)
    if last.lower() in EFFORTS:
        return Choice(model, last.lower())
    if meant := _nearest_effort(last):
        raise Problem(
            f"{last!r} is no effort", f"Did you mean `{meant}`? If it is part of the model's name, write `{text}:`."
        )
    return Choice(text)


def _nearest_effort(word: str) -> str | None:
    """Return the effort that a word is, or looks like a slip for."""
    matches = get_close_matches(word.lower(), EFFORTS, n=1, cutoff=_TYPO_LIKENESS)
    return matches[0] if matches else None
