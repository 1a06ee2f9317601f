"""A run as a person reads it: the table, why, and what to type next."""

from collections.abc import Callable

from syncmill.cli.findings_text import print_review
from syncmill.cli.output import say, table
from syncmill.model import Owner, run_kind
from syncmill.system.text import count, one_line
from syncmill.views.candidates import CandidateView
from syncmill.views.colors import COLORS
from syncmill.views.decision import disagreement_lines, judges_reasons, matrix_rows, remarks
from syncmill.views.figures import cost, duration, percent, size, tests, thousands, tokens, verdict
from syncmill.views.runs import RunView

_REPLY_LINES = 20
_OTHER_REPLY_LINES = 6
_FILES_COMPARED = 30


_COMPARED_ROWS: dict[str, Callable[[CandidateView], str]] = {
    "agent": lambda candidate: candidate.agent,
    "model": lambda candidate: candidate.model or "-",
    "effort": lambda candidate: candidate.effort or "-",
    "step": lambda candidate: candidate.step,
    "verdict": verdict,
    "tests": tests,
    "repairs": lambda candidate: str(candidate.repairs),
    "size": size,
    "time": lambda candidate: duration(candidate.seconds),
    "tokens in": lambda candidate: thousands(candidate.tokens.input) if candidate.tokens else "-",
    "tokens out": lambda candidate: thousands(candidate.tokens.output) if candidate.tokens else "-",
    "cache hits": lambda candidate: percent(candidate.cache_hit_rate),
    "cost": cost,
}


def print_run(run: RunView, *, whole: bool = False) -> None:
    """Print a run's candidates, its decision and the next step. `whole` adds the task and the whole reply."""
    if run.review:
        print_review(run, run.review, whole=whole)
        return
    headline = f"Run {run.id}: {_state_in_words(run)} ({run.strategy}, {duration(run.seconds)})"
    say(headline, fg=COLORS.get(run.state), bold=True)
    if whole:
        say(f"Task: {run.prompt}")
        if run.issue:
            say(f"Issue: {run.issue.url}")
        if run.base_ref:
            say(f"Base: {run.base_ref} ({run.base_commit:.12})")
        elif run.started_on:
            say(f"Began on: {run.started_on}")
        for path in run.attachments:
            say(f"Attached: {path}")
    if run.candidates:
        say()
        _print_candidates(run)
    say()
    print_decision(run)
    _print_replies(run, whole)
    _print_findings(run)
    if run.state == "pending" and not run.gate:
        say("No gate is set, so nothing was tested. `syncmill init` sets one in `[gate] commands`.", fg="yellow")
    next_step = _next_step(run)
    if next_step:
        say(f"Next: {next_step}", bold=True)


def _state_in_words(run: RunView) -> str:
    if run.state == "no_changes" and any(candidate.is_answer for candidate in run.candidates):
        return "answered"
    return {"pending": "pending your review", "needs_input": "needs your answer"}.get(run.state, run.shown_state)


def print_comparison(run: RunView) -> None:
    """Print a run's candidates side by side, a column for each."""
    say(f"Run {run.id}: {one_line(run.prompt, 100)}\n", bold=True)
    header = [""]
    changed_files: set[str] = set()
    for candidate in run.candidates:
        header.append(f"{candidate.id} *" if candidate.id == run.winner else candidate.id)
        changed_files.update(candidate.files)

    rows = [[title, *map(cell, run.candidates)] for title, cell in _COMPARED_ROWS.items()]
    for name in sorted(changed_files)[:_FILES_COMPARED]:
        marks = ["changed" if name in candidate.files else "-" for candidate in run.candidates]
        rows.append([name, *marks])
    table(header, rows)
    if len(changed_files) > _FILES_COMPARED:
        say(f"and {len(changed_files) - _FILES_COMPARED} more files")
    say()
    print_decision(run)


def print_decision(run: RunView) -> None:
    """Print the test matrix, what went wrong with whom, and why the winner won."""
    matrix = matrix_rows(run)
    if matrix:
        table(matrix[0], matrix[1:])
        say()
    for remark in remarks(run):
        say(remark)
    if run.reason:
        say(run.reason, bold=True)
    reasons = judges_reasons(run)
    if reasons:
        say(reasons)
    disagreement = disagreement_lines(run)
    if disagreement:
        say("\n".join(["", *disagreement, ""]), fg="yellow")


def _print_findings(run: RunView) -> None:
    """Print what reviews have found, with the test of each fault that the result still has."""
    for review in run.reviews:
        price = f" (cost {cost(review)})" if review.known_cost_usd is not None else ""
        say(f"{review.in_words}{price}", bold=True)
    for finding in run.findings:
        say(f"  {finding.mark}: {finding.place}: {one_line(finding.summary, 400)}", fg=COLORS.get(finding.mark))
        for text in filter(None, (finding.evidence, finding.tally)):
            say(f"    {one_line(text, 400)}")
        if finding.mark == "confirmed":
            for line in finding.source.splitlines()[:_REPLY_LINES]:
                say(f"    | {line[:400]}".rstrip())
    if run.reviews or run.findings:
        say()


