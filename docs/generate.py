"""Writes the reference pages from the commands, the settings and the views themselves: `make docs`."""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import click
import msgspec
from msgspec import inspect as shapes

from syncmill.cli.main import root
from syncmill.cli.manual import commands_below
from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.schema import Settings
from syncmill.config.trust import repo_may_set
from syncmill.pulls.watch_records import Watch
from syncmill.views import (
    agents,
    board,
    changes,
    conversations,
    disk,
    envelopes,
    init,
    jobs,
    logs,
    memory,
    migrations,
    parity,
    patches,
    pulls,
    room_export,
    rooms,
    runs,
    said,
    sessions,
    setup,
    status,
    sync,
    sync_project,
    trials,
    trust,
    workflows,
)
from syncmill.workflows.plan import WorkflowPlan

DOCS = Path(__file__).parent
_MADE = "<!-- Made by `make docs`. -->"
_COMMON = {"-r, --repo PATH": "[--repo DIR]", "--json": "[--json]", "--color / --no-color": ""}
_AGENT_TABLES = [table_name(name) for name in BUILT_IN_AGENTS]
_KINDS = {
    shapes.BoolType: "true or false",
    shapes.IntType: "integer",
    shapes.FloatType: "number",
    shapes.StrType: "text",
    shapes.VarTupleType: "list",
    shapes.DictType: "table",
}
_JSON_KINDS = {
    shapes.AnyType: "any",
    shapes.BoolType: "boolean",
    shapes.IntType: "integer",
    shapes.FloatType: "number",
    shapes.StrType: "string",
    shapes.NoneType: "null",
}
# What the commands print with `--json`. A command that takes the flag and is not here is named on the page as such.
_PRINTED = [
    (
        runs.RunView,
        ["run", "continue", "ask", "review", "runs show", "runs resume", "wait", "gate", "select", "monitor"],
    ),
    (runs.RunView, ["room round", "workflow run", "workflow resume", "session checkpoint"]),
    (list[runs.RunSummary], ["runs list", "runs prune", "discard RUN RUN..."]),
    (runs.RunSummary, ["discard"]),
    (runs.Comparison, ["compare"]),
    (patches.DiffView, ["diff"]),
    (runs.PatchView, ["room diff"]),
    (changes.ApplyView, ["apply", "room apply"]),
    (pulls.PullView, ["pr"]),
    (Watch, ["wait WATCH"]),
    (changes.UndoView, ["undo"]),
    (changes.RecoveryView, ["recover"]),
    (list[jobs.WorkingJob], ["jobs"]),
    (changes.StoppedJob, ["stop"]),
    (said.MessageView, ["say"]),
    (list[logs.LogSection], ["logs", "workflow logs"]),
    (list[conversations.ConversationView], ["conversations list"]),
    (conversations.RunConversations, ["conversations show"]),
    (list[envelopes.ReportSummary], ["report list"]),
    (envelopes.ReportView, ["report show"]),
    (rooms.RoomSummary, ["room create", "room select", "room close", "room recover ROOM"]),
    (list[rooms.RoomSummary], ["room list", "room recover"]),
    (rooms.RoomView, ["room show", "room compare", "compare ROOM"]),
    (list[rooms.RoundSummary], ["room rounds"]),
    (list[rooms.RoomCandidate], ["room candidates"]),
    (rooms.RoomViewer, ["room attach"]),
    (room_export.RoomExport, ["room export"]),
    (room_export.WrittenExport, ["room export --output FILE"]),
    (workflows.WorkflowView, ["workflow plan", "workflow show", "workflow status"]),
    (list[workflows.WorkflowSummary], ["workflow list", "workflow prune"]),
    (workflows.WorkflowSummary, ["workflow cancel"]),
    (board.ItemView, ["board add", "board update", "board edit"]),
    (board.RemovedItem, ["board remove"]),
    (list[board.ItemView], ["board list"]),
    (board.ItemWithHistory, ["board show"]),
    (board.BoardRunView, ["board run"]),
    (board.BoardStats, ["board stats"]),
    (board.DecisionView, ["board decide"]),
    (list[board.DecisionView], ["board decisions"]),
    (board.ImportedIssues, ["board import"]),
    (board.ImportedItems, ["board import-review-candidates"]),
    (board.Compaction, ["board compact"]),
    (trials.TrialView, ["open"]),
    (trials.TriedView, ["exec", "open --editor"]),
    (list[trials.TrialView], ["open --list"]),
    (list[trials.ReleasedView], ["open --release"]),
    (sessions.OpenedSession, ["session start", "session open", "session attach-isolated"]),
    (sessions.SessionView, ["session attach"]),
    (list[sessions.SessionView], ["session list", "session isolated-list", "session stop"]),
    (changes.ClosedSession, ["session close"]),
    (list[agents.AgentView], ["agents"]),
    (list[agents.StrategyView], ["strategies"]),
    (list[agents.AgentStats], ["stats"]),
    (agents.TeamView, ["team show", "team save"]),
    (list[agents.TeamView], ["team list"]),
    (memory.NoteView, ["memory add", "memory promote"]),
    (list[memory.NoteView], ["memory list", "memory export"]),
    (list[memory.FoundNote], ["memory search"]),
    (memory.ForgottenNotes, ["memory forget"]),
    (memory.ImportedNotes, ["memory import"]),
    (status.Status, ["status"]),
    (migrations.PlannedMigration, ["memory migration plan"]),
    (migrations.MigrationView, ["memory migration apply"]),
    (list[migrations.MigrationView], ["memory migration list"]),
    (migrations.VerifiedMigration, ["memory migration verify"]),
    (migrations.RolledBackMigration, ["memory migration rollback"]),
    (init.InitView, ["init"]),
    (trust.TrustView, ["trust"]),
    (disk.CleanView, ["clean"]),
    (setup.DoctorView, ["doctor"]),
    (parity.ParityView, ["doctor --gate"]),
    (sync.SyncStatus, ["sync", "sync status", "sync diff", "sync doctor", "sync revert"]),
    (sync.SyncStatus, ["sync gather", "sync apply", "sync compact"]),
    (list[sync.TargetView], ["sync targets"]),
    (sync_project.ProjectSync, ["sync project"]),
]


