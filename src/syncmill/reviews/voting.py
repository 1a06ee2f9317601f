"""Reviewing a run's winner before the run ends, and running the confirmed tests on its rivals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from syncmill.engine.progress import Progress
from syncmill.engine.ranking import front_runners, standing
from syncmill.engine.run import ActiveRun
from syncmill.gate.gate import GateRequest
from syncmill.model import Candidate, Evidence, Run, RunRequest, Usage, run_kind
from syncmill.model.findings import Change, Finding
from syncmill.model.votes import Vote
from syncmill.reviews.changes import candidate_change
from syncmill.reviews.limits import with_what_is_left
from syncmill.reviews.stored import latest_review_of
from syncmill.runs.plan import RunPlan, resolve
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread, run_interruptibly
from syncmill.system.text import count, one_line

_WORKER = "findings"


class _InnerProgress(Progress):
    """Shows a review's progress as that of the run which it is part of, whose job it stays."""

    def __init__(self, outer: Progress) -> None:
        self._outer = outer

    def say(self, text: str) -> None:
        self._outer.say(text)

    def show(self, worker: str, activity: str, usage: Usage | None = None) -> None:
        self._outer.show(worker, activity, usage)

    def finish(self, worker: str, outcome: str) -> None:
        self._outer.finish(worker, outcome)


def with_review(plan: RunPlan) -> RunPlan:
    """Add the review of the winner to a plan whose request asks for one."""
    request = plan.request
    if request.reviewers:
        # A wrong name must be refused before any agent is paid.
        resolve(plan.project, RunRequest(request.prompt, agents=request.reviewers), plan.cluster)
    elif not request.review:
        return plan
    return replace(plan, request=structs.replace(request, review=True), second_look=partial(_review_and_vote, plan))


def _review_and_vote(plan: RunPlan, run: ActiveRun, winner: Candidate) -> Candidate:
    """Review the winner, and then each rival that the confirmed tests put in its place."""
    rivals = _rivals(run, winner)
    evidence = run.run_store.find(run.id).evidence or Evidence()
    votes: list[Vote] = []
    run.record(votes=())
    reviewed = set()
    while winner.is_a_change and winner.id not in reviewed:
        reviewed.add(winner.id)
        change = candidate_change(run.project, run.run_store.find(run.id), winner)
        if plan.request.issue:
            change = structs.replace(change, purpose=run.task)
        review = review_within(plan, run, change)
        if review is None or review.review is None:
            break
        votes += cast_votes(run, [Vote(review.id, finding) for finding in review.review.confirmed], rivals)
        run.record(votes=tuple(votes))
        winner = _elect(run, winner, front_runners(rivals, run.may_change_tests), votes, evidence)
    return winner


def _rivals(run: ActiveRun, winner: Candidate) -> list[Candidate]:
    """List the candidates that are whole answers to the task, the winner among them."""
    made = run.run_store.candidates(run.id)
    if run_kind(run.strategy).has_steps:
        evidence = run.run_store.find(run.id).evidence
        made = [rival for rival in made if rival.id in (evidence.contenders if evidence else (winner.id,))]
    finished = [rival for rival in made if rival.status == "completed" and rival.is_a_change]
    return [rival for rival in finished if rival.id == winner.id or not run.predates_the_answer(rival)]


def review_within(plan: RunPlan, run: ActiveRun, change: Change) -> Run | None:
    """Have a change reviewed within a run's limits. If it cannot be, the run keeps its result, and says so."""
    from syncmill.reviews.review import review  # most runs have no review

    project = plan.project
    earlier = latest_review_of(project, change.candidate or "")
    if earlier and earlier.base == change.commit:  # it was paid for before a resume
        return earlier
    asked = plan.request
    request = RunRequest(
        agents=asked.reviewers,
        excluded=() if asked.reviewers else asked.excluded,
        team=None if asked.reviewers else asked.team,
        gate=asked.gate,
        timeout=asked.timeout,
        sandbox=asked.sandbox,
        writable=asked.writable,
        no_continue=asked.no_continue,
        remote=asked.remote,
        wait=asked.wait,
        part_of=run.id,
    )
    try:
        request = with_what_is_left(project, request, project.settings.budget, [run.id])
        made = review(project, change, request, plan.cluster, _InnerProgress(run.progress))
    except Problem as problem:
        run.notify(f"{change.candidate} is not reviewed: {one_line(problem.cause, 400)}")
        return None
    if made.state == "interrupted":
        raise KeyboardInterrupt
    if made.state != "no_changes":
        run.notify(f"{change.candidate} is not reviewed, since review {made.id} has failed: {made.reason}")
        return None
    return made


