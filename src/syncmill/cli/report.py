"""A run as a person reads it: the table, why, and what to type next."""

from syncmill.cli.output import COLORS, duration, money, say, table, thousands
from syncmill.system.text import count, one_line
from syncmill.views.runs import Document

_REPLY_LINES = 20


def print_run(run: Document, *, whole: bool = False) -> None:
    say(
        f"Run {run['id']}: {run['state']} ({run['strategy']}, {duration(run['seconds'])})",
        fg=COLORS.get(run["state"]),
        bold=True,
    )
    if whole:
        say(f"Task: {run['prompt']}")
        for notice in run["notices"]:
            say(f"Notice: {notice}")
    if candidates := run["candidates"]:
        say()
        header = ("", "CANDIDATE", "AGENT", "VERDICT", "SIZE", "TIME", "TOKENS", "COST")
        table(header, [_row(candidate, run) for candidate in candidates])
    say()
    for candidate in candidates:
        if candidate["failure"] or candidate["verdict"] == "failed":
            say(f"{candidate['id']} {candidate['agent']}: {one_line(candidate['outcome'], 600)}")
    if run["reason"]:
        say(run["reason"])
    chosen = next((each for each in candidates if each["id"] == (run["applied"] or run["winner"])), None)
    if chosen and chosen["reply"]:
        _print_reply(chosen, whole)
    if run["state"] == "pending" and not run["gate"]:
        say("No gate is set, so nothing was tested. `syncmill init` sets one.", fg="yellow")
    if hint := _next_step(run):
        say(f"Next: {hint}", bold=True)


def _row(candidate: Document, run: Document) -> list[str]:
    files, tokens = len(candidate["files"]), candidate["tokens"]
    return [
        "*" if candidate["id"] == run["winner"] else " ",
        candidate["id"],
        candidate["agent"],
        candidate["verdict"] if candidate["status"] == "completed" else candidate["status"],
        f"{count(files, 'file')} +{candidate['added']} -{candidate['removed']}" if files else "no changes",
        duration(candidate["seconds"]),
        thousands(tokens["input"] + tokens["output"]) if tokens else "-",
        money(candidate["cost_usd"]),
    ]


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
    match run["state"]:
        case "pending":
            return f"syncmill diff {name}, then syncmill apply {name}"
        case "applied":
            return f"syncmill undo {name} takes it back"
        case "no_changes":
            return f'syncmill continue {name} "more detail"'
        case "failed" | "interrupted" if changed:
            return f"syncmill logs {name}; the edits are kept: syncmill diff {changed}"
        case "failed" | "interrupted" | "running":
            return f"syncmill logs {name}"
    return None
