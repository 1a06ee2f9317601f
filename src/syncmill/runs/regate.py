"""Running the gate again on the candidates of a finished run."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.engine.ranking import front_runners, standing
from syncmill.engine.run import commit_with_users_tests
from syncmill.gate.gate import Gate
from syncmill.gate.verifier import Verifier
from syncmill.model import Candidate, Run
from syncmill.runs import states
from syncmill.runs.find import gate_of
from syncmill.runs.recover import holding_run
from syncmill.runs.request import settings_for
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.workspaces.provider import WorkspaceProvider


def gate_again(
    project: Project,
    run: Run,
    candidates: Sequence[Candidate],
    progress: Progress,
    *,
    commands: Sequence[str] = (),
    may_change_tests: bool = False,
) -> Run:
    """Give the candidates new verdicts, with no agent called, and have the run's winner follow from them."""
    for candidate in candidates:
        if candidate.status != "completed":
            raise Problem(
                f"{candidate.label} did not finish ({candidate.status})",
                f"`syncmill continue {candidate.id}` takes it further.",
            )
    request = replace(
        run.request,
        gate=tuple(commands) or run.request.gate,
        may_change_tests=may_change_tests or run.request.may_change_tests,
    )
    todays = replace(request, gate=request.gate or tuple(gate_of(project, run)))
    project = project.with_settings(settings_for(todays, project.settings))
    gate = project.settings.gate
    if not gate.commands:
        raise Problem("there is no gate to run", "Give one with `--gate`, or set `[gate] commands`.")
    if gate.commands != run.gate:
        # Verdicts from different gates cannot be compared.
        rivals = [rival for rival in project.run_store.candidates(run.id) if rival.checks or not run.kind.has_steps]
        candidates = [
            *candidates,
            *(rival for rival in rivals if rival.status == "completed" and rival not in candidates),
        ]
    store = Store(project)
    with holding_run(project, run.id, progress) as job, store.in_use():
        progress.begin(run.id, f"the gate of run {run.id}")
        workspaces = WorkspaceProvider(project, store, run.id, run.head, gate.commands, job)
        verifier = Verifier(
            workspaces, commit_with_users_tests(project.run_store, run), Gate(workspaces, gate.commands), run.task
        )
        examined = run_interruptibly(_examine(verifier, run, candidates, progress))
        with project.database.transaction():
            for candidate in examined:
                project.run_store.save_candidate(candidate)
            baseline = verifier.baseline.result.checks
            run = project.run_store.update_run(run.id, gate=gate.commands, baseline=baseline, request=request)
            return _with_usable_winner(project, run, gate.may_change_tests)


async def _examine(
    verifier: Verifier, run: Run, candidates: Sequence[Candidate], progress: Progress
) -> list[Candidate]:
    await verifier.baseline.measure(partial(progress.show, "baseline"), "again-base")
    verifier.baseline.require_usable("no verdict was changed")
    progress.finish("baseline", verifier.baseline.in_words)
    examined = []
    for candidate in candidates:
        candidate = await verifier.examine(
            candidate,
            partial(progress.show, candidate.label),
            conflicts=run.conflicts,
            label=f"again-{candidate.number}",
            afresh=True,
        )
        progress.finish(candidate.label, candidate.outcome)
        examined.append(candidate)
    return examined


def _was_gated_by(commands: Sequence[str], candidate: Candidate) -> bool:
    return [check.command for check in candidate.checks if not check.users_own] == list(commands)


def _with_usable_winner(project: Project, run: Run, may_change_tests: bool) -> Run:
    """Pick the winner anew if the verdicts now speak for another, or for none. The user's own choice stands."""
    is_open = run.state in ("pending", "failed", "no_changes") and run.decided_by != "user"
    if not is_open or run.kind.owner_picks_winner:
        return run
    candidates = project.run_store.candidates(run.id)
    current = next((candidate for candidate in candidates if candidate.id == run.winner), None)
    gated = [candidate for candidate in candidates if _was_gated_by(run.gate, candidate)]
    runners = front_runners(gated, may_change_tests)
    winner = max(runners, key=standing, default=None)
    # The evidence that chose the winner stands, unless the new verdicts put another before it.
    if current == winner or (current and winner and current in runners and standing(current) == standing(winner)):
        return run
    project.run_store.update_run(run.id, evidence=None, judgement=None)
    if winner is None:
        return states.set_winner(project, run.id, None, "No result is usable, now that the gate has run again.", None)
    return states.set_winner(project, run.id, winner, f"{winner.label} wins, now that the gate has run again.", "gate")
