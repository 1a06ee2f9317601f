"""Filling in the templates. Whatever they print is screened, and then escaped."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import jinja2
from markupsafe import Markup

from syncmill import __version__
from syncmill.runs.conversation import HISTORY_DEPTH
from syncmill.runs.screen import Screen
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.text import count, name_some, one_line
from syncmill.views import figures
from syncmill.views.candidates import CandidateView
from syncmill.views.decision import gate_remarks
from syncmill.views.page.chart import Chart, chart
from syncmill.views.page.diffs import Diffs, diffs
from syncmill.views.rooms import RoomView
from syncmill.views.runs import RunView
from syncmill.views.spending import spending_fields

_HERE = Path(__file__).parent
_TEXT_CHARACTERS = 20_000
_LOG_CHARACTERS = 8000
# Well over what is shown, so that a secret which begins before that is still whole.
_LOG_BYTES_READ = 128 << 10


@dataclass(frozen=True)
class RunSection:
    """One run on the page, with all that the templates show of it."""

    run: RunView
    by_id: dict[str, CandidateView]
    order: list[str]
    """The candidates' ids, the chosen one first and then the winner."""
    diffs: Diffs
    chart: Chart


@dataclass(frozen=True)
class Total:
    """What all the runs on the page took."""

    seconds: float
    calls: int
    cost_usd: float | None
    known_cost_usd: float | None
    cost_estimated: bool


def run_page(project: Project, run: RunView) -> str:
    return _page(project, [run], None, run.applied or run.winner)


def room_page(project: Project, room: RoomView) -> str:
    selected = room.selection.candidate if room.selection else None
    return _page(project, room.rounds[::-1], room, room.applied or selected)


def _page(project: Project, runs: Sequence[RunView], room: RoomView | None, chosen: str | None) -> str:
    checkouts = [str(project.checkout.root)]
    calls = []
    for run in runs:
        checkouts.append(run.checkout)
        calls += project.run_store.calls(run.id)
    is_remote = any(run.remote for run in runs) or any(call.worker for call in calls)
    screen = Screen(project, checkouts, is_remote=is_remote)

    store = Store(project)
    with store.in_use():
        sections = [_section(project, store, run, chosen, screen) for run in runs]
    spent = spending_fields(calls)
    seconds = sum(run.seconds for run in runs)
    total = Total(seconds, len(calls), spent["cost_usd"], spent["known_cost_usd"], spent["cost_estimated"])
    style = (_HERE / "page.css").read_text("utf-8")
    template = _environment(screen).get_template("page.html")
    return template.render(
        project=project.name,
        room=room,
        sections=sections,
        chosen=chosen,
        earlier=[] if room else _earlier_tasks(project, runs[0]),
        total=total,
        style=Markup(style),
        style_digest=Markup(b64encode(sha256(style.encode()).digest()).decode()),
        version=__version__,
    )


def _earlier_tasks(project: Project, run: RunView) -> list[str]:
    """List the tasks that a follow-up builds on, oldest first. Its own prompt makes little sense without them."""
    tasks: list[str] = []
    parent_id = run.parent if run.strategy in ("continue", "fix") else None
    while parent_id and len(tasks) < HISTORY_DEPTH:
        parent = project.run_store.get(parent_id)
        if parent is None:
            break
        tasks.insert(0, parent.prompt)
        parent_id = parent.parent
    return tasks


def _section(project: Project, store: Store, view: RunView, chosen: str | None, screen: Screen) -> RunSection:
    run = project.run_store.find(view.id)
    candidates = project.run_store.candidates(run.id)
    candidates.sort(key=lambda candidate: (candidate.id != chosen, candidate.id != run.winner))
    return RunSection(
        run=view,
        by_id={candidate.id: candidate for candidate in view.candidates},
        order=[candidate.id for candidate in candidates],
        diffs=diffs(store, run.base, candidates, screen),
        chart=chart(project.run_store, run),
    )


def _environment(screen: Screen) -> jinja2.Environment:
    """Set up the templates, so that all they print passes through the screen."""

    def screened(value: object) -> object:
        return value if isinstance(value, Markup | int | float) else screen(str(value))

    def beginning(text: str) -> str:
        shown = screen(text)
        left = len(shown) - _TEXT_CHARACTERS
        return shown if left <= 0 else f"{shown[:_TEXT_CHARACTERS]}\n[{count(left, 'more character')} not shown]"

    def log_end(name: str) -> str:
        if not Path(name).is_file():
            return "[the output is no longer kept]"
        shown = screen.output(files.tail(Path(name), _LOG_BYTES_READ)).rstrip()
        return shown if len(shown) <= _LOG_CHARACTERS else f"[only the end is shown]\n{shown[-_LOG_CHARACTERS:]}"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        finalize=screened,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        name: getattr(figures, name)
        for name in ("cost", "duration", "percent", "size", "thousands", "time_taken", "verdict", "verdict_with_tests")
    }
    environment.filters |= {
        "beginning": beginning,
        "counted": count,
        "gate_remarks": gate_remarks,
        "headline": lambda text: one_line(screen(text).strip().partition("\n")[0], 120),
        "log_end": log_end,
        "printed": screen.output,
        "some": name_some,
        "summary": screen.summary,
    }
    return environment
