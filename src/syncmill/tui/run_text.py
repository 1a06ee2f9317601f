"""A run, as the Runs and Rooms tabs show it."""

from datetime import datetime

from syncmill.system.text import name_some
from syncmill.tui.findings import findings
from syncmill.tui.text import Lines, bare_table, heading, joined, line, paragraphs, table, word
from syncmill.views.candidates import CandidateView
from syncmill.views.decision import disagreement_lines, judges_reasons, matrix_rows, remarks
from syncmill.views.figures import cost, duration, size, thousands, tokens, verdict, verdict_with_tests
from syncmill.views.jobs import Activity
from syncmill.views.rooms import RoomCandidate
from syncmill.views.runs import RunView
from syncmill.views.said import heard_in_words

_RECENT_STEPS = 3
_FILES_SHOWN = 30
_OFFER_TO_FIX = "A confirmed test fails. Read it below, since it can be wrong; M has it fixed."


def headline(run: RunView) -> Lines:
    facts = [run.strategy]
    if run.owner:
        facts.append(f"of {run.owner}")
    if run.parent:
        facts.append(f"follows {run.parent}")
    if run.base_ref or run.started_on:
        facts.append(f"on {run.base_ref or run.started_on}")
    if run.state != "running":
        facts.append(duration(run.seconds))
        facts.append(f"cost {cost(run)} (estimate)" if run.cost_estimated else f"cost {cost(run)}")
        if run.tokens:
            facts.append(f"tokens {tokens(run)}")
    return [joined(line(f"Run {run.id}", "bold"), word(run.shown_state), line(" · ".join(facts), "dim"))]


def result_of(run: RunView) -> str | None:
    """Name the candidate that is applied, or else the winner."""
    return run.applied or run.winner


def matrix(run: RunView) -> Lines:
    """Show how the candidates did on each other's tests, after a blank line."""
    rows = matrix_rows(run)
    return [line(), *table(rows[0], rows[1:])] if rows else []


def why(run: RunView) -> Lines:
    """Say why the winner won."""
    lines = []
    for text in (run.reason, judges_reasons(run)):
        if text:
            lines += paragraphs(text, most=20)
    return lines


def summary(run: RunView, calls: list[Activity]) -> Lines:
    """Describe a run. `calls` are its activities, of which those still going on are shown."""
    lines = [*headline(run), *paragraphs(run.prompt, most=8, rest=f"`syncmill runs show {run.id}`")]
    lines += waits_for(run)
    if run.review and run.state != "running":
        return [*lines, *_review(run)]
    if run.faults_of(result_of(run)):
        lines.append(line(_OFFER_TO_FIX, "bold yellow"))
    if run.strategy == "ask":
        lines += _replies(run)
    for message in run.messages:
        lines += paragraphs(f"You said: {heard_in_words(message)}", most=8)
    for call in calls:
        if call.status == "running":
            lines += _activity(call)
    finished = [candidate for candidate in run.candidates if candidate.status != "running"]
    if finished:
        lines += [line(), *_candidate_table(run, finished), *_test_summaries(finished)]
    lines += [*matrix(run), line(), *why(run), *findings(run)]
    for text in disagreement_lines(run):
        lines += paragraphs(text, "yellow")
    for remark in remarks(run):
        lines += paragraphs(remark, "yellow", most=20)
    result = next((candidate for candidate in finished if candidate.id == result_of(run)), None)
    if result:
        lines += _files(result)
    if run.strategy != "ask":
        lines += _replies(run)
    return lines


def _review(run: RunView) -> Lines:
    """Describe a review that has ended. Its reviewers' replies are only the findings again, as JSON."""
    lines = why(run)
    for text in (*(problem for review in run.reviews for problem in review.problems), *run.notices):
        lines += paragraphs(text, "yellow")
    if any(finding.confirmed for finding in run.findings):
        lines.append(line(_OFFER_TO_FIX, "bold yellow"))
    return [*lines, *findings(run)]


def waits_for(run: RunView) -> Lines:
    """Show the question that a run asks, or until when its agents rest."""
    if run.question:
        asker = next((made.agent for made in run.candidates if made.id == run.asker), "The agent")
        return [line(f"{asker} asks, and c answers:", "bold yellow"), *paragraphs(run.question, "yellow")]
    if run.rests_until:
        offer = "It waits for them." if run.state == "running" else "x waits for them, and H hands the work over."
        return paragraphs(f"{rest_in_words(run)} {offer}", "yellow")
    return []


def rest_in_words(run: RunView) -> str:
    if run.rests_until is None:
        return ""
    return f"Its agents rest until {datetime.fromisoformat(run.rests_until).astimezone():%a %H:%M}."


def _replies(run: RunView) -> Lines:
    """Show what each agent said last, with the result's first. A question is shown elsewhere."""
    lines = []
    for candidate in sorted(run.candidates, key=lambda made: made.id != result_of(run)):
        if candidate.status != "running" and candidate.reply != run.question:
            lines += _reply(candidate)
    return lines


def _activity(call: Activity) -> Lines:
    doing = line(f"{call.step} · {duration(call.seconds)}", "dim")
    steps = [joined(line("│", "dim"), line(step), gap=" ") for step in call.lines[-_RECENT_STEPS:]]
    return [joined(line(f"● {call.agent}", "bold cyan"), doing), *steps]


def _candidate_table(run: RunView, candidates: list[CandidateView]) -> Lines:
    rows = []
    for candidate in candidates:
        mark = "*" if candidate.id == result_of(run) else ""
        used = thousands(candidate.tokens.input + candidate.tokens.output) if candidate.tokens else ""
        spent = (duration(candidate.seconds), used, cost(candidate))
        rows.append((mark, candidate.id, candidate.agent, verdict(candidate), size(candidate), *spent))
    return table(("", "ID", "AGENT", "VERDICT", "SIZE", "TIME", "TOKENS", "COST"), rows)


def _test_summaries(candidates: list[CandidateView]) -> Lines:
    """Give each candidate's tests and model a line, since a narrow table has no room for more columns."""
    lines = []
    for candidate in candidates:
        facts = [fact for fact in (candidate.tests.summary, candidate.model_in_words) if fact]
        if candidate.taken_over_from:
            facts.append(f"took over from {candidate.taken_over_from}")
        if facts:
            lines.append(line(f"{candidate.id} {' · '.join(facts)}", "dim"))
    return lines


def _files(candidate: CandidateView) -> Lines:
    if not candidate.files:
        return []
    lines = heading("Files")
    lines += [line(name_some([name])) for name in candidate.files[:_FILES_SHOWN]]
    more = len(candidate.files) - _FILES_SHOWN
    if more > 0:
        lines.append(line(f"and {more:,} more", "dim"))
    return lines


def _reply(candidate: CandidateView) -> Lines:
    if not candidate.reply:
        return []
    return [*heading(f"{candidate.agent} says"), *paragraphs(candidate.reply, rest=f"`syncmill logs {candidate.id}`")]


def candidate_details(candidate: RoomCandidate) -> Lines:
    """Describe one of a room's candidates."""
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
    lines = [line(f"{candidate.id} {candidate.agent}", "bold"), *bare_table(list(facts.items()))]
    checks = []
    for check in candidate.checks:
        whose_tests = "with your tests" if check.users_own else ""
        checks.append(("pass" if check.passed else "fail", whose_tests, check.summary, check.command))
    if checks:
        lines += [*heading("Gate"), *bare_table(checks)]
    return [*lines, *_files(candidate)]
