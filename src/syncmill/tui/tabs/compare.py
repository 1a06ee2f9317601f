"""A run's candidates side by side: each one's activity while it works, and then its diff or its output."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.events import Click
from textual.widgets import Static

from syncmill.api.diff import Diff
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.tui import fields
from syncmill.tui.comment_box import CommentBox
from syncmill.tui.diff import Row, only_file, read_diff
from syncmill.tui.diff_pane import DiffPane
from syncmill.tui.fields import Answers
from syncmill.tui.findings import verdict_of_reviews
from syncmill.tui.form import Form
from syncmill.tui.keys import CANDIDATE_KEYS, Keys, key
from syncmill.tui.review import Review
from syncmill.tui.run_forms import candidate_choices, select_form
from syncmill.tui.run_keys import RunKeys, read_run
from syncmill.tui.run_text import headline, matrix, result_of, waits_for, why
from syncmill.tui.text import Lines, joined, line, paragraphs, word
from syncmill.views.candidates import CandidateView
from syncmill.views.figures import cost, duration, size, verdict
from syncmill.views.jobs import activities
from syncmill.views.logs import log_sections
from syncmill.views.runs import RunView

Shows = Literal["diff", "output"]
_NARROWEST = 40
_MOST_COLUMNS = 4
_TALL_SCREEN = 32
"""From this many rows on, there is room to say why the winner won."""


class Column(Vertical):
    """One candidate's title and text."""

    def __init__(self) -> None:
        title = Static()
        pager = DiffPane()
        super().__init__(title, pager)
        self.title = title
        self.pager = pager
        self.candidate: str | None = None


