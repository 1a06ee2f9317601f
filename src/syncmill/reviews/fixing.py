"""Fixing what a review has confirmed: ordinary runs that start with its tests, for a bounded number of rounds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.briefing import shortened
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.jobs import Jobs
from syncmill.model import Candidate, Run, RunRequest, run_of
from syncmill.model.findings import Change, Review
from syncmill.model.votes import Vote
from syncmill.reviews.duplicates import proof_key
from syncmill.reviews.limits import LimitReached, with_what_is_left
from syncmill.reviews.stored import confirmed_so_far, latest_review_of
from syncmill.reviews.together import union
from syncmill.reviews.voting import cast_votes, review_within, with_review
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.find import find_candidate
from syncmill.runs.follow_up import FollowUp
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.request import settings_for
from syncmill.runs.resume import resume_run
from syncmill.runs.start import start
from syncmill.runs.start_point import StartPoint, from_checkout
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Edits, Trees
from syncmill.state import announcements
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count, name_some

_OUTPUT_CHARACTERS = 4000
_INSTRUCTIONS = (
    "Each fault below has a test that is in your files now, and that fails. Change the code so that these tests pass, "
    "and keep the rest of the work as it is. Do not change, skip or remove the tests. If one of them asks for "
    "something wrong, leave it failing and say why."
)


def fix(
    project: Project,
    review: Run,
    request: RunRequest,
    rounds: int,
    cluster: Cluster | None,
    progress: Progress,
    *,
    is_review_paid_now: bool,
) -> Run:
    """Fix a review's confirmed findings. Return the last fix that has a result, or the first if none has.

    Each round but the last has its result reviewed in turn. The request's limits cover every round, and the first
    review too if it was made for this. Return the review if they leave no room for a fix.
    """
    limits = settings_for(request, project.settings).budget
    spenders = [review.id] if is_review_paid_now else []
    votes = to_fix(project, review)
    change = _of(review).change
    latest = review
    # A detached job goes by the id of the review that it began with, and `stop` must still find it by that.
    with Jobs(project.database).claim(run_subject(review.id)):
        announcements.withdraw(project.database, review.id)
        try:
            for number in range(1, rounds + 1):
                limited = with_what_is_left(project, request, limits, spenders)
                limited = structs.replace(limited, review=number < rounds)
                made = _fix_once(project, change, votes, limited, cluster, progress)
                announcements.withdraw(project.database, made.id)
                if latest is not review and made.state == "failed":
                    project.run_store.choose(latest.id)
                    _add_notice(project, latest, f"round {number}, run {made.id}, fixed no more", progress)
                    break
                latest = made
                if made.winner is None:
                    break
                spenders.append(made.id)
                change = _change_after(change, find_candidate(project, made, None))
                votes = _with_later_findings(project, made.votes, made.winner)
                if not _open(votes, made.winner):
                    break
                request = structs.replace(request, agents=())
        except Problem as problem:
            if latest is review and not isinstance(problem, LimitReached):
                raise
            _add_notice(project, latest, f"{problem.cause}, so nothing more is fixed", progress)
        finally:
            announcements.note_start(project.database, latest, project.terminal)
            announcements.note_end(project.database, latest)
    if latest is not review and not _of(review).is_whole:
        _add_notice(project, latest, f"review {review.id} is incomplete, since a reviewer gave none", progress)
    return project.run_store.find(latest.id)


def to_fix(project: Project, review: Run) -> list[Vote]:
    """List what a fix must answer for: a review's confirmed findings, and any others that its subject was tried on."""
    found = _of(review)
    earlier = [vote for vote in confirmed_so_far(project, found.change.candidate) if vote.review != review.id]
    distinct: dict[tuple[str, bool], Vote] = {}
    for vote in [*earlier, *(Vote(review.id, finding) for finding in found.confirmed)]:
        distinct.setdefault((proof_key(vote.finding), found.change.candidate in vote.passed_by), vote)
    return list(distinct.values())


