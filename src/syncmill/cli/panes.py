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
from syncmill.model import Call
from syncmill.runs.dead_runs import run_subject
from syncmill.state.project import Project
from syncmill.system.detach import OWN_COMMAND
from syncmill.system.places import state_directory
from syncmill.system.tmux import Pane, Tmux, session_name
from syncmill.views.colors import COLORS

_POLL_SECONDS = 0.3
_IDLE_SECONDS = 2
_CONFIRM_SECONDS = 5
_MOST_LINES = 200
_LINE_CHARACTERS = 2000


def open_viewer(project: Project, subject: str, commands: Mapping[str, Sequence[str]]) -> str:
    """Unless it is open. Each title gets a pane that runs one of our commands. Return the name in tmux."""
    name, root = session_name(project.settings.monitor.session_prefix, subject), project.checkout.root
    panes = [Pane(title, [*OWN_COMMAND, *words, "--repo", str(root)]) for title, words in commands.items()]
    with Jobs(project.database).claim(f"viewer {name}", wait=True):
        if not Tmux().panes(name):
            Tmux().open(name, panes, root, os.environ | {"SYNCMILL_HOME": state_directory()})
    return name


def keep_showing(project: Project, run_id: str, update: Callable[[], object], goes_on: Callable[[], bool]) -> None:
    """A pane's loop. One Ctrl-C may only mean "let me out", so it takes a second to stop every agent."""
    jobs, subject = Jobs(project.database), run_subject(run_id)
    pressed: list[float] = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(time.monotonic()))
    asked = -math.inf
    while goes_on():
        update()
        is_alive = jobs.is_alive(subject)
        while pressed:
            if (when := pressed.pop(0)) - asked < _CONFIRM_SECONDS and is_alive:
                say("\nStopping the run.", bold=True)
                jobs.stop(subject)
            else:
                offer = " Ctrl-C again stops the whole run, and keeps its edits." if is_alive else ""
                say(f"\nTo leave, detach from tmux (Ctrl-b d).{offer}", bold=True)
            asked = when
        time.sleep(_POLL_SECONDS if is_alive else _IDLE_SECONDS if goes_on() else 0)


class Feed:
    """Prints what is new in some of a run's calls, and how their candidates end."""

    def __init__(self, project: Project, run_id: str, choose: Callable[[list[Call]], list[Call]]) -> None:
        self._project, self._run_id, self._choose = project, run_id, choose
        self._offsets: dict[Path, int] = {}
        self._ended: set[tuple[int | str, str]] = set()
        self._steps: defaultdict[int, set[str]] = defaultdict(set)
        self._speaker: int | None = None

    def update(self) -> None:
        run_store = self._project.run_store
        calls = self._choose(run_store.calls(self._run_id))
        candidates = {candidate.id: candidate for candidate in run_store.candidates(self._run_id)}
        last_calls = {call.candidate: call for call in calls}
        for call in calls:
            self._print_call(call)
            candidate = candidates.get(call.candidate or "")
            if candidate and last_calls[candidate.id] is call and candidate.status != "running":
                outcome = "finished" if candidate.outcome == "unchecked" else candidate.outcome
                if self._is_new(candidate.id, f"{candidate.repairs} {outcome}"):
                    color = COLORS.get(candidate.verdict if candidate.status == "completed" else candidate.status)
                    say(f"{candidate.label}: {outcome}", fg=color, bold=True)

    def _is_new(self, source: int | str, ending: str) -> bool:
        is_new = (source, ending) not in self._ended
        self._ended.add((source, ending))
        return is_new

    def _print_call(self, call: Call) -> None:
        activity = new_lines(self._project.logs(self._run_id) / f"call-{call.number}.activity", self._offsets)
        # A reply repeats the last activity, and that of a plain command repeats all of it.
        steps, shown = [line for line in activity if line not in call.reply], self._steps[call.number]
        shown.update(steps)
        lines = [f"> {line}" for line in steps]
        if call.status != "running" and self._is_new(call.number, call.status):
            lines += [line for line in call.reply.splitlines() if line not in shown]
            lines += [call.failure.message] if call.failure and not call.candidate else []
        if (self._is_new(call.number, "began") or lines) and self._speaker != call.number:
            self._speaker = call.number
            say(f"== {call.candidate or self._run_id} {call.agent}, {call.step}", dim=True)
        if len(lines) > _MOST_LINES:
            say(f"({len(lines) - _MOST_LINES} lines left out; see `syncmill logs {self._run_id}`)", dim=True)
        for line in lines[-_MOST_LINES:]:
            say(line if len(line) <= _LINE_CHARACTERS else line[:_LINE_CHARACTERS] + "…")
