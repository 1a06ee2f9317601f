"""Telling the user of the tool calls that an agent's CLI would not run. The agent may go on as if they had worked."""

from collections.abc import Callable, Sequence
from typing import TextIO

_NAMED_MAX = 3


def report_denials(label: str, denials: Sequence[str], transcript: TextIO, notify: Callable[[str], None]) -> None:
    """Add each refused call to the transcript, and name the first few in a notice."""
    distinct = list(dict.fromkeys(denials))
    if not distinct:
        return
    transcript.writelines(f"refused: {denial}\n" for denial in distinct)
    named = "; ".join(distinct[:_NAMED_MAX])
    if len(distinct) > _NAMED_MAX:
        named += f"; and {len(distinct) - _NAMED_MAX} more"
    notify(f"{label} was refused: {named}")
