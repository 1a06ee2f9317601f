"""Viewers in tmux: opening one, and what runs in its panes. They only read, so closing one loses nothing."""

import math
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from syncmill.cli.jobs import new_lines
from syncmill.cli.output import say
from syncmill.jobs import Jobs
from syncmill.model import Call, Candidate
from syncmill.runs.dead_runs import run_subject
from syncmill.state.project import Project
from syncmill.system.itself import OWN_COMMAND
from syncmill.system.places import state_directory
from syncmill.system.tmux import Pane, Tmux, session_name
from syncmill.views.colors import COLORS

_POLL_SECONDS = 0.3
_IDLE_SECONDS = 2
_CONFIRM_SECONDS = 5
_MOST_LINES = 200
_LINE_CHARACTERS = 2000


def open_viewer(project: Project, subject: str, commands: Mapping[str, Sequence[str]]) -> str:
    """Open a viewer unless it is open, and return its name in tmux. Each title gets a pane that runs its command."""
    name = session_name(project.settings.monitor.session_prefix, subject)
    root = project.checkout.root
    panes = [Pane(title, [*OWN_COMMAND, *words, "--repo", str(root)]) for title, words in commands.items()]
    with Jobs(project.database).claim(f"viewer {name}", wait=True):
        if not Tmux().panes(name):
            Tmux().open(name, panes, root, os.environ | {"SYNCMILL_HOME": state_directory()})
    return name


def keep_showing(project: Project, run_id: str, update: Callable[[], object], goes_on: Callable[[], bool]) -> None:
    """Keep a pane up to date for as long as `goes_on` says.

    One Ctrl-C may only mean "let me out", so it takes a second one to stop every agent.
    """
    jobs = Jobs(project.database)
    subject = run_subject(run_id)
    presses: list[float] = []
    signal.signal(signal.SIGINT, lambda *_: presses.append(time.monotonic()))
    previous_press = -math.inf
    while goes_on():
        update()
        is_alive = jobs.is_alive(subject)
        while presses:
            press = presses.pop(0)
            if is_alive and press - previous_press < _CONFIRM_SECONDS:
                say("\nStopping the run.", bold=True)
                jobs.stop(subject)
            else:
                offer = " Ctrl-C again stops the whole run, and keeps its edits." if is_alive else ""
                say(f"\nTo leave, detach from tmux (Ctrl-b d).{offer}", bold=True)
            previous_press = press
        if is_alive:
            time.sleep(_POLL_SECONDS)
        elif goes_on():
            time.sleep(_IDLE_SECONDS)


class Feed:
    """Prints what is new in some of a run's calls, and how their candidates end."""

    def __init__(self, project: Project, run_id: str, choose: Callable[[list[Call]], list[Call]]) -> None:
        self._project = project
        self._run_id = run_id
        self._choose = choose
        self._offsets: dict[Path, int] = {}
        self._seen: set[tuple[int | str, str]] = set()
        self._steps_shown: defaultdict[int, set[str]] = defaultdict(set)
        self._last_call_shown: int | None = None

    def update(self) -> None:
        run_store = self._project.run_store
        calls = self._choose(run_store.calls(self._run_id))
        candidates = {candidate.id: candidate for candidate in run_store.candidates(self._run_id)}
        last_calls = {call.candidate: call for call in calls}
        for call in calls:
            self._print_call(call)
            candidate = candidates.get(call.candidate or "")
            if candidate and last_calls[candidate.id] is call and candidate.status != "running":
                self._print_outcome(candidate)

    def _is_new(self, source: int | str, event: str) -> bool:
        """True the first time that this is asked about an event of a call or a candidate."""
        is_new = (source, event) not in self._seen
        self._seen.add((source, event))
        return is_new

    def _print_outcome(self, candidate: Candidate) -> None:
        outcome = "finished" if candidate.outcome == "unchecked" else candidate.outcome
        if self._is_new(candidate.id, f"{candidate.repairs} {outcome}"):
            color = COLORS.get(candidate.verdict if candidate.status == "completed" else candidate.status)
            say(f"{candidate.label}: {outcome}", fg=color, bold=True)

    def _print_call(self, call: Call) -> None:
        lines = self._new_lines(call)
        has_just_begun = self._is_new(call.number, "began")
        if (has_just_begun or lines) and self._last_call_shown != call.number:
            self._last_call_shown = call.number
            say(f"== {call.candidate or self._run_id} {call.agent}, {call.step}", dim=True)
        if len(lines) > _MOST_LINES:
            say(f"({len(lines) - _MOST_LINES} lines left out; see `syncmill logs {self._run_id}`)", dim=True)
        for line in lines[-_MOST_LINES:]:
            say(line if len(line) <= _LINE_CHARACTERS else line[:_LINE_CHARACTERS] + "…")

    def _new_lines(self, call: Call) -> list[str]:
        """Read a call's new steps, and its reply if it has just ended."""
        activity = new_lines(self._project.logs(self._run_id) / f"call-{call.number}.activity", self._offsets)
        # A reply repeats the last activity, and that of a plain command repeats all of it.
        steps = [line for line in activity if line not in call.reply]
        shown = self._steps_shown[call.number]
        shown.update(steps)
        lines = [f"> {line}" for line in steps]
        if call.status != "running" and self._is_new(call.number, call.status):
            lines += [line for line in call.reply.splitlines() if line not in shown]
            if call.failure and not call.candidate:
                lines.append(call.failure.message)
        return lines
