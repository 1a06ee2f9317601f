"""Filling in the templates. Whatever they print is screened, and then escaped."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import jinja2
from markupsafe import Markup

from syncmill import __version__
from syncmill.runs.conversation import HISTORY_DEPTH
from syncmill.runs.spending import spending
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.text import count, name_some, one_line
from syncmill.views import figures
from syncmill.views.decision import gate_remarks
from syncmill.views.page.chart import chart
from syncmill.views.page.diffs import diffs
from syncmill.views.page.screen import Screen
from syncmill.views.runs import Document

_HERE = Path(__file__).parent
_TEXT_CHARACTERS = 20_000
_LOG_CHARACTERS = 8000
# Well over what is shown, so that a secret which begins before that is still whole.
_LOG_BYTES_READ = 128 << 10


def run_page(project: Project, run: Document) -> str:
    return _page(project, [run], None, run["applied"] or run["winner"])


def room_page(project: Project, room: Document) -> str:
    chosen = room["applied"] or (room["selection"] and room["selection"]["candidate"])
    return _page(project, room["rounds"][::-1], room, chosen)


def _page(project: Project, runs: list[Document], room: Document | None, chosen: str | None) -> str:
    checkouts = [str(project.checkout.root), *(run["checkout"] for run in runs)]
    calls = [call for run in runs for call in project.run_store.calls(run["id"])]
    screen = Screen(project, checkouts, is_remote=any(run["remote"] for run in runs) or any(c.worker for c in calls))
    style = (_HERE / "page.css").read_text("utf-8")
    store = Store(project)
    with store.in_use():
        detailed = [_detailed(project, store, run, chosen, screen) for run in runs]
    template = _environment(screen).get_template("page.html")
    return template.render(
        project=project.name,
        room=room,
        runs=detailed,
        chosen=chosen,
        earlier=[] if room else _earlier_tasks(project, runs[0]),
        total=spending(calls) | {"seconds": sum(run["seconds"] for run in runs), "calls": len(calls)},
        style=Markup(style),
        style_digest=Markup(b64encode(sha256(style.encode()).digest()).decode()),
        version=__version__,
    )


def _earlier_tasks(project: Project, run: Document) -> list[str]:
    """Oldest first. A follow-up's own prompt makes little sense without them."""
    tasks: list[str] = []
    name = run["parent"] if run["strategy"] == "continue" else None
    while name and len(tasks) < HISTORY_DEPTH and (parent := project.run_store.get(name)):
        tasks.insert(0, parent.prompt)
        name = parent.parent
    return tasks


def _detailed(project: Project, store: Store, document: Document, chosen: str | None, screen: Screen) -> Document:
    run = project.run_store.find(document["id"])
    candidates = sorted(
        project.run_store.candidates(run.id), key=lambda each: (each.id != chosen, each.id != run.winner)
    )
    return document | {
        "by_id": {each["id"]: each for each in document["candidates"]},
        "order": [each.id for each in candidates],
        "diffs": diffs(store, run.base, candidates, screen),
        "chart": chart(project.run_store, run),
    }


def _environment(screen: Screen) -> jinja2.Environment:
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
        "some": name_some,
        "summary": screen.summary,
    }
    return environment