def has_work(project: Project, review: Run) -> bool:
    """True if a confirmed test fails on what this review looked at."""
    is_finished = review.review is not None and review.review.has_result
    return is_finished and bool(_open(to_fix(project, review), _of(review).change.candidate))


def review_with_work(project: Project, store: Store, change: Change) -> Run | None:
    """Return the latest review of just this change that has left something to fix."""
    for run in project.run_store.reviews():
        if not (run.review and run.review.has_result):
            continue
        seen = run.review.change
        if (seen.candidate, seen.pull) != (change.candidate, change.pull):
            continue
        is_same = store.tree(seen.base) == store.tree(change.base) and store.tree(seen.commit) == store.tree(
            change.commit
        )
        if is_same and has_work(project, run):
            return run
    return None


def require_fixable(project: Project, change: Change) -> None:
    """Refuse a change that no run could build on."""
    if change.pull is not None:
        raise Problem(
            f"a fix starts from your files, and pull request {change.pull} is not among them",
            "Check its branch out, and then use `syncmill review --base REF --fix`.",
        )
    if change.candidate is None:
        return
    run = project.run_store.find(run_of(change.candidate))
    candidate = find_candidate(project, run, change.candidate)
    # A fix is judged beside the candidate, so its verdict would hide what is wrong with that.
    if candidate.id not in (run.winner, run.applied) and (not candidate.eligible or candidate.weakening):
        raise Problem(
            f"{candidate.label} cannot be built on ({candidate.outcome})",
            f"`syncmill continue {candidate.id}` mends that first, or `syncmill select {candidate.id}` accepts it.",
        )


def resume_with_reviews(project: Project, run: Run, cluster: Cluster | None, progress: Progress) -> Run:
    """Play an interrupted run again, with the review that it was to have or the findings that it was to fix."""
    if run.strategy != "fix":
        return resume_run(project, run, cluster, progress, with_review)
    return resume_run(project, run, cluster, progress, partial(_as_fix, votes=run.votes, change=None))


def _of(review: Run) -> Review:
    assert review.review
    return review.review


def _open(votes: Sequence[Vote], candidate: str | None) -> list[Vote]:
    return [vote for vote in votes if candidate not in vote.passed_by]


def _with_later_findings(project: Project, votes: Sequence[Vote], candidate: str) -> list[Vote]:
    review = latest_review_of(project, candidate)
    return to_fix(project, review) if review else list(votes)


def _add_notice(project: Project, run: Run, notice: str, progress: Progress) -> None:
    project.run_store.update_run(run.id, notices=(*project.run_store.find(run.id).notices, notice))
    progress.say(notice)


def _change_after(change: Change, fixed: Candidate) -> Change:
    """Describe a change together with its fix."""
    authors = tuple(dict.fromkeys((*change.authors, fixed.agent)))
    return structs.replace(
        change, commit=fixed.commit, title=f"candidate {fixed.id}", authors=authors, candidate=fixed.id
    )


def _fix_once(
    project: Project,
    change: Change,
    votes: Sequence[Vote],
    request: RunRequest,
    cluster: Cluster | None,
    progress: Progress,
) -> Run:
    """Make one run: a follow-up if the change is a candidate, and otherwise one that starts from the checkout."""
    faults = _open(votes, change.candidate)
    known = Trees(Store(project)).files(change.commit)  # a reviewer's own words must not become the user's task
    reviews = name_some(dict.fromkeys(vote.review for vote in faults))
    places = name_some(dict.fromkeys(vote.finding.file for vote in faults if vote.finding.file in known), 3)
    subject = f"Fix {count(len(faults), 'fault')}{f' in {places}' if places else ''}"
    request = structs.replace(request, prompt=f"{subject}, confirmed by review {reviews}")
    follow_up = None
    if change.candidate:
        parent = project.run_store.find(run_of(change.candidate))
        follow_up = FollowUp(project, parent, find_candidate(project, parent, change.candidate), request, cluster)
        plan = follow_up.plan
    else:
        plan = resolve(project, structs.replace(request, strategy="route"), cluster)
    held = {vote.review for vote in parent.votes} if follow_up and parent.strategy == "fix" else set()

    def find_start(store: Store) -> StartPoint:
        point = follow_up.find_start(store) if follow_up else from_checkout(store)
        return _with_tests(project, store, point, [vote for vote in faults if vote.review not in held])

    def keep_votes(run: Run) -> None:
        store = Store(project)
        for number, vote in enumerate(votes, 1):
            store.retain(run.id, f"finding-{number}", vote.finding.commit or run.base)
        project.run_store.update_run(run.id, votes=tuple(votes))

    run = start(_as_fix(plan, votes, change), progress, find_start, keep_votes)
    return follow_up.conclude(run, progress) if follow_up else run