def _row(*cells: str) -> str:
    """Write one row of a Markdown table."""
    escaped = [" ".join(cell.split()).replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"


def _table(header: list[str], rows: list[str]) -> str:
    rule = "|" + "".join("---|" for _ in header)
    return "\n".join([_row(*header), rule, *rows, ""])


def _all_commands() -> list[click.Context]:
    return list(commands_below(click.Context(root, info_name="syncmill")))


def _command_section(context: click.Context) -> Iterator[str]:
    """Write a command's heading, usage, help and options."""
    command = context.command
    is_top_level = context.parent is not None and context.parent.parent is None
    yield f"{'##' if is_top_level else '###'} {context.command_path}\n"

    usage = [context.command_path]
    usage += [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    own_options = []
    for parameter in command.params:
        record = parameter.get_help_record(context)
        if not record or not isinstance(parameter, click.Option):
            continue
        flags, explanation = record
        if flags not in _COMMON:
            own_options.append(_row(f"`{flags}`", explanation))
        elif _COMMON[flags]:
            usage.append(_COMMON[flags])
    yield f"`{' '.join(usage)}`\n"

    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```text{paragraph[1:]}\n```\n" if paragraph.startswith("\b") else f"{paragraph}\n"
    if own_options:
        yield _table(["Option", "Does"], own_options)


def commands_page() -> str:
    introduction = (
        "`--repo DIR` names the project, and `--json` makes stdout one JSON document. Exit codes: 0 done; 1 failed,\n"
        "refused or stale; 2 usage; 130 interrupted. `agent-sync VERB` is `syncmill sync VERB`.\n"
    )
    parts = [f"{_MADE}\n# Commands\n", introduction]
    for context in _all_commands():
        parts += _command_section(context)
    return "\n".join(parts)


def _remarks() -> dict[tuple[str, str], str]:
    """Read the example file's comment on each table and key. A table that the user names is given as `.NAME`."""
    remarks: dict[tuple[str, str], str] = {}
    table = ""
    for line in (DOCS.parent / "syncmill.toml.example").read_text("utf-8").splitlines():
        found = re.fullmatch(r"# (?:\[([\w.]+)\]|(\w+) = (.*?))(?: +# (.*))?", line)
        if not found:
            continue
        heading, key, value, comment = found.groups(default="")
        table = re.sub(r"^(agents|teams|sync\.targets|sandbox\.for_agent)\..*", r"\1.NAME", heading or table)
        remark = re.sub(r"^example\b[:;,]? ?", f"As in `{value}`. " if value else "", comment)
        sentences = re.sub(r"(^|`\. )([a-z])", lambda start: start[1] + start[2].upper(), remark.strip())
        remarks.setdefault(("agents.NAME" if table in _AGENT_TABLES else table, key), sentences)
    return remarks


def _kind(shape: shapes.Type) -> str:
    """Say what values a setting takes."""
    if isinstance(shape, shapes.UnionType):
        return ", ".join(_kind(option) for option in shape.types if not isinstance(option, shapes.NoneType))
    if isinstance(shape, shapes.LiteralType):
        return ", ".join(f"`{value}`" for value in shape.values)
    return _KINDS[type(shape)]


def _tables(name: str, shape: shapes.StructType, remarks: dict[tuple[str, str], str]) -> Iterator[str]:
    """Write the section of one table of the settings, and then those of the tables inside it."""
    rows = []
    inner = []
    for field in shape.fields:
        dotted = f"{name}.{field.name}".lstrip(".")
        if isinstance(field.type, shapes.StructType):
            if dotted not in _AGENT_TABLES:
                inner.append((dotted, field.type))
        elif isinstance(field.type, shapes.DictType) and isinstance(field.type.value_type, shapes.StructType):
            inner.append((f"{dotted}.NAME", field.type.value_type))
        else:
            is_set = field.default is not msgspec.NODEFAULT and field.default not in (None, (), "")
            default = f"`{json.dumps(field.default)}`" if is_set else ""
            user_only = not repo_may_set(Settings, dotted)
            remark = remarks.get((name, field.name), remarks.get((dotted, ""), ""))
            remark = remark or _field_docstrings(shape.cls).get(field.name, "")
            mark = " †" if user_only else ""
            rows.append(_row(f"`{field.name}`{mark}", _kind(field.type), default, remark))
    if rows:
        yield f"## `[{name}]`\n" if name else "## Top level\n"
        if name == "agents.NAME":
            built_in = ", ".join(f"`[{table}]`" for table in _AGENT_TABLES)
            yield f"The same keys go in {built_in}.\n"
        yield _table(["Key", "Takes", "Default", "Notes"], rows)
    for dotted, table in inner:
        yield from _tables(dotted, table, remarks)


def settings_page() -> str:
    introduction = (
        "[Configuration](configuration.md) says where these go. † marks a key that a repository's file cannot set.\n"
    )
    shape = shapes.type_info(Settings)
    assert isinstance(shape, shapes.StructType)
    return "\n".join([f"{_MADE}\n# Settings\n", introduction, *_tables("", shape, _remarks())])


def _link(view: type) -> str:
    if view is WorkflowPlan:
        return "[a plan](workflows.md)"
    return f"[{view.__name__}](#{view.__name__.lower()})"


def _json_type(shape: shapes.Type) -> str:
    """Say what a JSON value can be."""
    match shape:
        case shapes.StructType():
            return _link(shape.cls)
        case shapes.ListType() | shapes.VarTupleType():
            return f"array of {_json_type(shape.item_type)}"
        case shapes.DictType():
            return f"map to {_json_type(shape.value_type)}"
        case shapes.UnionType():
            return " or ".join(_json_type(option) for option in shape.types)
        case shapes.LiteralType():
            return ", ".join(f"`{value}`" for value in shape.values)
    return _JSON_KINDS[type(shape)]


def _public_base(view: type) -> type | None:
    """Find the view that this one adds fields to. A private base's fields count as the view's own."""
    base = view.__base__
    return None if base is msgspec.Struct or base.__name__.startswith("_") else base


def _collect_views(shape: shapes.Type, found: dict[type, shapes.StructType]) -> None:
    """Add the views that a type is made of, each before its parts."""
    match shape:
        case shapes.StructType() if shape.cls not in found and shape.cls is not WorkflowPlan:
            found[shape.cls] = shape
            base = _public_base(shape.cls)
            if base:
                _collect_views(shapes.type_info(base), found)
            for field in shape.fields:
                _collect_views(field.type, found)
        case shapes.ListType() | shapes.VarTupleType():
            _collect_views(shape.item_type, found)
        case shapes.DictType():
            _collect_views(shape.value_type, found)
        case shapes.UnionType():
            for option in shape.types:
                _collect_views(option, found)


def _field_docstrings(view: type) -> dict[str, str]:
    """Read the string under each field that a view declares. Python keeps those only in the source."""
    docstrings = {}
    if view.__base__.__name__.startswith("_"):
        docstrings = _field_docstrings(view.__base__)
    (definition,) = ast.parse(inspect.getsource(view)).body
    for statement, following in pairwise([*definition.body, None]):
        if isinstance(statement, ast.AnnAssign):
            # An empty cell fails the test of the manual, so no field goes unexplained.
            docstrings[statement.target.id] = following.value.value if isinstance(following, ast.Expr) else ""
    return docstrings


def _view_section(shape: shapes.StructType) -> Iterator[str]:
    view = shape.cls
    yield f"### {view.__name__}\n"
    base = _public_base(view)
    inherited = f" It has the fields of {_link(base)}, and these." if base else ""
    yield f"{inspect.getdoc(view)}{inherited}\n"
    docstrings = _field_docstrings(view)
    rows = []
    for field in shape.fields:
        if field.name in docstrings:
            rows.append(_row(f"`{field.encode_name}`", _json_type(field.type), docstrings[field.name]))
    yield _table(["Field", "Type", "Meaning"], rows)


def _unlisted_commands() -> list[str]:
    """List the commands that take `--json` and are not in `_PRINTED`."""
    listed = set()
    for _, commands in _PRINTED:
        listed.update(commands)
    unlisted = []
    for context in _all_commands():
        name = context.command_path.removeprefix("syncmill ")
        takes_json = any("--json" in parameter.opts for parameter in context.command.params)
        if takes_json and name not in listed:
            unlisted.append(name)
    return unlisted


def _quoted(commands: list[str]) -> str:
    return ", ".join(f"`{command}`" for command in commands)


def json_page() -> str:
    introduction = (
        "With `--json`, stdout is one JSON document. The fields on this page will stay, and more may come.\n"
        "A *map* is an object whose keys are names or ids. `--detach` and `run --dry-run` print other documents.\n"
    )
    rows = []
    views: dict[type, shapes.StructType] = {}
    for printed, commands in _PRINTED:
        shape = shapes.type_info(printed)
        rows.append(_row(_quoted(commands), _json_type(shape)))
        _collect_views(shape, views)

    parts = [f"{_MADE}\n# JSON\n", introduction, "## What each command prints\n", _table(["Commands", "Print"], rows)]
    parts.append(f"These also take `--json`, and their fields are not listed here: {_quoted(_unlisted_commands())}.\n")
    parts.append("## Documents\n")
    for shape in views.values():
        parts += _view_section(shape)
    return "\n".join(parts)


def pages() -> dict[Path, str]:
    return {
        DOCS / "commands.md": commands_page(),
        DOCS / "settings.md": settings_page(),
        DOCS / "json.md": json_page(),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
