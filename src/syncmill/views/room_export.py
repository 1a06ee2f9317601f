"""A room as a report to pass on. It holds no prompt, reply, patch or output that was not asked for by name."""

import json
import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

from syncmill.rooms.candidates import find_in_room
from syncmill.rooms.room import Room, Round, chosen_rounds
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import one_line, printable
from syncmill.views.rooms import room_document
from syncmill.views.runs import Document
from syncmill.workspaces.dependencies import Dependencies

# Lists of what may leave, so that a field added to a run's document stays at home.
_ROOM_FIELDS = "id state revision members created applied"
_ROUND_FIELDS = "round run state lineage base_candidate fresh_session fork created seconds cost_usd shared_files"
_CANDIDATE_FIELDS = """id member agent status verdict eligible blocker selected digest repairs files unique_files
added removed seconds tokens cache_hit_rate cost_usd"""
_COLUMNS = "id agent status verdict tests added removed seconds cost_usd files blocker".split()
_KINDS = "patch:CANDIDATE, output:CANDIDATE, gate-output:CANDIDATE, rationale:CANDIDATE or prompt:ROUND"


def export(project: Project, room: Room, rounds: Sequence[Round], includes: Sequence[str], max_bytes: int) -> Document:
    whole, secrets = room_document(project, room, rounds), Dependencies(project, project.settings.gate.commands).secrets
    report = _only(whole, _ROOM_FIELDS) | {
        "selection": whole["selection"] and _only(whole["selection"], "candidate digest"),
        "rounds": [
            _only(each, _ROUND_FIELDS) | {"candidates": [*map(_candidate, each["candidates"])]}
            for each in whole["rounds"]
        ],
        "bodies": [{"name": name, "text": _body(project, room, name)} for name in dict.fromkeys(includes)],
    }
    document: Document = _each_string(report, lambda text: mask(text, secrets))
    # Cut after masking, since part of a secret has no shape to be told by.
    for body in document["bodies"]:
        content = body["text"].encode()
        body |= {"text": content[:max_bytes].decode(errors="ignore"), "truncated": len(content) > max_bytes}
    return document


def confirmation_token(document: Document) -> str:
    return sha256(json.dumps(document).encode()).hexdigest()[:16]


def _only(document: Document, fields: str) -> Document:
    return {name: document[name] for name in fields.split()}


def _candidate(candidate: Document) -> Document:
    checks = [_only(check, "command passed seconds users_own") for check in candidate["checks"]]
    return _only(candidate, _CANDIDATE_FIELDS) | {"tests": candidate["tests"]["summary"], "checks": checks}


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _body(project: Project, room: Room, name: str) -> str:
    kind, _, target = name.partition(":")
    if kind == "prompt" and re.fullmatch("[0-9]{1,9}", target):
        return project.run_store.find(chosen_rounds(room, int(target))[0].run).prompt
    if kind not in ("patch", "output", "gate-output", "rationale") or not target:
        raise Problem(f"cannot include {name!r}", f"Name {_KINDS}.")
    candidate = find_in_room(project, room, target)
    if kind == "patch":
        # Without binary files, whose encoded content no mask could read.
        base = project.run_store.find(candidate.run).base
        return Store(project).patch(base, candidate.commit, "--patch").decode(errors="backslashreplace")
    if kind == "output":
        replies = project.run_store.replies(candidate)
        return "\n\n".join(filter(None, [*replies, candidate.failure.message if candidate.failure else ""]))
    if kind == "gate-output":
        logs = project.logs(candidate.run)
        return "\n".join(
            f"$ {check.command}\n{(logs / check.log).read_text('utf-8', 'replace')}" for check in candidate.checks
        )
    if not room.selection or room.selection.candidate != candidate.id:
        raise Problem(f"{candidate.label} is not selected", "Only the selection has a rationale.")
    return room.selection.rationale


def as_markdown(document: Document) -> str:
    lines = [f"# Room {document['id']}", "", f"- State: {document['state']}, at revision {document['revision']}"]
    lines.append(f"- Members: {_cell(document['members'])}")
    if selection := document["selection"]:
        lines.append(f"- Selected: {selection['candidate']}, with the digest `{selection['digest']}`")
    if document["applied"]:
        lines.append(f"- Applied: {document['applied']}")
    for each in document["rounds"]:
        origin = " ".join(filter(None, (each["lineage"], each["base_candidate"])))
        rows = [_COLUMNS, *([_cell(candidate[name]) for name in _COLUMNS] for candidate in each["candidates"])]
        rows.insert(1, ["---"] * len(_COLUMNS))
        lines += ["", f"## Round {each['round']}: {origin}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    for body in document["bodies"]:
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body["text"]))])
        title = _cell(body["name"]) + " (cut short)" * body["truncated"]
        lines += ["", f"## {title}", "", fence, printable(body["text"]).rstrip("\n"), fence]
    return "\n".join(lines)


def _cell(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", one_line(text, 2000)) or "-"
