"""A run as a person reads it: the table, why, and what to type next."""

from collections.abc import Callable

from syncmill.cli.output import say, table
from syncmill.system.text import count
from syncmill.views.decision import disagreement_lines, judges_reasons, matrix_rows, remarks
from syncmill.views.figures import COLORS, cost, duration, size, tests, tokens, verdict
from syncmill.views.runs import Document

_REPLY_LINES = 20


def print_run(run: Document, *, whole: bool = False) -> None:
    headline = f"Run {run['id']}: {run['state']} ({run['strategy']}, {duration(run['seconds'])})"
    say(headline, fg=COLORS.get(run["state"]), bold=True)
    if whole:
        say(f"Task: {run['prompt']}")
    if candidates := run["candidates"]:
        say()
        _print_candidates(run)
    say()
    print_decision(run)
    chosen = next((each for each in candidates if each["id"] == (run["applied"] or run["winner"])), None)
    if chosen and chosen["reply"]:
        _print_reply(chosen, whole)
    if run["state"] == "pending" and not run["gate"]:
        say("No gate is set, so nothing was tested. `syncmill init` sets one in `[gate] commands`.", fg="yellow")
    if hint := _next_step(run):
        say(f"Next: {hint}", bold=True)


def _print_candidates(run: Document) -> None:
    columns: dict[str, Callable[[Document], str]] = {
        "": lambda candidate: "*" if candidate["id"] == run["winner"] else " ",
        "CANDIDATE": lambda candidate: candidate["id"],
        "AGENT": lambda candidate: candidate["agent"],
        "STEP": lambda candidate: candidate["step"],
        "VERDICT": verdict,
        "TESTS": tests,
        "SIZE": size,
        "TIME": lambda candidate: duration(candidate["seconds"]),
        "TOKENS": tokens,
        "COST": cost,
    }
    if run["strategy"] in ("route", "compete", "continue"):
        del columns["STEP"]
    if not any(candidate["tests"]["summary"] for candidate in run["candidates"]):
        del columns["TESTS"]
    table(list(columns), [[cell(candidate) for cell in columns.values()] for candidate in run["candidates"]])
    if len(run["calls"]) > 1 and run["tokens"]:
        say(f"   In all: {count(len(run['calls']), 'call')}, tokens {tokens(run)}, cost {cost(run)}")


def print_decision(run: Document) -> None:
    """What went wrong with whom, the test matrix, and why the winner won."""
    if matrix := matrix_rows(run):
        table(matrix[0], matrix[1:])
        say()
    for remark in remarks(run):
        say(remark)
    if run["reason"]:
        say(run["reason"], bold=True)
    if reasons := judges_reasons(run):
        say(reasons)
    if lines := disagreement_lines(run):
        say("\n".join(["", *lines, ""]), fg="yellow")


def _print_reply(candidate: Document, whole: bool) -> None:
    lines = candidate["reply"].splitlines()
    shown = lines if whole else [line[:400] for line in lines[:_REPLY_LINES]]
    say(f"{candidate['agent']} says:")
    say("\n".join(f"  {line}".rstrip() for line in shown))
    if shown != lines:
        say(f"  (more in `syncmill logs {candidate['id']}`)")
    say()


def _next_step(run: Document) -> str | None:
    name = run["id"]
    changed = next((candidate["id"] for candidate in run["candidates"] if candidate["files"]), None)
    in_room = (run["owner"] or "").startswith("room ")
    room = run["owner"].removeprefix("room ") if in_room else None
    match run["state"]:
        case "pending" | "no_changes" | "failed" if room:
            return f"syncmill room compare {room}, then syncmill room select {room} CANDIDATE, or another round"
        case "interrupted" if room:
            return f"syncmill room round {room}{' --remote' if run['remote'] else ''} finishes this round"
        case "interrupted" if run["remote"] and not run["owner"]:
            return f"syncmill runs resume {name} goes on with it, or syncmill discard {name}"
        case "pending":
            return f"syncmill diff {name}, then syncmill apply {name}"
        case "applied":
            return f"syncmill undo {name} takes it back"
        case "no_changes":
            return f'syncmill continue {name} "more detail"'
        case "failed" | "interrupted" if run["strategy"] == "workflow":
            return f"syncmill logs {name}, then syncmill {run['owner'].replace(' ', ' resume ')}"
        case "failed" | "interrupted" if changed:
            return f"syncmill logs {name}; the edits are kept: syncmill diff {changed}"
        case "failed" | "interrupted" | "running":
            return f"syncmill logs {name}"
    return None
