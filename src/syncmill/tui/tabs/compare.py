"""A run's candidates side by side: each one's activity while it works, and then its diff or its output."""

from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import Click
from textual.widgets import Static

from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.tui.diff import diff_lines
from syncmill.tui.pager import Pager
from syncmill.tui.run_forms import apply_form, follow_up_form, select_form, undo_form
from syncmill.tui.run_text import headline, matrix, result_of, spent, why
from syncmill.tui.text import Lines, joined, line, paragraphs, word
from syncmill.tui.view import Keys, View, key
from syncmill.views.figures import size, verdict
from syncmill.views.jobs import activities
from syncmill.views.logs import log_sections
from syncmill.views.runs import CandidateView, RunView, run_view

Shows = Literal["diff", "output"]
_NARROWEST = 40
_MOST_COLUMNS = 4


class Column(Vertical):
    def __init__(self) -> None:
        super().__init__(title := Static(), pager := Pager())
        self.title, self.pager = title, pager
        self.candidate: str | None = None


class Compare(View):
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
        self._name_of_run, self._picked, self._shows, self._is_zoomed = run, candidate, shows, alone
        self._run: RunView | None = None
        """None until it has been read."""
        self._first = 0
        self._bodies: dict[object, Lines] = {}
        self._overview, self._place = Static(line("Reading…", "dim"), id="overview"), Static(id="place")
        self._columns = [Column() for _ in range(_MOST_COLUMNS)]

    def compose(self) -> ComposeResult:
        yield from (self._overview, self._place, Horizontal(*self._columns))

    @property
    def _chosen(self) -> str | None:
        """Until the user picks one, it is the result, as soon as there is one."""
        if self._run is None:
            return None
        names = [each.id for each in self._run.candidates]
        return next((name for name in (self._picked, result_of(self._run), *names) if name in names), None)

    def on_resize(self) -> None:
        self.shell.wake()

    async def reload(self) -> None:
        run = await self.shell.read(lambda project: run_view(project, project.run_store.find(self._name_of_run)))
        self._run, self.is_live, candidates = run, run.state == "running", run.candidates
        names = [each.id for each in candidates]
        place = names.index(self._chosen) if self._chosen else 0
        room = 1 if self._is_zoomed else max(1, min(self.app.size.width // _NARROWEST, _MOST_COLUMNS))
        self._first = max(0, place - room + 1, min(self._first, place, len(names) - room))
        shown = candidates[self._first : self._first + room]
        bodies = [await self.shell.read(self._body, each, self._shows, self.app.current_theme.dark) for each in shown]
        with self.app.batch_update():
            self._show_overview(run, len(shown))
            for number, column in enumerate(self._columns):
                column.display = number < max(len(shown), 1)
            for column, candidate, body in zip(self._columns, shown, bodies, strict=False):
                self._fill(column, run, candidate, body)

    def _show_overview(self, run: RunView, shown: int) -> None:
        lines = [*headline(run), line(run.prompt)]
        if not self._is_zoomed:
            lines += [*why(run), *matrix(run)] if self.app.size.height >= 32 else matrix(run)[1:]
        self._overview.update(Text("\n").join(lines))
        total = len(run.candidates)
        span = f"{self._first + 1}" + f"-{self._first + shown}" * (shown > 1)
        self._place.update(line(f"← {span} of {total} →" * (shown < total) if total else "No candidate yet.", "dim"))

    def _fill(self, column: Column, run: RunView, candidate: CandidateView, body: Lines) -> None:
        name, is_running = candidate.id, candidate.status == "running"
        mark = "applied" if name == run.applied else "winner" * (name == run.winner)
        seconds, _, cost = spent(candidate)
        facts = candidate.step if is_running else f"{size(candidate)} · {seconds}" + f" · {cost}" * (cost != "unknown")
        first = joined(line(name), line(candidate.agent, "bold"), line(f"★ {mark}" if mark else "", "bold green"))
        column.title.update(Text("\n").join([first, joined(word(verdict(candidate)), line(facts))]))
        column.pager.show(body, (name, self._shows, is_running), follow=is_running)
        column.candidate = name
        column.set_class(name == self._chosen, "chosen")
        if name == self._chosen and self.display:
            self.screen.set_focus(column.pager, False)

    def _body(self, project: Project, candidate: CandidateView, shows: Shows, dark: bool) -> Lines:
        name, run = candidate.id, project.run_store.find(self._name_of_run)
        if candidate.status == "running":
            steps = [step for call in activities(project, run.id) if call.candidate == name for step in call.lines]
            return paragraphs("\n".join(f"> {step}" for step in steps) or "Starting…")
        if shows == "output":
            lines = []
            for section in log_sections(project, run, name, raw=False):
                text = paragraphs(section.text, rest=f"`syncmill logs {name}`")
                lines += [*paragraphs(section.title.removeprefix(f"{name} "), "bold"), *text, line()]
            return lines
        commit = next(each.commit for each in project.run_store.candidates(run.id) if each.id == name)
        if (commit, dark) not in self._bodies:
            patch = Store(project).patch(run.base, commit, "--patch")
            self._bodies[commit, dark] = diff_lines(patch, name, dark=dark)
        is_plain = candidate.outcome == candidate.verdict
        outcome = [] if is_plain else [*paragraphs(candidate.outcome, "yellow", most=6), line()]
        return outcome + self._bodies[commit, dark]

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
            names = [each.id for each in self._run.candidates]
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
            self.app.push_screen(follow_up_form(self._run, self.shell.started, self._chosen))