def cast_votes(run: ActiveRun, votes: Sequence[Vote], candidates: Sequence[Candidate]) -> list[Vote]:
    """Run each finding's test, as its reviewer wrote it, on each of these candidates."""

    async def cast_all() -> list[Vote]:
        async with run.executor.open(run.notify):
            return [await _cast(run, vote, number, candidates) for number, vote in enumerate(votes, 1)]

    cast = run_interruptibly(cast_all()) if votes else []
    run.progress.finish(_WORKER, "")
    return cast


async def _cast(run: ActiveRun, vote: Vote, number: int, candidates: Sequence[Candidate]) -> Vote:
    review = run.run_store.get(vote.review)
    for candidate in candidates:
        failure: str | None
        if review and review.review and review.review.change.commit == candidate.commit:
            failure = "the review saw it fail"
        else:
            failure = await _failure(run, vote.finding, candidate, f"finding-{vote.review}.{number}")
        if failure is None:
            vote = structs.replace(vote, passed_by=(*vote.passed_by, candidate.id))
        else:
            vote = structs.replace(vote, failures={**vote.failures, candidate.id: one_line(mask(failure, run.secrets))})
    return vote


async def _failure(run: ActiveRun, finding: Finding, candidate: Candidate, label: str) -> str | None:
    """Say why a candidate does not pass a finding's test, or return None if it does."""
    assert finding.commit
    written = await in_thread(run.trees.files, finding.commit)
    commit = await in_thread(run.trees.edited, candidate.commit, {path: written[path] for path in finding.test_files})
    request = GateRequest(
        commit,
        f"{label}-on-{candidate.number}",
        lambda _: run.progress.show(_WORKER, f"running {finding.test} on {candidate.id}"),
        installs=candidate.installs,
        commands=run.baseline.test_commands,
        only=finding.tests,
        is_experiment=True,
    )
    result = await run.executor.check(request)
    for name in finding.failing:
        command = result.of(name)
        test = result.tests.get(name)
        if command:
            if not command.check.passed:
                return command.check.summary
        elif test is None:
            return "the test did not run"
        elif test.outcome != "passed":
            return test.message.partition("\n")[0] or test.outcome
    return None


def _elect(
    run: ActiveRun, winner: Candidate, runners: Sequence[Candidate], votes: Sequence[Vote], evidence: Evidence
) -> Candidate:
    """Return the rival that the confirmed tests put before the winner, or else the winner.

    A rival that does less of the task has fewer faults too. So it must stand as well by its own gate, and be ahead
    when the candidates' new tests are counted with the findings'.
    """

    def passed(candidate: Candidate) -> int:
        return sum(candidate.id in vote.passed_by for vote in votes)

    same_files_as = dict(evidence.duplicates)

    def total(candidate: Candidate) -> int:
        return passed(candidate) + evidence.votes(same_files_as.get(candidate.id, candidate.id))

    def score(candidate: Candidate) -> float:
        return evidence.scores[candidate.id].total if candidate.id in evidence.scores else float("-inf")

    better = [
        rival
        for rival in runners
        if standing(rival) >= standing(winner) and passed(rival) > passed(winner) and total(rival) > total(winner)
    ]
    if not better:
        return winner
    chosen = max(better, key=lambda rival: (total(rival), score(rival)))
    reason = (
        f"{chosen.label} wins after the review: it passes {passed(chosen)} of {count(len(votes), 'confirmed test')}, "
        f"and {winner.label}, which led until then, passes {passed(winner)}."
    )
    run.record(reason=reason, decided_by="tests", judgement=None)
    return chosen
