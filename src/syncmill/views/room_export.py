"""A room as a report to pass on. It holds no prompt, reply, patch or output that was not asked for by name.

The export has types of its own, so that a field added to a run's view does not leave the machine unnoticed.
"""

import json
import re
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Any

from msgspec import UNSET, Struct, UnsetType, convert, to_builtins
from msgspec.structs import replace

from syncmill.rooms.candidates import find_in_room
from syncmill.rooms.room import Room, Round, chosen_rounds
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import one_line, printable
from syncmill.views.rooms import RoomCandidate, RoundView, room_view
from syncmill.views.spending import Tokens
from syncmill.workspaces.secrets import project_secrets

_COLUMNS = "id agent status verdict tests added removed seconds cost_usd cost_estimated files blocker".split()
_KINDS = "patch:CANDIDATE, output:CANDIDATE, gate-output:CANDIDATE, rationale:CANDIDATE or prompt:ROUND"


class ExportedCheck(Struct, frozen=True):
    """One gate command's result, without its output."""

    command: str
    """The command."""
    passed: bool
    """True if it succeeded."""
    seconds: float
    """How long it took."""
    users_own: bool
    """True if it ran with your own tests in place of the candidate's."""


class ExportedCandidate(Struct, frozen=True):
    """A candidate, without its reply or its patch."""

    id: str
    """The candidate's id."""
    member: int
    """The number of the member that made it."""
    agent: str
    """That member's agent."""
    status: str
    """How its agent ended."""
    verdict: str
    """What the gate says of it."""
    eligible: bool
    """True if it can be selected."""
    blocker: str | None
    """Why it cannot be selected."""
    selected: bool
    """True if it is the room's selection."""
    digest: str | None
    """The digest of its patch."""
    repairs: int
    """How many times its agent was asked to mend a failed gate."""
    files: tuple[str, ...]
    """The paths that it changes."""
    unique_files: tuple[str, ...]
    """The paths that no other candidate of its round changes."""
    added: int
    """Lines added."""
    removed: int
    """Lines removed."""
    seconds: float
    """How long the attempt took."""
    tokens: Tokens | None
    """The tokens used, if its agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars, if it is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    tests: str | None
    """How its tests compare with the base, in counts."""
    checks: tuple[ExportedCheck, ...]
    """The gate's commands, as they ran on it."""


class ExportedRound(Struct, frozen=True):
    """A round, without its prompt."""

    round: int
    """Its number."""
    run: str
    """The id of its run."""
    state: str
    """The state of its run."""
    lineage: str
    """Which files its members started with."""
    base_candidate: str | None
    """The candidate that they started from, with `branch-from`."""
    fresh_session: bool
    """True if they started new conversations."""
    fork: bool
    """True if their conversations were forked."""
    created: str
    """When it began, in ISO 8601."""
    seconds: float
    """How long it took."""
    cost_usd: float | None
    """The cost in dollars, if it is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    shared_files: tuple[str, ...]
    """The paths that every candidate with a change touches."""
    candidates: tuple[ExportedCandidate, ...]
    """What each member left."""


class ExportedSelection(Struct, frozen=True):
    """The selection, without its rationale."""

    candidate: str
    """The candidate's id."""
    digest: str
    """The digest of its patch."""


class ExportedBody(Struct, frozen=True):
    """A text that was asked for with `--include`."""

    name: str
    """What was asked for, as in `patch:k3f9-1`."""
    text: str
    """The text, with known secrets masked."""
    truncated: bool = False
    """True if it was cut at `--raw-max-bytes`."""


class RoomExport(Struct, frozen=True):
    """A room as a report to pass on."""

    id: str
    """The room's id."""
    state: str
    """Where it stands."""
    revision: int
    """Its revision."""
    members: tuple[str, ...]
    """Each member's agent."""
    created: str
    """When it was opened, in ISO 8601."""
    applied: str | None
    """The id of the candidate that was applied."""
    selection: ExportedSelection | None
    """The candidate that was chosen."""
    rounds: tuple[ExportedRound, ...]
    """The rounds that were asked for."""
    bodies: tuple[ExportedBody, ...]
    """The texts that were asked for."""
    token: str | UnsetType = UNSET
    """With `--preview`, the token that confirms this export."""


class WrittenExport(Struct, frozen=True):
    """An export that went to a file."""

    id: str
    """The room's id."""
    output: str
    """The file."""


def export(
    project: Project,
    room: Room,
    rounds: Sequence[Round],
    includes: Sequence[str],
    max_bytes: int,
    *,
    preview: bool,
    token: str | None,
) -> RoomExport:
    """Make a room's export. Included texts are given only as a preview, or for the token of that preview."""
    document = _masked_export(project, room, rounds, includes, max_bytes)
    expected_token = sha256(json.dumps(to_builtins(document)).encode()).hexdigest()[:16]
    if preview:
        return replace(document, token=expected_token)
    needs_token = bool(includes) or token is not None
    if needs_token and token != expected_token:
        raise Problem("this is not the export that the token was given for", "Run it with `--preview` again.")
    return document


