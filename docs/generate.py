"""Writes the reference pages from the commands and the settings themselves: `make docs`."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from msgspec import inspect as shapes

from syncmill.cli.main import root
from syncmill.cli.manual import commands_below
from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.schema import Settings
from syncmill.config.trust import repo_may_set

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


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _command(context: click.Context) -> Iterator[str]:
    command = context.command
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"{'##' if context.parent and not context.parent.parent else '###'} {context.command_path}\n"
    records = [record for each in command.params if (record := each.get_help_record(context)) and record[0][0] == "-"]
    common = [_COMMON.get(name, "") for name, _ in records]
    yield f"`{' '.join(filter(None, [context.command_path, *usage, *common]))}`\n"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```text{paragraph[1:]}\n```\n" if paragraph.startswith("\b") else f"{paragraph}\n"
    if own := [_row(f"`{name}`", text) for name, text in records if name not in _COMMON]:
        yield "\n".join(["| Option | Does |", "|---|---|", *own, ""])


def commands_page() -> str:
    introduction = (
        "`--repo DIR` names the project, and `--json` makes stdout one JSON document. Exit codes: 0 done; 1 failed,\n"
        "refused or stale; 2 usage; 130 interrupted. `agent-sync VERB` is `syncmill sync VERB`.\n"
    )
    below = commands_below(click.Context(root, info_name="syncmill"))
    return "\n".join([f"{_MADE}\n# Commands\n", introduction, *(part for each in below for part in _command(each))])


def _remarks() -> dict[tuple[str, str], str]:
    """The example file's comment on each table and key. Where a table is an instance, its last part is left off."""
    remarks: dict[tuple[str, str], str] = {}
    table = ""
    for line in (DOCS.parent / "syncmill.toml.example").read_text("utf-8").splitlines():
        if found := re.fullmatch(r"# (?:\[([\w.]+)\]|(\w+) = (.*?))(?: +# (.*))?", line):
            table = re.sub(r"^(agents|teams|sync\.targets)\..*", r"\1.NAME", found[1] or table)
            remark = re.sub(r"^example\b[:;,]? ?", f"As in `{found[3]}`. " if found[3] else "", found[4] or "")
            sentences = re.sub(r"(^|`\. )([a-z])", lambda start: start[1] + start[2].upper(), remark.strip())
            remarks.setdefault(("agents.NAME" if table in _AGENT_TABLES else table, found[2] or ""), sentences)
    return remarks


def _kind(shape: shapes.Type) -> str:
    if isinstance(shape, shapes.UnionType):
        return ", ".join(_kind(each) for each in shape.types if not isinstance(each, shapes.NoneType))
    if isinstance(shape, shapes.LiteralType):
        return ", ".join(f"`{value}`" for value in shape.values)
    return _KINDS[type(shape)]


def _tables(name: str, shape: shapes.StructType, remarks: dict[tuple[str, str], str]) -> Iterator[str]:
    rows, inner = [], []
    for field in shape.fields:
        dotted = f"{name}.{field.name}".lstrip(".")
        if isinstance(field.type, shapes.StructType):
            inner += [] if dotted in _AGENT_TABLES else [(dotted, field.type)]
        elif isinstance(field.type, shapes.DictType) and isinstance(field.type.value_type, shapes.StructType):
            inner.append((f"{dotted}.NAME", field.type.value_type))
        else:
            is_set = field.default is not msgspec.NODEFAULT and field.default not in (None, (), "")
            default = f"`{json.dumps(field.default)}`" if is_set else ""
            user_only = not repo_may_set(Settings, dotted)
            remark = remarks.get((name, field.name), remarks.get((dotted, ""), ""))
            rows.append(_row(f"`{field.name}`{' †' * user_only}", _kind(field.type), default, remark))
    if rows:
        also = f"The same keys go in {', '.join(f'`[{each}]`' for each in _AGENT_TABLES)}.\n\n" * (
            name == "agents.NAME"
        )
        title = f"`[{name}]`" if name else "Top level"
        yield "\n".join([f"## {title}\n\n{also}| Key | Takes | Default | Notes |", "|---|---|---|---|", *rows, ""])
    for dotted, table in inner:
        yield from _tables(dotted, table, remarks)


def settings_page() -> str:
    introduction = (
        "[Configuration](configuration.md) says where these go. † marks a key that a repository's file cannot set.\n"
    )
    shape = shapes.type_info(Settings)
    assert isinstance(shape, shapes.StructType)
    return "\n".join([f"{_MADE}\n# Settings\n", introduction, *_tables("", shape, _remarks())])


def pages() -> dict[Path, str]:
    return {DOCS / "commands.md": commands_page(), DOCS / "settings.md": settings_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
