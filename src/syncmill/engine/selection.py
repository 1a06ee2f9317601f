"""Choosing the winner, in the run's selection mode."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from syncmill.engine import judge, reasons
from syncmill.engine.agreement import SourceChange, source_change
from syncmill.engine.ranking import front_runners, standing
from syncmill.engine.run import ActiveRun
from syncmill.engine.score import Entrant, Record, score
from syncmill.gate.cross_test import CrossTester
from syncmill.model import Candidate, Evidence, Judgement, Score
from syncmill.state.tallies import choices
from syncmill.system.tasks import in_thread, together

_WORKER = "evidence"
_REASONS_CHARACTERS = 4000


async def choose(run: ActiveRun, candidates: Sequence[Candidate | None]) -> Candidate | None:
    """Pick the winner, and record why. The candidates come in priority order, which decides between equal scores."""
    if run.askers:
        return None
    # What was made before the user answered a question is only a guess.
    made = [candidate for candidate in candidates if candidate and not run.predates_the_answer(candidate)]
    if run.selection == "priority" and not any(candidate.is_answer for candidate in made):
        first = next(
            (candidate for candidate in made if candidate.status == "completed" and candidate.is_a_change), None
        )
        if first and not first.eligible:
            run.record(reason=f"{first.label} comes first in priority and fails the gate, so the run fails.")
            return None
    runners = front_runners(made, run.may_change_tests)
    if run.selection in ("evidence", "judge") and len(runners) > 1 and runners[0].is_a_change:
        return await _choose_on_evidence(run, runners, made)
    return choose_by_gate(run, made)


def choose_by_gate(run: ActiveRun, made: Sequence[Candidate]) -> Candidate | None:
    """Pick the first of those that stand best by their own gates."""
    if run.askers:
        return None
    runners = front_runners(made, run.may_change_tests)
    if not runners:
        run.record(reason=reasons.without_winner(made))
        return None
    winner = max(runners, key=standing)
    if len(made) > 1:
        reason = reasons.by_standing(winner, runners, made)
        run.record(reason=reason.text, decided_by=reason.decided_by)
    return winner


async def _choose_on_evidence(run: ActiveRun, runners: Sequence[Candidate], made: Sequence[Candidate]) -> Candidate:
    await run.baseline.settled()  # A resumed run may have had no candidate left to judge.
    tester = CrossTester(run.workspaces, run.verifier, run.task, partial(run.progress.show, _WORKER))
    evidence = await tester.gather(runners)
    run.progress.finish(_WORKER, "")
    contenders = [candidate for candidate in runners if candidate.id in evidence.contenders]
    evidence = replace(evidence, scores=await _scores(run, contenders, made, evidence))
    ranked = sorted(contenders, key=lambda candidate: -evidence.scores[candidate.id].total)
    run.record(evidence=evidence)
    chosen = await _ask_judge(run, ranked, evidence) if run.selection == "judge" and len(ranked) > 1 else None
    if chosen:
        run.record(reason=f"{chosen.label} wins as the judge's choice of {len(ranked)} finalists.", decided_by="judge")
    else:
        reason = reasons.by_score(ranked, evidence)
        run.record(reason=reason.text, decided_by=reason.decided_by)
    winner = chosen or ranked[0]
    if disagreement := tester.disagreement(evidence, winner.id):
        run.record(evidence=replace(evidence, disagreement=disagreement))
    return winner


async def _scores(
    run: ActiveRun, contenders: Sequence[Candidate], made: Sequence[Candidate], evidence: Evidence
) -> dict[str, Score]:
    # A patch that lost at the gate still shows where its agent found the fault, and how it would mend it.
    finished = [candidate for candidate in made if candidate.status == "completed" and candidate.substance == "code"]
    witnesses = {candidate.id: candidate for candidate in (*finished, *contenders) if candidate.is_a_change}
    read = await together(in_thread(_source_change, run, candidate) for candidate in witnesses.values())
    changes = dict(zip(witnesses, read, strict=True))
    records = choices(run.project)
    entrants = [
        Entrant(
            candidate.id,
            changes[candidate.id],
            Record(records[candidate.agent]["decided"], records[candidate.agent]["chosen"]),
            candidate.fixed_count,
            has_scratch=bool(candidate.scratch),
            changes_tests=candidate.verdict == "edits_tests" or bool(candidate.weakening),
        )
        for candidate in contenders
    ]
    return score(entrants, changes, evidence.suites)


def _source_change(run: ActiveRun, candidate: Candidate) -> SourceChange:
    layout = run.verifier.finder.layout_of(candidate.files)
    patch = run.store.patch(run.start, candidate.commit, "--unified=0")
    return source_change(patch.decode(errors="replace"), layout, candidate.scratch)


async def _ask_judge(run: ActiveRun, ranked: Sequence[Candidate], evidence: Evidence) -> Candidate | None:
    # A finalist's agent is known to work, and a new conversation does not know its own patch.
    authors = [run.agent_of(candidate) for candidate in ranked]
    agent = run.judge or next(agent for agent in run.agents if agent in authors)
    finalists = judge.label_finalists(ranked)
    prompt = judge.brief(run.workspaces, run.task, run.start, finalists, evidence)
    patches = {label: run.store.patch(run.start, finalist.commit) for label, finalist in finalists.items()}
    answer = await run.consult("judge", agent, prompt, patches)
    if answer is None:
        return None
    label, said = (None, answer.failure.message) if answer.failure else judge.read_verdict(answer.text, list(finalists))
    winner = finalists[label] if label else None
    labels = tuple((label, candidate.id) for label, candidate in finalists.items())
    run.record(judgement=Judgement(agent.name, labels, winner.id if winner else None, said[-_REASONS_CHARACTERS:]))
    if winner is None:
        run.notify(f"the judge, {agent.name}, gave no usable answer, so the evidence decides")
    return winner