def _masked_export(
    project: Project, room: Room, rounds: Sequence[Round], includes: Sequence[str], max_bytes: int
) -> RoomExport:
    view = room_view(project, room, rounds)
    selection = view.selection
    unmasked = RoomExport(
        id=view.id,
        state=view.state,
        revision=view.revision,
        members=view.members,
        created=view.created,
        applied=view.applied,
        selection=ExportedSelection(selection.candidate, selection.digest) if selection else None,
        rounds=tuple(_round(round_view) for round_view in view.rounds),
        bodies=tuple(ExportedBody(name, _body_text(project, room, name)) for name in dict.fromkeys(includes)),
    )
    secrets = project_secrets(project)
    masked = convert(_mask_strings(to_builtins(unmasked), secrets), RoomExport)
    # Cut after masking, since part of a secret has no shape to be told by.
    return replace(masked, bodies=tuple(_cut(body, max_bytes) for body in masked.bodies))


def _round(view: RoundView) -> ExportedRound:
    return ExportedRound(
        round=view.round,
        run=view.run,
        state=view.state,
        lineage=view.lineage,
        base_candidate=view.base_candidate,
        fresh_session=view.fresh_session,
        fork=view.fork,
        created=view.created,
        seconds=view.seconds,
        cost_usd=view.cost_usd,
        cost_estimated=view.cost_estimated,
        shared_files=view.shared_files,
        candidates=tuple(_candidate(candidate) for candidate in view.candidates),
    )


def _candidate(view: RoomCandidate) -> ExportedCandidate:
    checks = tuple(ExportedCheck(check.command, check.passed, check.seconds, check.users_own) for check in view.checks)
    return ExportedCandidate(
        id=view.id,
        member=view.member,
        agent=view.agent,
        status=view.status,
        verdict=view.verdict,
        eligible=view.eligible,
        blocker=view.blocker,
        selected=view.selected,
        digest=view.digest,
        repairs=view.repairs,
        files=view.files,
        unique_files=view.unique_files,
        added=view.added,
        removed=view.removed,
        seconds=view.seconds,
        tokens=view.tokens,
        cache_hit_rate=view.cache_hit_rate,
        cost_usd=view.cost_usd,
        cost_estimated=view.cost_estimated,
        tests=view.tests.summary,
        checks=checks,
    )


def _mask_strings(value: Any, secrets: Collection[str]) -> Any:
    """Mask the secrets in every string of a JSON value, however deep."""
    if isinstance(value, dict):
        return {key: _mask_strings(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mask_strings(item, secrets) for item in value]
    return mask(value, secrets) if isinstance(value, str) else value


def _cut(body: ExportedBody, max_bytes: int) -> ExportedBody:
    content = body.text.encode()
    return replace(body, text=content[:max_bytes].decode(errors="ignore"), truncated=len(content) > max_bytes)


def _body_text(project: Project, room: Room, name: str) -> str:
    """Read the text that an `--include KIND:TARGET` names."""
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
        texts = list(project.run_store.replies(candidate))
        if candidate.failure:
            texts.append(candidate.failure.message)
        return "\n\n".join(text for text in texts if text)
    if kind == "gate-output":
        logs = project.logs(candidate.run)
        return "\n".join(
            f"$ {check.command}\n{(logs / check.log).read_text('utf-8', 'replace')}" for check in candidate.checks
        )
    if not room.selection or room.selection.candidate != candidate.id:
        raise Problem(f"{candidate.label} is not selected", "Only the selection has a rationale.")
    return room.selection.rationale


def as_markdown(document: RoomExport) -> str:
    lines = [
        f"# Room {document.id}",
        "",
        f"- State: {document.state}, at revision {document.revision}",
        f"- Members: {_cell(document.members)}",
    ]
    if document.selection:
        lines.append(f"- Selected: {document.selection.candidate}, with the digest `{document.selection.digest}`")
    if document.applied:
        lines.append(f"- Applied: {document.applied}")
    for played in document.rounds:
        lines += _round_markdown(played)
    for body in document.bodies:
        lines += _body_markdown(body)
    return "\n".join(lines)


def _round_markdown(played: ExportedRound) -> list[str]:
    origin = f"{played.lineage} {played.base_candidate}" if played.base_candidate else played.lineage
    rows = [_COLUMNS, ["---" for _ in _COLUMNS]]
    for candidate in played.candidates:
        rows.append([_cell(getattr(candidate, column)) for column in _COLUMNS])
    table = [f"| {' | '.join(row)} |" for row in rows]
    return ["", f"## Round {played.round}: {origin}", "", *table]


def _body_markdown(body: ExportedBody) -> list[str]:
    """Put a text in a code fence that is longer than any run of backticks in it."""
    longest_run = max((len(ticks) for ticks in re.findall("`+", body.text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    title = _cell(body.name)
    if body.truncated:
        title += " (cut short)"
    return ["", f"## {title}", "", fence, printable(body.text).rstrip("\n"), fence]


def _cell(value: object) -> str:
    """Write a value on one line, with Markdown's special characters escaped."""
    if value is None:
        return "-"
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", one_line(text, 2000)) or "-"
