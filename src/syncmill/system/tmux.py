"""Showing commands side by side in tmux."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from syncmill.system.problem import Problem
from syncmill.system.text import one_line


class Pane(NamedTuple):
    title: str
    argv: Sequence[str]


def _program() -> str:
    if path := shutil.which("tmux"):
        return path
    raise Problem("tmux is not installed", "Install it, or use `syncmill logs --follow`.")


def _call(*commands: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """In one launch, so that no other client comes between the commands."""
    # tmux takes a semicolon at the end of any argument for the end of the command.
    words = [word for command in commands for word in (*(re.sub(r";\Z", r"\\;", each) for each in command), ";")]
    return subprocess.run(
        [_program(), *words[:-1]], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def _plain(title: str) -> str:
    """A title is expanded as a format, where `#(...)` runs a command, and read for styles again when drawn."""
    return re.sub(r"[^\w .:/-]", "_", title)


def open_session(name: str, panes: Sequence[Pane], variables: Mapping[str, str]) -> None:
    """Unless it exists. A server that is already running has its own environment, hence `variables`."""
    if _call(["has-session", "-t", f"={name}"]).returncode == 0:
        return
    window = ("-t", f"={name}:")
    for place, pane in enumerate(panes):
        opening = ("split-window", *window) if place else ("new-session", "-d", "-s", name, "-x", "200", "-y", "50")
        # Given more than one word, tmux starts the program itself, with no shell.
        argv = ["env", *(f"{key}={value}" for key, value in variables.items()), *pane.argv]
        done = _call(
            [*opening, "--", *argv],
            ["select-pane", *window, "-T", _plain(pane.title)],
            ["set-option", "-w", *window, "pane-border-status", "top"],
            ["select-layout", *window, "tiled"],
        )
        if done.returncode:
            if place:
                _call(["kill-session", "-t", f"={name}"])
            raise Problem(f"tmux failed: {one_line(done.stderr)}", "`syncmill logs --follow` needs no tmux.")


def attach(name: str) -> NoReturn:
    """Become the client. Inside tmux, that one switches instead."""
    verb = "switch-client" if os.environ.get("TMUX") else "attach-session"
    os.execv(_program(), ["tmux", verb, "-t", f"={name}"])