class Compare(RunKeys):
    """A column for each candidate that there is room for, of which one is chosen."""

    BINDINGS: ClassVar[Keys] = [
        key("comment", "Comment on this line or file; c sends all comments as one follow-up"),
        key("pick", "Pick this hunk or file, so that g applies only what is picked"),
        *CANDIDATE_KEYS,
        # Each column is a pane, and these are the keys that go from pane to pane everywhere.
        Binding("tab", "focus_next", show=False),
        Binding("shift+tab", "focus_previous", show=False),
        key("next_file", "Go to the next file", show=False),
        key("previous_file", "Go to the file before", show=False),
        key("filter", "Show one file in every column"),
        key("last", "Show only what the last follow-up changed, or everything again"),
        key("against", "Show how this candidate differs from another, or its whole diff again"),
        key("zoom", "Give one candidate the whole screen, or show all again"),
        key("output", "Switch between the diffs and the replies with the gate's output"),
        key("select", "Make this candidate the winner"),
        key("diffs", "Go back from the output to the diffs, or leave the diffs", show=False),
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
        self._only_last = False
        self._against: str | None = None
        """The candidate that the chosen one is compared with, in place of the run's base."""
        self._file: str | None = None
        self._diffs: dict[tuple[Diff, CandidateView, bool, str], list[Row]] = {}
        """By what was asked for, the candidate as it was then, whether the theme is dark, and the findings."""
        self._cursors: dict[object, int] = {}
        """Where the cursor was in each diff that has left the screen."""
        self._reading = asyncio.Lock()
        self._box = CommentBox(self._back_to_diff)
        self._overview = Static(line("Reading…", "dim"), id="overview")
        self._place = Static(id="place")
        self._columns = [Column() for _ in range(_MOST_COLUMNS)]

    def compose(self) -> ComposeResult:
        yield from (self._overview, self._place, Horizontal(*self._columns), self._box)

    @property
    def _chosen(self) -> str | None:
        """The candidate that the keys act on. Until the user picks one, it is the result, as soon as there is one."""
        if self._run is None:
            return None
        names = [candidate.id for candidate in self._run.candidates]
        preferred = (self._picked, self._run.asker, result_of(self._run), *names)
        return next((name for name in preferred if name in names), None)

    def run_at_hand(self) -> tuple[str, str] | None:
        return (self._run.id, self._run.state) if self._run else None

    def candidate_at_hand(self) -> str | None:
        if self._run and self._run.state == "running":  # a message is for all, unless the user went to one
            return self._picked
        return self._chosen

    async def show_candidate(self, name: str) -> None:
        self._picked = name
        self._shows = "diff"
        self._against = None
        self.shell.wake()

    @property
    def _pane(self) -> DiffPane | None:
        """The pane of the chosen candidate, once it is on the screen."""
        shown = (column for column in self._columns if column.display and column.candidate)
        return next((column.pager for column in shown if column.candidate == self._chosen), None)

    @property
    def _row(self) -> Row | None:
        return self._pane.current if self._pane else None

    @property
    def _review(self) -> Review:
        return self.shell.reviews[self._chosen or ""]

    @property
    def _is_whole(self) -> bool:
        """True if the diffs are from the run's base, so that their hunks are those that can be applied."""
        return not (self._only_last or self._against)

    def on_resize(self) -> None:
        self.shell.wake()

    async def reload(self) -> None:
        async with self._reading:
            await self._read_and_show()

    async def _read_and_show(self) -> None:
        run = await self.shell.read(read_run, self._name_of_run)
        self._run = run
        self.is_live = run.state == "running"
        shown = self._scroll_to_chosen(run.candidates)
        asked = [self._asked_of(candidate) for candidate in shown]
        bodies = [await self._read_body(candidate, diff) for candidate, diff in zip(shown, asked, strict=True)]
        with self.app.batch_update():
            self._show_overview(run)
            self._place.update(joined(line(self._position(len(shown), len(run.candidates)), "dim"), *self._modes()))
            for number, column in enumerate(self._columns):
                column.display = number < max(len(shown), 1)
            for column, candidate, diff, body in zip(self._columns, shown, asked, bodies, strict=False):
                self._fill(column, run, candidate, diff, body)

    def _asked_of(self, candidate: CandidateView) -> Diff | None:
        """Say which diff a candidate's column shows. With None it shows its activity or its output."""
        if candidate.status == "running" or self._shows == "output":
            return None
        paths = only_file(self._file) if self._file else ()
        if self._against:
            return Diff(self._against, other=candidate.id, paths=paths)
        return Diff(candidate.id, last=self._only_last, paths=paths)

    async def _read_body(self, candidate: CandidateView, diff: Diff | None) -> list[Row]:
        if diff is None:
            read = _activity if candidate.status == "running" else _output
            return [Row(text) for text in await self.shell.read(read, self._name_of_run, candidate.id)]
        dark = self.app.current_theme.dark
        assert self._run
        found = verdict_of_reviews(self._run, candidate.id)
        known = (diff, candidate, dark, "".join(text.plain for text in found))
        if known not in self._diffs:
            rows = await self.shell.read(read_diff, diff, dark)
            self._diffs[known] = [*map(Row, [*found, *_preface(candidate)]), *rows]
        return self._diffs[known]

    def _modes(self) -> Lines:
        """Say how the diffs are narrowed, and what the user has noted."""
        modes = []
        if self._against:
            modes.append(f"from {self._against} (-) to {self._chosen} (+)")
        elif self._only_last:
            modes.append("only the last follow-up")
        if self._file:
            modes.append(f"only {self._file}")
        if self._review.texts:
            modes.append(f"{count(len(self._review.texts), 'comment')}: c sends")
        if self._review.picked:
            modes.append(f"{count(len(self._review.picked), 'hunk')} picked: g applies")
        return [line(mode, "yellow") for mode in modes]

    def _scroll_to_chosen(self, candidates: Sequence[CandidateView]) -> Sequence[CandidateView]:
        """Move as little as it takes to have the chosen candidate in sight, and return those in sight."""
        names = [candidate.id for candidate in candidates]
        place = names.index(self._chosen) if self._chosen else 0
        room = 1 if self._is_zoomed or self._against else max(1, min(self.app.size.width // _NARROWEST, _MOST_COLUMNS))
        earliest = max(0, place - room + 1)
        latest = min(place, len(names) - room)
        self._first = max(earliest, min(self._first, latest))
        return candidates[self._first : self._first + room]

    def _show_overview(self, run: RunView) -> None:
        lines = [*headline(run), line(run.prompt), *waits_for(run)]
        if not (self._is_zoomed or self._against):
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

    def _fill(self, column: Column, run: RunView, candidate: CandidateView, diff: Diff | None, body: list[Row]) -> None:
        name = candidate.id
        is_running = candidate.status == "running"
        pane = column.pager
        column.title.update(_title(run, candidate))
        self._cursors[pane.subject] = pane.cursor
        if diff is None:
            pane.show_text([row.text for row in body], (name, is_running), follow=is_running)
        else:
            review = self.shell.reviews[name]
            first_file = next((index for index, row in enumerate(body) if row.starts_file), 0)
            cursor = self._cursors.get(diff, first_file)
            pane.show_diff(body, review if self._is_whole else Review(review.texts), diff, cursor)
        column.candidate = name
        is_chosen = name == self._chosen
        column.set_class(is_chosen, "chosen")
        if pane.is_chosen != is_chosen:
            pane.is_chosen = is_chosen
            pane.refresh()
        if is_chosen and self.display and not self._box.display:
            self.screen.set_focus(pane, False)

    def on_click(self, event: Click) -> None:
        for column in self._columns:
            if column.display and column.region.contains(event.screen_x, event.screen_y):
                self._picked = column.candidate
                self.shell.wake()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self._box.display:  # every key is for the comment
            return False
        run = self._run
        row = self._row
        has_rivals = run is not None and len(run.candidates) > 1
        works = {
            "select": run and has_rivals and run.state not in ("running", "applied"),
            "next_candidate": has_rivals,
            "previous_candidate": has_rivals,
            "zoom": has_rivals,
            "against": has_rivals,
            "last": run and run.parent,
            "filter": run and any(candidate.files for candidate in run.candidates),
            "comment": row,
            "pick": row and self._is_whole,
        }
        if action in works:
            return True if works[action] else None
        return super().check_action(action, parameters)

    async def _show_anew(self) -> None:
        """Show a change of view before the next key is taken, since that key may act on a line of it."""
        await self.reload()
        self.shell.wake()

    async def _move(self, by: int) -> None:
        if self._run and self._chosen:
            names = [candidate.id for candidate in self._run.candidates]
            before = self._chosen
            self._picked = names[(names.index(before) + by) % len(names)]
            if self._picked == self._against:
                self._against = before
            await self._show_anew()

    async def action_next_candidate(self) -> None:
        await self._move(1)

    async def action_previous_candidate(self) -> None:
        await self._move(-1)

    action_focus_next = action_next_candidate
    action_focus_previous = action_previous_candidate

    def action_next_file(self) -> None:
        if self._pane:
            self._pane.go_to_file(1)

    def action_previous_file(self) -> None:
        if self._pane:
            self._pane.go_to_file(-1)

    async def action_zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        await self._show_anew()

    async def action_output(self) -> None:
        self._shows = "diff" if self._shows == "output" else "output"
        await self._show_anew()

    async def action_diffs(self) -> None:
        if self._shows == "output":
            await self.action_output()
        else:
            self.app.call_later(self.app.run_action, "back")

    async def action_last(self) -> None:
        self._only_last = not self._only_last
        self._against = None
        self._shows = "diff"
        await self._show_anew()

    async def action_against(self) -> None:
        assert self._run
        others = [made for made in self._run.candidates if made.id != self._chosen and made.status != "running"]
        if self._against or not others:
            self._compare_with(None)
        elif len(others) == 1:
            self._compare_with(others[0].id)
        else:
            other = fields.choice("Against", candidate_choices(others))
            title = f"Compare {self._chosen}"
            self.app.push_screen(Form(title, lambda answers: self._compare_with(answers[other]), other, verb="Show"))
        await self._show_anew()

    def _compare_with(self, other: str | None) -> None:
        self._picked = self._chosen
        self._against = other
        self._shows = "diff"
        self.shell.wake()

    def action_filter(self) -> None:
        assert self._run
        names: set[str] = set()
        for candidate in self._run.candidates:
            names.update(candidate.files)
        here = self._row.place.file if self._row and self._row.place else ""
        file = fields.choice_of("File", sorted(names), "Every file", here if here in names and not self._file else "")

        def narrow(answers: Answers) -> None:
            self._file = answers[file]
            self._shows = "diff"
            self.shell.wake()

        self.app.push_screen(Form("Show one file", narrow, file, verb="Show"))

    def action_comment(self) -> None:
        pane = self._pane
        place = self._row.place if self._row else None
        if pane is None or place is None:
            raise Problem("the cursor is on no line of a file", "Move it with the arrows.")
        if self._against and place.side == "old":
            raise Problem(f"that line is only in {self._against}", "Go to that candidate to comment on it.")
        self._picked = self._chosen
        self._box.open(self._review, place)
        # The box takes rows from the diff, and the line must stay in sight.
        self.call_after_refresh(lambda: pane.move_to(pane.cursor))

    async def _back_to_diff(self) -> None:
        if self.display:
            self.screen.set_focus(self._pane, False)
            await self._show_anew()

    async def action_pick(self) -> None:
        if self._row:
            self._picked = self._chosen
            self._review.toggle(self._row.hunks)
            await self._show_anew()

    def action_select(self) -> None:
        if self._run and self._chosen:
            self.app.push_screen(select_form(self._run, self._chosen))


def _preface(candidate: CandidateView) -> Lines:
    """Give what is to be read before a diff: what went wrong, and the reply of an agent that changed nothing."""
    lines = []
    is_clean_pass = candidate.verdict == "passed" and candidate.status == "completed" and not candidate.doubts
    if candidate.outcome != candidate.verdict and not is_clean_pass:
        lines += [*paragraphs(candidate.outcome, "yellow", most=6), line()]
    if candidate.reply and not candidate.files:
        lines += [*paragraphs(candidate.reply, rest=f"`syncmill logs {candidate.id}`"), line()]
    return lines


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
    model = line(candidate.model_in_words, "dim")
    who = joined(line(candidate.id), line(candidate.agent, "bold"), line(mark, "bold green"), model)
    how = joined(word(verdict(candidate)), line(" · ".join(facts)))
    return Text("\n").join([who, how])


def _activity(project: Project, run: str, name: str) -> Lines:
    steps = []
    for call in activities(project, run):
        if call.candidate == name:
            steps += [f"> {step}" for step in call.lines]
    return paragraphs("\n".join(steps) or "Starting…")


def _output(project: Project, run: str, name: str) -> Lines:
    lines = []
    for section in log_sections(project, project.run_store.find(run), name, raw=False):
        lines += paragraphs(section.title.removeprefix(f"{name} "), "bold")
        lines += paragraphs(section.text, rest=f"`syncmill logs {name}`")
        lines.append(line())
    return lines
