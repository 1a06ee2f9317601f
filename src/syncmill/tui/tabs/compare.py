"""A run's candidates side by side: each one's activity while it works, and then its diff or its output."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import Click
from textual.widgets import Static

from syncmill.model import Run
from syncmill.snapshots.decrypted import readable_patch
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.tui.diff import diff_lines
from syncmill.tui.pager import Pager
from syncmill.tui.run_forms import apply_form, follow_up_form, select_form, undo_form
from syncmill.tui.run_text import headline, matrix, result_of, why
from syncmill.tui.text import Lines, joined, line, paragraphs, word
from syncmill.tui.view import Keys, View, key
from syncmill.views.candidates import CandidateView
from syncmill.views.figures import cost, duration, size, verdict
from syncmill.views.jobs import activities
from syncmill.views.logs import log_sections
from syncmill.views.runs import RunView, run_view

Shows = Literal["diff", "output"]
_NARROWEST = 40
_MOST_COLUMNS = 4
_TALL_SCREEN = 32
"""From this many rows on, there is room to say why the winner won."""


class Column(Vertical):
    """One candidate's title and text."""

    def __init__(self) -> None:
        title = Static()
        pager = Pager()
        super().__init__(title, pager)
        self.title = title
        self.pager = pager
        self.candidate: str | None = None


