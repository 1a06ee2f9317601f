"""The `room` commands that only read."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from syncmill.cli.compare import print_comparison, write_page
from syncmill.cli.options import Callback, html_option, json_option, with_project
from syncmill.cli.output import note, print_json, say, table, write_output
from syncmill.rooms.room import Room, Rooms, Round, chosen_rounds
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.figures import cost, duration, percent, size, tests, thousands, verdict
from syncmill.views.rooms import room_document, room_summary
from syncmill.views.runs import Document

room_argument = click.argument("name", metavar="ROOM")

_NEXT = {
    "draft": "syncmill room round {0}",
    "running": "syncmill room attach {0}, or syncmill logs {0} --follow",
    "awaiting_decision": "syncmill room compare {0}, then syncmill room select {0} CANDIDATE, or another round",
    "recovery_required": "syncmill room recover {0}",
    "selected": "syncmill room apply {0} --verify",
}


def _round_options(callback: Callback) -> Callback:
    callback = click.option("--all-rounds", "every", is_flag=True, help="Every round.")(callback)
    return click.option("--round", "number", type=int, metavar="N", help="Default: the latest.")(callback)


def _require_one_scope(number: int | None, every: bool) -> None:
    if every and number is not None:
        raise click.UsageError("Give --round or --all-rounds, not both.")


def print_room(room: Document) -> None:
    say(f"Room {room['id']}: {room['state']} (revision {room['revision']})", bold=True)
    say(f"Members: {', '.join(room['members'])}")
    if selection := room["selection"]:
        say(f"Selected: {selection['candidate']}" + (f": {selection['rationale']}" if selection["rationale"] else ""))
    if room["applied"]:
        say(f"Applied: {room['applied']}")
    if room["state"] in _NEXT:
        say(f"Next: {_NEXT[room['state']].format(room['id'])}", bold=True)


def _print_rounds(rounds: list[Document]) -> None:
    rows = [
        (each["round"], each["run"], each["state"], f"{each['lineage']} {each['base_candidate'] or ''}", each["prompt"])
        for each in rounds
    ]
    table(("ROUND", "RUN", "STATE", "LINEAGE", "PROMPT"), rows) if rows else say("No rounds yet.")


def _cache(candidate: Document) -> str:
    if not (tokens := candidate["tokens"]):
        return "-"
    return f"{percent(candidate['cache_hit_rate'])} ({thousands(tokens['cached'])}/{thousands(tokens['input'])})"


def _print_candidates(candidates: list[Document]) -> None:
    rows = [
        (
            *("*" if each["selected"] else " ", each["id"], each["round"], each["agent"], verdict(each), tests(each)),
            *(size(each), duration(each["seconds"]), _cache(each), cost(each)),
        )
        for each in candidates
    ]
    header = ("", "CANDIDATE", "ROUND", "AGENT", "VERDICT", "TESTS", "SIZE", "TIME", "CACHE", "COST")
    table(header, rows) if rows else say("No candidates yet.")


@click.command("list")
@json_option
@with_project
def list_rooms(project: Project, as_json: bool) -> None:
    """List rooms, newest first."""
    rooms = [room_summary(project, room) for room in Rooms(project).matching()]
    if as_json:
        print_json(rooms)
    elif rooms:
        rows = [(r["id"], r["state"], len(r["rounds"]), ",".join(r["members"]), r["prompt"]) for r in rooms]
        table(("ROOM", "STATE", "ROUNDS", "MEMBERS", "TASK"), rows)
    else:
        say('No rooms yet. Start one with `syncmill room create "your task"`.')


@click.command("show")
@room_argument
@json_option
@with_project
def show_room(project: Project, name: str, as_json: bool) -> None:
    """Show a room, with its rounds and candidates."""
    room = Rooms(project).find(name)
    document = room_document(project, room, room.rounds)
    if as_json:
        print_json(document)
        return
    say(f"Task: {room.prompt}\n")
    if room.rounds:
        _print_rounds(document["rounds"])
        say()
        _print_candidates(document["candidates"])
        say()
    print_room(document)


@click.command("rounds")
@room_argument
@json_option
@with_project
def list_rounds(project: Project, name: str, as_json: bool) -> None:
    """List a room's rounds, with their prompts."""
    rounds = room_summary(project, Rooms(project).find(name))["rounds"]
    (print_json if as_json else _print_rounds)(rounds)


