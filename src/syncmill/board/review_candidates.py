"""Importing the failure patterns that Tracegraph reports, as items for a person."""

import json
import time
import uuid
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import astuple

from syncmill.board.item import Item, checked_goal
from syncmill.board.items import Items
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import printable

REPORT_MAX_BYTES = 32 << 20
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "https://syncmill.dev/review-items/tracegraph")
_HINT = "Give a review-candidates file as Tracegraph writes it. Nothing was imported."

_Name = Annotated[str, Meta(min_length=1, max_length=1000)]


class _Finding(Struct):
    """One pattern that Tracegraph found. The fields are in the order of the id's key."""

    run_id: _Name
    pattern_id: _Name
    pattern_version: Annotated[int, Meta(ge=1)]
    tool_key: _Name
    artifact_digest: Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]


class _Report(Struct):
    schema_version: Literal[1]
    kind: Literal["tracegraph.review-candidates"]
    candidates: list[_Finding]


def import_report(project: Project, content: bytes, goal: str) -> dict[str, bool]:
    """Add an item for each finding that has none yet. Return each finding's item id, and whether it is new."""
    report = _read(content)
    items = Items(project)
    is_new: dict[str, bool] = {}
    with project.database.transaction():
        for finding in report.candidates:
            name = _item_id(report, finding)
            is_missing = items.get(name) is None
            is_new.setdefault(name, is_missing)
            if is_missing:
                item = Item(
                    name, _task(finding), time.time(), goal=checked_goal(goal), human_required=True, is_imported=True
                )
                items.save(item, "imported")
    return is_new


def _item_id(report: _Report, finding: _Finding) -> str:
    """Derive a finding's id. Toolgraph computes the same one, so the two tools' records can be matched."""
    key = [report.schema_version, report.kind, *astuple(finding)]
    return str(uuid.uuid5(_NAMESPACE, json.dumps(key, ensure_ascii=False, separators=(",", ":"))))


def _read(content: bytes) -> _Report:
    if len(content) > REPORT_MAX_BYTES:
        raise Problem("the report is over 32 MiB", _HINT)
    try:
        return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=_Report)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Problem(f"this is not a report of review candidates: {error}", _HINT) from None


def _task(finding: _Finding) -> str:
    return printable(
        f"Review {finding.pattern_id} v{finding.pattern_version} of {finding.tool_key} in {finding.run_id}\n"
        f"Tracegraph artifact: {finding.artifact_digest}"
    )