class Compare(View):
    """A column for each candidate that there is room for, of which one is chosen."""

    BINDINGS: ClassVar[Keys] = [
        Binding("right", "move(1)", "Candidate", key_display="←→", priority=True, tooltip="Go to another candidate"),
        Binding("tab", "move(1)", show=False),
        Binding("left,shift+tab", "move(-1)", show=False, priority=True),
        key("z", "zoom", "Zoom", "Give one candidate the whole screen, or show all again"),
        key("o", "output", "Output", "Switch between the diffs and the replies with the gate's output"),
        key("g", "apply", "Apply", "Apply this candidate to your files"),
        key("s", "select", "Select", "Make this candidate the winner"),
        key("u", "undo", "Undo", "Take the apply back"),
        key("c", "follow_up", "Follow up", "Send this candidate's agent a follow-up"),
        Binding("d", "app.back"),
    ]

    def __init__(self, run: str, candidate: str | None = None, shows: Shows = "diff", *, alone: bool = False) -> None:
        super().__init__()
        self._name_of_run = run
        self._picked = candidate
        self._shows = shows
        self._is_zoomed = alone
        self._run: RunView | None = None
        """None until it has been read."""
        self._first = 0
        """The place of the candidate in the leftmost column."""
        self._diffs: dict[tuple[str, bool], Lines] = {}
        """By commit, and by whether the theme is dark."""
        self._overview = Static(line("Reading…", "dim"), id="overview")
        self._place = Static(id="place")
        self._columns = [Column() for _ in range(_MOST_COLUMNS)]

    def compose(self) -> ComposeResult:
        yield from (self._overview, self._place, Horizontal(*self._columns))

    @property
    def _chosen(self) -> str | None:
        """The candidate that the keys act on. Until the user picks one, it is the result, as soon as there is one."""
        if self._run is None:
            return None
        names = [candidate.id for candidate in self._run.candidates]
        return next((name for name in (self._picked, result_of(self._run), *names) if name in names), None)

    def on_resize(self) -> None:
        self.shell.wake()

    async def reload(self) -> None:
        run = await self.shell.read(lambda project: run_view(project, project.run_store.find(self._name_of_run)))
        self._run = run
        self.is_live = run.state == "running"
        shown = self._scroll_to_chosen(run.candidates)
        dark = self.app.current_theme.dark
        bodies = [await self.shell.read(self._body, candidate, self._shows, dark) for candidate in shown]
        with self.app.batch_update():
            self._show_overview(run)
            self._place.update(line(self._position(len(shown), len(run.candidates)), "dim"))
            for number, column in enumerate(self._columns):
                column.display = number < max(len(shown), 1)
            for column, candidate, body in zip(self._columns, shown, bodies, strict=False):
                self._fill(column, run, candidate, body)

    def _scroll_to_chosen(self, candidates: Sequence[CandidateView]) -> Sequence[CandidateView]:
        """Move as little as it takes to have the chosen candidate in sight, and return those in sight."""
        names = [candidate.id for candidate in candidates]
        place = names.index(self._chosen) if self._chosen else 0
        room = 1 if self._is_zoomed else max(1, min(self.app.size.width // _NARROWEST, _MOST_COLUMNS))
        earliest = max(0, place - room + 1)
        latest = min(place, len(names) - room)
        self._first = max(earliest, min(self._first, latest))
        return candidates[self._first : self._first + room]

    def _show_overview(self, run: RunView) -> None:
        lines = [*headline(run), line(run.prompt)]
        if not self._is_zoomed:
            is_tall = self.app.size.height >= _TALL_SCREEN
            lines += [*why(run), *matrix(run)] if is_tall else matrix(run)[1:]
        self._overview.update(Text("\n").join(lines))

    def _position(self, shown: int, total: int) -> str:
        """Say which candidates are in sight, unless all are."""
        if total == 0:
            return "No candidate yet."
        if shown == total:
            return ""
        first = self._first + 1
        span = f"{first}-{self._first + shown}" if shown > 1 else str(first)
        return f"← {span} of {total} →"

    def _fill(self, column: Column, run: RunView, candidate: CandidateView, body: Lines) -> None:
        name = candidate.id
        is_running = candidate.status == "running"
        column.title.update(_title(run, candidate))
        column.pager.show(body, (name, self._shows, is_running), follow=is_running)
        column.candidate = name
        column.set_class(name == self._chosen, "chosen")
        if name == self._chosen and self.display:
            self.screen.set_focus(column.pager, False)

    def _body(self, project: Project, candidate: CandidateView, shows: Shows, dark: bool) -> Lines:
        """Read what a candidate's column shows. This runs in the reader's thread."""
        run = project.run_store.find(self._name_of_run)
        if candidate.status == "running":
            return _activity(project, run, candidate.id)
        if shows == "output":
            return _output(project, run, candidate.id)
        diff = self._diff(project, run, candidate.id, dark)
        if candidate.outcome == candidate.verdict:
            return diff
        return [*paragraphs(candidate.outcome, "yellow", most=6), line(), *diff]

    def _diff(self, project: Project, run: Run, name: str, dark: bool) -> Lines:
        commit = next(stored.commit for stored in project.run_store.candidates(run.id) if stored.id == name)
        if (commit, dark) not in self._diffs:
            patch = readable_patch(Store(project), run.base, commit)
            self._diffs[commit, dark] = diff_lines(patch, name, dark=dark)
        return self._diffs[commit, dark]

    def on_click(self, event: Click) -> None:
        for column in self._columns:
            if column.display and column.region.contains(event.screen_x, event.screen_y):
                self._picked = column.candidate
                self.shell.wake()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        state = self._run.state if self._run else "running"
        has_rivals = self._run is not None and len(self._run.candidates) > 1
        works = {
            "apply": state not in ("running", "applied"),
            "select": state not in ("running", "applied") and has_rivals,
            "undo": state == "applied",
            "follow_up": state != "running",
        }
        return works.get(action, True) or None

    def action_move(self, by: int) -> None:
        if self._run and self._chosen:
            names = [candidate.id for candidate in self._run.candidates]
            self._picked = names[(names.index(self._chosen) + by) % len(names)]
            self.shell.wake()

    def action_zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        self.shell.wake()

    def action_output(self) -> None:
        self._shows = "diff" if self._shows == "output" else "output"
        self.shell.wake()

    def action_apply(self) -> None:
        if self._run:
            self.app.push_screen(apply_form(self._run, self._chosen))

    def action_select(self) -> None:
        if self._run and self._chosen:
            self.app.push_screen(select_form(self._run, self._chosen))

    def action_undo(self) -> None:
        if self._run:
            self.app.push_screen(undo_form(self._run))

    def action_follow_up(self) -> None:
        if self._run:
            self.app.push_screen(follow_up_form(self.shell, self._run, self._chosen))


def _title(run: RunView, candidate: CandidateView) -> Text:
    mark = ""
    if candidate.id == run.applied:
        mark = "★ applied"
    elif candidate.id == run.winner:
        mark = "★ winner"
    if candidate.status == "running":
        facts = [candidate.step]
    else:
        facts = [size(candidate), duration(candidate.seconds)]
        if cost(candidate) != "unknown":
            facts.append(cost(candidate))
    who = joined(line(candidate.id), line(candidate.agent, "bold"), line(mark, "bold green"))
    how = joined(word(verdict(candidate)), line(" · ".join(facts)))
    return Text("\n").join([who, how])


def _activity(project: Project, run: Run, name: str) -> Lines:
    steps = []
    for call in activities(project, run.id):
        if call.candidate == name:
            steps += [f"> {step}" for step in call.lines]
    return paragraphs("\n".join(steps) or "Starting…")


def _output(project: Project, run: Run, name: str) -> Lines:
    lines = []
    for section in log_sections(project, run, name, raw=False):
        lines += paragraphs(section.title.removeprefix(f"{name} "), "bold")
        lines += paragraphs(section.text, rest=f"`syncmill logs {name}`")
        lines.append(line())
    return lines