def _print_candidates(run: RunView) -> None:
    columns: dict[str, Callable[[CandidateView], str]] = {
        "": lambda candidate: "*" if candidate.id == run.winner else " ",
        "CANDIDATE": lambda candidate: candidate.id,
        "AGENT": lambda candidate: candidate.agent,
        "MODEL": lambda candidate: candidate.model_in_words or "-",
        "STEP": lambda candidate: candidate.step,
        "VERDICT": verdict,
        "TESTS": tests,
        "SIZE": size,
        "TIME": lambda candidate: duration(candidate.seconds),
        "TOKENS": tokens,
        "COST": cost,
    }
    if not run_kind(run.strategy).has_steps:
        del columns["STEP"]
    if run_kind(run.strategy).only_answers:
        del columns["SIZE"]
    if not any(candidate.model_in_words for candidate in run.candidates):
        del columns["MODEL"]
    if not any(candidate.tests.summary for candidate in run.candidates):
        del columns["TESTS"]
    rows = []
    for candidate in run.candidates:
        rows.append([cell(candidate) for cell in columns.values()])
    table(list(columns), rows)
    if len(run.calls) > 1 and run.tokens:
        say(f"   In all: {count(len(run.calls), 'call')}, tokens {tokens(run)}, cost {cost(run)}")


def _print_replies(run: RunView, whole: bool) -> None:
    """Print what each agent said. The result's reply and any question come last, where the eye falls."""
    has_questions = run.state == "needs_input"
    for candidate in sorted(
        run.candidates, key=lambda made: (has_questions and bool(made.question), made is run.result)
    ):
        # Where a reply is the question, it is printed once.
        if candidate.reply and not (candidate.question and candidate.reply.startswith(candidate.question)):
            most = _REPLY_LINES if candidate is run.result else _OTHER_REPLY_LINES
            _print_said(run, candidate, "says", candidate.reply, None if whole or candidate.is_answer else most)
        if candidate.question:
            _print_said(run, candidate, "asks" if has_questions else "asked", candidate.question, None)


def _print_said(run: RunView, candidate: CandidateView, verb: str, text: str, most_lines: int | None) -> None:
    lines = text.splitlines()
    shown = lines if most_lines is None else [line[:400] for line in lines[:most_lines]]
    is_alone = sum(bool(made.reply or made.question) for made in run.candidates) == 1
    speaker = candidate.agent if is_alone else f"{candidate.id} {candidate.agent}"
    say(f"{speaker} {verb}:", bold=verb == "asks")
    say("\n".join(f"  {line}".rstrip() for line in shown))
    if shown != lines:
        say(f"  (more in `syncmill logs {candidate.id}`)")
    say()


def _next_step(run: RunView) -> str | None:
    """Suggest what to type next."""
    taken_over = {candidate.taken_over_from for candidate in run.candidates}
    changed = next(
        (candidate.id for candidate in run.candidates if candidate.files and candidate.id not in taken_over), None
    )
    owner = Owner.parse(run.owner)
    room = owner.id if owner and owner.kind == "room" else None
    match run.state:
        case "needs_input":
            return f'syncmill continue {run.id} "your answer"'
        case "no_changes" if run_kind(run.strategy).only_answers:
            return f'syncmill continue {run.id} "another question", or with --edit, a task'
        case "failed" if run.rests_until and not owner:
            return f"syncmill continue {run.id} --wait goes on then, or give it to another agent with -a NAME"
        case "pending" | "no_changes" | "failed" if room:
            return f"syncmill room compare {room}, then syncmill room select {room} CANDIDATE, or another round"
        case "interrupted" if room:
            flag = " --remote" if run.remote else ""
            return f"syncmill room round {room}{flag} finishes this round"
        case "interrupted" if run.remote and not run.owner:
            return f"syncmill runs resume {run.id} goes on with it, or syncmill discard {run.id}"
        case "pending" if run.faults_of(run.winner):
            return f"syncmill review {run.id} --fix, or if the tests are wrong, syncmill apply {run.id}"
        case "pending" if run.published:
            return f"read {run.published}; syncmill continue {run.id} --from-pr answers its comments"
        case "pending" if run.pull_request:
            return f"syncmill diff {run.id}, then syncmill pr {run.id}"
        case "pending":
            return f"syncmill diff {run.id}, then syncmill apply {run.id}"
        case "applied" if run.left:
            return f"syncmill apply {run.id} takes the rest, and syncmill undo {run.id} takes the last part back"
        case "applied":
            return f"syncmill undo {run.id} takes it back"
        case "no_changes":
            return f'syncmill continue {run.id} "more detail"'
        case "failed" | "interrupted" if owner and run.strategy == "workflow":
            return f"syncmill logs {run.id}, then syncmill workflow resume {owner.id}"
        case "failed" | "interrupted" if changed:
            return f"syncmill logs {run.id}; the edits are kept: syncmill diff {changed}"
        case "failed" | "interrupted" | "running":
            return f"syncmill logs {run.id}"
    return None
