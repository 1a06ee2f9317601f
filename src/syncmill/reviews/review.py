"""Having agents review a change, as a run of its own kind."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from syncmill.agents.driver import Prompt
from syncmill.engine.executor import Cluster
from syncmill.engine.late_messages import hear_out
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate, Run, RunRequest
from syncmill.model.findings import Change, Finding, Review, Reviewer
from syncmill.reviews.brief import review_request, second_request
from syncmill.reviews.proving import Prover
from syncmill.reviews.reply import Claim, Garbled, read_claims
from syncmill.reviews.together import put_together
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.start import start
from syncmill.runs.start_point import StartPoint
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy
from syncmill.system.problem import Problem
from syncmill.system.tasks import in_thread, together
from syncmill.system.text import count, name_some
from syncmill.workspaces.capture.edits import with_commit

_NO_GATE = "no gate runs tests, so no finding can be confirmed; give one with `--gate`, or run `syncmill init`"


class _Reading(NamedTuple):
    """What could be made of one reviewer's replies."""

    claims: Sequence[Claim] = ()
    flaw: str = ""
    """Why they are no review."""


def review(project: Project, change: Change, request: RunRequest, cluster: Cluster | None, progress: Progress) -> Run:
    """Review a change, and return the run however it ends. Its `review` has the findings, and its base is the change.

    The request names the reviewers and the limits. Its prompt, which may be empty, says what to look at most.
    """
    store = Store(project)
    if not store.differences(change.base, change.commit):
        raise Problem(f"there is nothing to review in {change.title}", "Name a run, or a branch with `--base`.")

    def keep_the_change(run: Run) -> None:
        store.retain(run.id, "before", change.base)
        project.run_store.update_run(run.id, review=Review(change))

    plan = _plan(project, change, request, cluster)
    return start(plan, progress, lambda _: StartPoint(change.commit, change.head), keep_the_change)


def _plan(project: Project, change: Change, request: RunRequest, cluster: Cluster | None) -> RunPlan:
    """Find the reviewers: those that are named, or else every agent but the change's authors."""
    task = f"Review {change.title}.\n\n{request.prompt}".strip()
    request = structs.replace(request, prompt=task, base=None, base_commit=None, roles=(), selection="evidence")
    strategy = Strategy("review", "review a change", partial(_play, change), lambda agents, _: 2 * agents)
    plan = resolve(project, request, cluster, strategy=strategy)
    others = [agent for agent in plan.lineup.agents if agent.name not in change.authors]
    if others and not request.agents:
        plan = plan.with_agents(others)
    return replace(plan, briefing=replace(plan.briefing, asks_for_lessons=False), is_remembered=False)


async def _play(change: Change, run: ActiveRun) -> Candidate | None:
    _say_what_limits_it(run, change)
    prompt = await in_thread(review_request, run, change)
    asked = await together(_ask(run, change, position, prompt) for position in range(len(run.agents)))
    ids = [candidate.id for candidate in asked if candidate]
    run.askers = []  # a review that stops to ask is reported as unfinished
    # No message may change a review once its tests are being run.
    await hear_out(run, next(filter(None, asked), None))
    run.askers = []
    latest = {candidate.id: candidate for candidate in run.run_store.candidates(run.id)}
    readings = [(latest[name], _read(run, latest[name])) for name in ids]

    prover = Prover(run, change)
    findings: list[Finding] = []
    for candidate, reading in readings:
        findings += await prover.prove(candidate, reading.claims)
    faults, with_tests = await put_together(run, prover, findings)
    reviewers = tuple(
        Reviewer(candidate.agent, candidate.id, reading.flaw, candidate.agent in change.authors)
        for candidate, reading in readings
    )
    result = Review(change, reviewers, faults)
    if with_tests:
        tests = _save_tests(run, with_tests, result.confirmed[0].agent, len(latest) + 1)
        result = structs.replace(result, with_tests=with_tests, tests_candidate=tests.id)
    run.record(review=result, reason=result.in_words)
    if any(finding.commit for finding in findings):
        run.progress.finish("tests", f"{len(result.confirmed)} of {count(len(result.findings), 'finding')} confirmed")
    return next((candidate for candidate, reading in readings if not reading.flaw), None)


def _say_what_limits_it(run: ActiveRun, change: Change) -> None:
    known = run.baseline.result
    if not run.baseline.test_commands:
        run.notify(_NO_GATE)
    elif not known.has_report:
        run.notify("the gate reports no single tests, so findings are judged by its exit code and its output")
    if not known.is_green:
        failed = [name for name, test in known.tests.items() if test.outcome == "failed"]
        failed = failed or [f"`{check.command}`" for check in known.checks if not check.passed]
        run.notify(f"the gate fails on the change without any reviewer's test: {name_some(failed, 5)}")
    for name in dict.fromkeys(agent.name for agent in run.agents if agent.name in change.authors):
        run.notify(f"{name} wrote this change, and reviews it in a fresh conversation")


async def _ask(run: ActiveRun, change: Change, position: int, prompt: Prompt) -> Candidate | None:
    """Have one agent review, and ask once more if its reply cannot be read. Return None if the budget is spent."""
    step = f"review/{position + 1}"
    with run.agent_context(run.agents[position]) as context:
        context.committed = change.base  # so that `git diff` there shows the change
        candidate = await run.attempt(step, context, prompt, gate=False, is_discussion=True)
        if candidate is None or candidate.failure or not (flaw := _read(run, candidate).flaw):
            return candidate
        run.progress.say(f"[{candidate.label}] {flaw}; it is asked once more")
        again = await run.attempt(f"{step}/again", context, second_request(flaw), gate=False, is_discussion=True)
        return again or candidate


def _read(run: ActiveRun, candidate: Candidate) -> _Reading:
    """Read the last of a reviewer's replies that is a review. A later one may only answer a message."""
    calls = [call for call in run.run_store.calls(run.id) if call.candidate == candidate.id and not call.failure]
    flaw = ""
    for call in reversed(calls):
        try:
            return _Reading(read_claims(call.reply, run.trees.files(candidate.commit)))
        except Garbled as why:
            flaw = f"its reply is garbled: {why}"
    return _Reading(flaw=candidate.outcome if candidate.failure or not flaw else flaw)


def _save_tests(run: ActiveRun, commit: str, agent: str, number: int) -> Candidate:
    """Make a candidate of the confirmed tests, which the user can read, run and apply like any other."""
    candidate = Candidate(run.id, number, "confirmed tests", agent, commit, 0, time.time(), status="completed")
    return run.run_store.save_candidate(with_commit(run.store, candidate, commit, run.base))
