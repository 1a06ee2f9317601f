"""A run as a person reads it: the table, why, and what to type next."""

from syncmill.cli.output import COLORS, say, table
from syncmill.system.text import count, name_some, one_line
from syncmill.views.figures import cost, duration, size, tokens, verdict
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
    steps = run["strategy"] not in ("route", "compete", "continue")
    rows = [
        [
            "*" if each["id"] == run["winner"] else " ",
            each["id"],
            each["agent"],
            *[each["step"]] * steps,
            *(verdict(each), size(each), duration(each["seconds"]), tokens(each), cost(each)),
        ]
        for each in run["candidates"]
    ]
    table(("", "CANDIDATE", "AGENT", *["STEP"] * steps, "VERDICT", "SIZE", "TIME", "TOKENS", "COST"), rows)
    if len(run["calls"]) > 1 and run["tokens"]:
        say(f"   In all: {count(len(run['calls']), 'call')}, tokens {tokens(run)}, cost {cost(run)}")


def print_decision(run: Document) -> None:
    """What went wrong with whom, the test matrix, and why the winner won."""
    if run["evidence"] and run["evidence"]["suites"]:
        _print_matrix(run["evidence"])
    for check in run["baseline"]:
        if not check["passed"]:
            say(f"Before any change, `{check['command']}` failed ({check['summary']}).")
    for each in run["candidates"]:
        if each["failure"] or each["weakening"] or each["verdict"] in ("failed", "edits_tests"):
            say(f"{each['id']} {each['agent']}: {one_line(each['outcome'], 600)}")
        elif each["duplicate_of"]:
            say(f"{each['id']} {each['agent']}: the same patch as {each['duplicate_of']}")
        if each["new_dependencies"] and each["id"] == run["winner"]:
            say(f"{each['id']} {each['agent']}: it changes the dependencies, so install them after you apply")
        if each["left_out"] and each["id"] == run["winner"]:
            say(f"{each['id']} {each['agent']}: left out, as ignored files: {name_some(each['left_out'], 8)}")
    for notice in run["notices"]:
        say(f"Notice: {notice}")
    if difficulty := run["difficulty"]:
        effect = "" if difficulty["applied"] else "; only observed"
        say(f"Difficulty: {difficulty['tier']} ({difficulty['because']}{effect})")
    if run["reason"]:
        say(run["reason"], bold=True)
    if (judgement := run["judgement"]) and judgement["winner"]:
        labels = ", ".join(f"{label} is {candidate}" for label, candidate in judgement["labels"].items())
        say(f"The judge, {judgement['agent']} ({labels}): {one_line(judgement['reasons'], 1200)}")


def _print_matrix(evidence: Document) -> None:
    contenders = evidence["contenders"]
    rows = [
        [
            f"{suite['author']} ({name_some(suite['files'], 2)})",
            *(("pass" if name in suite["passed_by"] else "fail") if suite["counted"] else "-" for name in contenders),
            "" if suite["counted"] else "no vote: not shown to fail on the base",
        ]
        for suite in evidence["suites"]
    ]
    table(["NEW TESTS OF", *contenders, ""], [*rows, ["votes", *(evidence["votes"][name] for name in contenders), ""]])
    say()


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
            return f"syncmill room round {room} finishes this round"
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