@click.command("candidates")
@room_argument
@json_option
@with_project
def list_candidates(project: Project, name: str, as_json: bool) -> None:
    """List the candidates of every round."""
    room = Rooms(project).find(name)
    (print_json if as_json else _print_candidates)(room_document(project, room, room.rounds)["candidates"])


@click.command("compare")
@room_argument
@_round_options
@html_option
@json_option
@with_project
def compare_room(
    project: Project, name: str, number: int | None, every: bool, html: Path | None, as_json: bool
) -> None:
    """Put a round's candidates side by side."""
    _require_one_scope(number, every)
    room = Rooms(project).find(name)
    compare_rounds(project, room, chosen_rounds(room, number, every), html, as_json)


def compare_rounds(project: Project, room: Room, rounds: Sequence[Round], html: Path | None, as_json: bool) -> None:
    document = room_document(project, room, rounds)
    if html:
        from syncmill.views.page.render import room_page

        write_page(html, room_page(project, document), as_json)
    if as_json:
        print_json(document)
    if html or as_json:
        return
    for each in document["rounds"]:
        say(f"Round {each['round']} ({each['lineage']})", bold=True)
        print_comparison(each)
        for candidate in each["candidates"]:
            if candidate["blocker"]:
                say(f"{candidate['id']} cannot be selected: {candidate['blocker']}.")
        say()
    print_room(document)


@click.command("export")
@room_argument
@_round_options
@click.option(
    "--format", "form", type=click.Choice(["markdown", "json"]), default="markdown", help="Default: markdown."
)
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option(
    "--include",
    "includes",
    multiple=True,
    metavar="KIND:TARGET",
    help="Add patch:C, output:C, gate-output:C or rationale:C for a candidate, or prompt:ROUND.",
)
@click.option("--preview", is_flag=True, help="Show what would be exported, and the token that confirms it.")
@click.option("--confirm", "token", metavar="TOKEN", help="Export what the preview showed.")
@click.option("--raw-max-bytes", type=click.IntRange(1), default=256 << 10, metavar="N", help="Cut each body here.")
@json_option
@with_project
def export_room(
    project: Project,
    name: str,
    number: int | None,
    every: bool,
    form: str,
    output: Path | None,
    includes: tuple[str, ...],
    preview: bool,
    token: str | None,
    raw_max_bytes: int,
    as_json: bool,
) -> None:
    """Write a report with no prompts, replies or code, but for those that you preview and confirm."""
    from syncmill.views.room_export import as_markdown, confirmation_token, export

    _require_one_scope(number, every)
    if preview and token is not None:
        raise click.UsageError("Give --preview or --confirm, not both.")
    if includes and not preview and token is None:
        raise click.UsageError("--include needs --preview first, and then --confirm with the token that it prints.")
    room = Rooms(project).find(name)
    document = export(project, room, chosen_rounds(room, number, every), includes, raw_max_bytes)
    due, as_json = confirmation_token(document), as_json or form == "json"
    if token is not None and token != due:
        raise Problem("this is not the export that the token was given for", "Run it with `--preview` again.")
    text = (
        json.dumps(document | {"token": due} if preview else document, indent=2) if as_json else as_markdown(document)
    )
    if output and not preview:
        write_output(output, text + "\n")
        print_json({"id": room.id, "output": str(output)}) if as_json else say(f"Wrote {output}")
    else:
        say(text)
    if preview:
        note(f"Masking can miss a secret, so read this through. To export it, replace --preview with --confirm {due}")
