"""A run, as the Runs and Rooms tabs show it."""

from syncmill.system.text import name_some
from syncmill.tui.text import Lines, heading, joined, line, paragraphs, table, word
from syncmill.views.decision import disagreement_lines, judges_reasons, matrix_rows, remarks
from syncmill.views.figures import cost, duration, size, thousands, tokens, verdict, verdict_with_tests
from syncmill.views.jobs import Activity
from syncmill.views.rooms import RoomCandidate
from syncmill.views.runs import CandidateView, RunView

_RECENT_STEPS = 3
_FILES_SHOWN = 30


def headline(run: RunView) -> Lines:
    facts = [run.strategy, run.owner and f"of {run.owner}", run.parent and f"follows {run.parent}"]
    if run.state != "running":
        facts += [duration(run.seconds), f"tokens {tokens(run)}" if run.tokens else None, f"cost {cost(run)}"]
    return [joined(line(f"Run {run.id}", "bold"), word(run.state), line(" · ".join(filter(None, facts)), "dim"))]


def spent(candidate: CandidateView) -> tuple[str, ...]:
    used = candidate.tokens
    return duration(candidate.seconds), thousands(used.input + used.output) if used else "", cost(candidate)


def result_of(run: RunView) -> str | None:
    return run.applied or run.winner


def matrix(run: RunView) -> Lines:
    rows = matrix_rows(run)
    return [line(), *table(rows[0], rows[1:])] if rows else []


def why(run: RunView) -> Lines:
    return [each for text in (run.reason, judges_reasons(run)) if text for each in paragraphs(text, most=20)]


def summary(run: RunView, calls: list[Activity]) -> Lines:
    """`calls` are its activities, of which those still going on are shown."""
    lines = [*headline(run), *paragraphs(run.prompt, most=8, rest=f"`syncmill runs show {run.id}`")]
    for call in (each for each in calls if each.status == "running"):
        doing = line(f"{call.step} · {duration(call.seconds)}", "dim")
        lines += [joined(line(f"● {call.agent}", "bold cyan"), doing)]
        lines += [joined(line("│", "dim"), line(step), gap=" ") for step in call.lines[-_RECENT_STEPS:]]
    if candidates := [each for each in run.candidates if each.status != "running"]:
        rows = [
            ("*" * (each.id == result_of(run)), each.id, each.agent, verdict(each), size(each), *spent(each))
            for each in candidates
        ]
        lines += [line(), *table(("", "ID", "AGENT", "VERDICT", "SIZE", "TIME", "TOKENS", "COST"), rows)]
        lines += _test_summaries(candidates)
    lines += [*matrix(run), line(), *why(run)]
    lines += [line(text, "yellow") for text in disagreement_lines(run)]
    lines += [each for remark in remarks(run) for each in paragraphs(remark, "yellow", most=20)]
    for chosen in (each for each in candidates if each.id == result_of(run)):
        lines += _files(chosen)
        if chosen.reply:
            lines += heading(f"{chosen.agent} says")
            lines += paragraphs(chosen.reply, rest=f"`syncmill logs {chosen.id}`")
    return lines


def _test_summaries(candidates: list[CandidateView]) -> Lines:
    """A line for each, since the table has no room for another column on a narrow screen."""
    compared = [candidate for candidate in candidates if candidate.tests.summary]
    return [line(f"{candidate.id} {candidate.tests.summary}", "dim") for candidate in compared]


def _files(candidate: CandidateView) -> Lines:
    names = [line(name_some([name])) for name in candidate.files[:_FILES_SHOWN]]
    more = len(candidate.files) - len(names)
    return names and [*heading("Files"), *names, *[line(f"and {more:,} more", "dim")] * bool(more)]


def candidate_details(candidate: RoomCandidate) -> Lines:
    """For one of a room's."""
    facts = {
        "Round": candidate.round,
        "Verdict": verdict_with_tests(candidate),
        "Selectable": f"no: {candidate.blocker}" if candidate.blocker else "yes",
        "Size": size(candidate),
        "Repairs": candidate.repairs,
        "Time": duration(candidate.seconds),
        "Tokens": tokens(candidate),
        "Cost": cost(candidate),
        "Digest": candidate.digest or "-",
    }
    lines = [line(f"{candidate.id} {candidate.agent}", "bold"), *table(("", ""), facts.items())[1:]]
    checks = [
        ("pass" if each.passed else "fail", "with your tests" * each.users_own, each.summary, each.command)
        for each in candidate.checks
    ]
    return lines + [*heading("Gate"), *table(("",) * 4, checks)[1:]] * bool(checks) + _files(candidate)