def _with_tests(project: Project, store: Store, point: StartPoint, votes: Sequence[Vote]) -> StartPoint:
    """Add the tests of these findings to the files that a run starts from."""
    trees = Trees(store)
    start = point.start or point.base
    conflicts = list(point.conflicts)
    edits: Edits = {}
    for name in dict.fromkeys(vote.review for vote in votes):
        found = _of(project.run_store.find(name))
        merge = merge_trees(store, found.change.commit, start, found.with_tests or found.change.commit)
        conflicts += merge.conflicts
        if merge.conflicts:
            continue
        before = trees.files(start)
        after = trees.files(merge.tree)
        for path in trees.changed(start, merge.tree):
            # Two reviews may have added their tests at one place.
            edits[path] = union(store, trees, before.get(path), edits.get(path), after[path])
    if conflicts:
        raise Problem(
            f"your files conflict with what was reviewed, or with its tests: {name_some(conflicts)}",
            "Review the work again as it is now, or have `syncmill continue` merge a run's result first.",
        )
    return point._replace(
        start=store.commit(store.tree(trees.edited(start, edits)), "With the confirmed tests", point.base)
    )


def _as_fix(plan: RunPlan, votes: Sequence[Vote], change: Change | None) -> RunPlan:
    """Give a plan the findings as its task, and their tests as the judge of its winner."""
    task = _task(_open(votes, plan.request.follows), change.purpose if change else "")
    return replace(
        plan,
        strategy=plan.strategy._replace(name="fix"),
        briefing=replace(plan.briefing, context=[*task, *plan.briefing.context]),
        second_look=partial(_judge, plan, votes, change),
    )


def _task(faults: Sequence[Vote], purpose: str) -> Prompt:
    parts: list[str | Quoted] = [_INSTRUCTIONS]
    for vote in faults:
        finding = vote.finding
        output = shortened(finding.output, _OUTPUT_CHARACTERS)
        parts.append(
            Quoted(f"## {finding.place}: {finding.summary}\nIts test is in {', '.join(finding.tests)}:\n{output}")
        )
    if purpose:
        parts += ["What the work is for:", Quoted(purpose)]
    return parts


def _judge(
    plan: RunPlan, votes: Sequence[Vote], change: Change | None, run: ActiveRun, winner: Candidate
) -> Candidate | None:
    """Let a fix win only if it mends a fault and leaves the confirmed tests as they are. Then have it reviewed."""
    faults = _open(votes, plan.request.follows)
    cast = cast_votes(run, votes, [winner])
    run.record(votes=tuple(cast))
    tests = {path for vote in votes for path in vote.finding.test_files}
    rewritten = tests.intersection(winner.edited_tests)
    if rewritten and (winner.weakening or winner.verdict == "edits_tests"):
        run.record(reason=f"{winner.label} changes the confirmed tests in {name_some(sorted(rewritten))}.")
        return None
    left = _open(cast, winner.id)
    if len(left) >= len(faults):
        run.record(reason=f"{winner.label} fixes no confirmed finding.")
        return None
    fixed = len(cast) - len(left)
    run.record(reason=f"{winner.label} fixes {fixed} of {count(len(cast), 'confirmed finding')}.")
    # With findings left, the next round has its task already.
    if change and plan.request.review and not left:
        review_within(plan, run, _change_after(change, winner))
    return winner
