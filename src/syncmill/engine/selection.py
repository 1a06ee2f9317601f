"""Choosing the winner, in the run's selection mode."""

from collections.abc import Sequence
from functools import partial

from syncmill.engine import judge
from syncmill.engine.active import ActiveRun
from syncmill.engine.evidence import CrossTester
from syncmill.engine.ranking import explain, front_runners
from syncmill.model import Candidate, Evidence, Judgement

_WORKER = "evidence"
_REASONS_CHARACTERS = 4000


async def choose(run: ActiveRun, candidates: Sequence[Candidate | None]) -> Candidate | None:
    """The candidates come in priority order, which breaks every tie."""
    made = [candidate for candidate in candidates if candidate]
    if run.selection == "priority":
        first = next((each for each in made if each.status == "completed" and each.is_a_change), None)
        if first and not first.eligible:
            run.record(reason=f"{first.label} comes first in priority and fails the gate, so the run fails.")
            return None
    contenders = front_runners(made)
    if not contenders:
        return None
    evidence, ranked = None, contenders
    if run.selection in ("evidence", "judge") and len(contenders) > 1 and contenders[0].is_a_change:
        tester = CrossTester(run.workshop, run.examiner, run.start, partial(run.progress.show, _WORKER))
        evidence = await tester.gather(contenders)
        run.progress.finish(_WORKER, "")
        run.record(evidence=evidence)
        distinct = [each for each in contenders if each.id in evidence.contenders]
        ranked = sorted(distinct, key=lambda each: -evidence.votes(each.id))
        if run.selection == "judge" and len(ranked) > 1 and (chosen := await _ask_judge(run, ranked, evidence)):
            run.record(reason=f"{chosen.label} wins as the judge's choice of {len(ranked)} finalists.")
            return chosen
    if len(made) > 1:
        run.record(reason=explain(ranked[0], contenders, evidence))
    return ranked[0]


async def _ask_judge(run: ActiveRun, ranked: Sequence[Candidate], evidence: Evidence) -> Candidate | None:
    # A finalist's agent is known to work, and a new conversation does not know its own patch.
    agent = run.judge or next(agent for agent in run.agents if agent.name in {each.agent for each in ranked})
    finalists = judge.label_finalists(ranked)
    prompt = judge.brief(run.workshop, run.prompt, run.start, finalists, evidence)
    patches = {label: run.workshop.store.patch(run.start, each.commit) for label, each in finalists.items()}
    answer = await run.consult("judge", agent, prompt, patches)
    if answer is None:
        return None
    label, reasons = (
        (None, answer.failure.message) if answer.failure else judge.read_verdict(answer.text, list(finalists))
    )
    winner = finalists[label] if label else None
    labels = tuple((label, candidate.id) for label, candidate in finalists.items())
    run.record(judgement=Judgement(agent.name, labels, winner.id if winner else None, reasons[-_REASONS_CHARACTERS:]))
    if winner is None:
        run.notify(f"the judge, {agent.name}, gave no usable answer, so the evidence decides")
    return winner
