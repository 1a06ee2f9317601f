"""The `room` commands that only read."""

from collections.abc import Sequence
from pathlib import Path

import click

from syncmill.cli.messages import print_message
from syncmill.cli.options import Callback, html_option, json_option, with_project
from syncmill.cli.output import as_json_text, note, print_json, say, table, write_output, write_page
from syncmill.cli.run_text import print_comparison
from syncmill.rooms.room import Room, Rooms, Round, chosen_rounds
from syncmill.state.project import Project
from syncmill.views.figures import cost, duration, percent, size, tests, thousands, verdict
from syncmill.views.messages import room_status
from syncmill.views.rooms import RoomCandidate, RoundSummary, RoundView, room_summary, room_view

room_argument = click.argument("name", metavar="ROOM")


def _round_options(callback: Callback) -> Callback:
    callback = click.option("--all-rounds", "all_rounds", is_flag=True, help="Every round.")(callback)
    return click.option("--round", "number", type=int, metavar="N", help="Default: the latest.")(callback)


def _require_one_scope(number: int | None, all_rounds: bool) -> None:
    if all_rounds and number is not None:
        raise click.UsageError("Give --round or --all-rounds, not both.")


def _print_rounds(rounds: Sequence[RoundSummary | RoundView]) -> None:
    if not rounds:
        say("No rounds yet.")
        return
    rows = []
    for played in rounds:
        lineage = f"{played.lineage} {played.base_candidate or ''}"
        rows.append((played.round, played.run, played.state, lineage, played.prompt))
    table(("ROUND", "RUN", "STATE", "LINEAGE", "PROMPT"), rows)


def _cache_use(candidate: RoomCandidate) -> str:
    tokens = candidate.tokens
    if not tokens:
        return "-"
    return f"{percent(candidate.cache_hit_rate)} ({thousands(tokens.cached)}/{thousands(tokens.input)})"


def _print_candidates(candidates: Sequence[RoomCandidate]) -> None:
    if not candidates:
        say("No candidates yet.")
        return
    rows = [
        (
            "*" if candidate.selected else " ",
            candidate.id,
            candidate.round,
            candidate.agent,
            verdict(candidate),
            tests(candidate),
            size(candidate),
            duration(candidate.seconds),
            _cache_use(candidate),
            cost(candidate),
        )
        for candidate in candidates
    ]
    table(("", "CANDIDATE", "ROUND", "AGENT", "VERDICT", "TESTS", "SIZE", "TIME", "CACHE", "COST"), rows)


@click.command("list")
@json_option
@with_project
def list_rooms(project: Project, as_json: bool) -> None:
    """List rooms, newest first."""
    rooms = [room_summary(project, room) for room in Rooms(project).matching()]
    if as_json:
        print_json(rooms)
    elif rooms:
        rows = [(room.id, room.state, len(room.rounds), ",".join(room.members), room.prompt) for room in rooms]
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
    document = room_view(project, room, room.rounds)
    if as_json:
        print_json(document)
        return
    say(f"Task: {room.prompt}\n")
    if room.rounds:
        _print_rounds(document.rounds)
        say()
        _print_candidates(document.candidates)
        say()
    print_message(room_status(document))


@click.command("rounds")
@room_argument
@json_option
@with_project
def list_rounds(project: Project, name: str, as_json: bool) -> None:
    """List a room's rounds, with their prompts."""
    rounds = room_summary(project, Rooms(project).find(name)).rounds
    if as_json:
        print_json(rounds)
    else:
        _print_rounds(rounds)


@click.command("candidates")
@room_argument
@json_option
@with_project
def list_candidates(project: Project, name: str, as_json: bool) -> None:
    """List the candidates of every round."""
    room = Rooms(project).find(name)
    candidates = room_view(project, room, room.rounds).candidates
    if as_json:
        print_json(candidates)
    else:
        _print_candidates(candidates)


@click.command("compare")
@room_argument
@_round_options
@html_option
@json_option
@with_project
def compare_room(
    project: Project, name: str, number: int | None, all_rounds: bool, html: Path | None, as_json: bool
) -> None:
    """Put a round's candidates side by side."""
    _require_one_scope(number, all_rounds)
    room = Rooms(project).find(name)
    compare_rounds(project, room, chosen_rounds(room, number, all_rounds), html, as_json)


def compare_rounds(project: Project, room: Room, rounds: Sequence[Round], html: Path | None, as_json: bool) -> None:
    """Show these rounds' candidates side by side: as text, as JSON or as a page."""
    document = room_view(project, room, rounds)
    if html:
        from syncmill.views.page.render import room_page

        write_page(html, room_page(project, document), as_json)
    if as_json:
        print_json(document)
    if html or as_json:
        return
    for played in document.rounds:
        say(f"Round {played.round} ({played.lineage})", bold=True)
        print_comparison(played)
        for candidate in played.candidates:
            if candidate.blocker:
                say(f"{candidate.id} cannot be selected: {candidate.blocker}.")
        say()
    print_message(room_status(document))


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
    all_rounds: bool,
    form: str,
    output: Path | None,
    includes: tuple[str, ...],
    preview: bool,
    token: str | None,
    raw_max_bytes: int,
    as_json: bool,
) -> None:
    """Write a report with no prompts, replies or code, but for those that you preview and confirm."""
    from syncmill.views.room_export import WrittenExport, as_markdown, export

    _require_one_scope(number, all_rounds)
    if preview and token is not None:
        raise click.UsageError("Give --preview or --confirm, not both.")
    if includes and not preview and token is None:
        raise click.UsageError("--include needs --preview first, and then --confirm with the token that it prints.")
    room = Rooms(project).find(name)
    rounds = chosen_rounds(room, number, all_rounds)
    document = export(project, room, rounds, includes, raw_max_bytes, preview=preview, token=token)

    as_json = as_json or form == "json"
    text = as_json_text(document) if as_json else as_markdown(document)
    if preview:
        say(text)
        note(
            "Masking can miss a secret, so read this through. "
            f"To export it, replace --preview with --confirm {document.token}"
        )
    elif output:
        write_output(output, text + "\n")
        if as_json:
            print_json(WrittenExport(room.id, str(output)))
        else:
            say(f"Wrote {output}")
    else:
        say(text)
