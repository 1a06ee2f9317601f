"""Each agent's record in a project. A run's share is added to the stored totals when the run is pruned."""

from collections import Counter, defaultdict

from syncmill.model import Candidate, Run, Usage
from syncmill.state.database import encode
from syncmill.state.project import Project

Tallies = defaultdict[str, Counter[str]]
"""Counts by agent. Time is in milliseconds, and money in millionths of a dollar."""


def _stored(project: Project) -> Tallies:
    query = "SELECT json_array(agent, json(record)) FROM tallies WHERE project = ?"
    rows = project.database.records(tuple[str, dict[str, int]], query, project.id)
    return defaultdict(Counter, {agent: Counter(counts) for agent, counts in rows})


def _by_agents(project: Project, run: Run) -> list[Candidate]:
    """List a run's candidates, but for the user's own."""
    return [candidate for candidate in project.run_store.candidates(run.id) if not candidate.edited_from]


def _add_choice(tallies: Tallies, project: Project, run: Run) -> None:
    """Count whose work the user took, or turned down. A run that is still waiting says nothing."""
    if run.state not in ("applied", "discarded") or not run.kind.is_agents_work:
        return
    candidates = _by_agents(project, run)
    if run.applied and all(candidate.id != run.applied for candidate in candidates):
        return  # the user's own version neither takes an agent's work nor turns it down
    same_patch = dict(run.evidence.duplicates) if run.evidence else {}
    taken = same_patch.get(run.applied or "", run.applied)
    chosen = {candidate.agent for candidate in candidates if same_patch.get(candidate.id, candidate.id) == taken}
    finished = [made for made in candidates if made.status == "completed" and not (made.question or made.cut_off_by)]
    for agent in {candidate.agent for candidate in finished} | chosen:
        tallies[agent].update(decided=1, chosen=int(agent in chosen))


def choices(project: Project) -> Tallies:
    """Return the counts `decided` and `chosen` of each agent, without reading every run's calls."""
    tallies = _stored(project)
    for run in project.run_store.runs("applied", "discarded"):
        _add_choice(tallies, project, run)
    return tallies


def _add(tallies: Tallies, project: Project, run: Run) -> None:
    _add_choice(tallies, project, run)
    candidates = _by_agents(project, run) if run.kind.is_agents_work else []
    for agent in {candidate.agent for candidate in candidates}:
        own = [candidate for candidate in candidates if candidate.agent == agent]
        # One that broke down where there is a gate has not passed it, unless it was cut off.
        judged = [candidate for candidate in own if not candidate.cut_off_by]
        gated = [c for c in judged if c.checks or (run.gate and c.status in ("failed", "timeout"))]
        tallies[agent].update(
            runs=1,
            runs_cut_off=int(not judged and all(made.id not in (run.applied, run.winner) for made in own)),
            attempts=len(own),
            gated=len(gated),
            passed=sum(candidate.is_clean_pass and bool(candidate.files) for candidate in gated),
            won=sum(candidate.id == run.winner and bool(candidate.files) for candidate in own),
            applied=sum(candidate.id == run.applied for candidate in own),
        )
    for call in project.run_store.calls(run.id):
        usage = call.usage or Usage()
        tallies[call.agent].update(
            calls=1,
            milliseconds=round(call.seconds * 1000),
            input=usage.input,
            cached=usage.cached,
            output=usage.output,
            priced=int(usage.cost_usd is not None),
            unpriced=int(usage.cost_usd is None and call.usage != Usage()),
            estimated=int(usage.estimated),
            microdollars=round((usage.cost_usd or 0) * 10**6),
        )


def all_tallies(project: Project) -> Tallies:
    tallies = _stored(project)
    for run in project.run_store.runs():
        if run.state != "running":
            _add(tallies, project, run)
    return tallies


def archive(project: Project, run: Run) -> None:
    """Call it in the transaction that deletes the run."""
    tallies = _stored(project)
    _add(tallies, project, run)
    for agent, counts in tallies.items():
        project.database.execute("REPLACE INTO tallies VALUES (?, ?, ?)", project.id, agent, encode(dict(counts)))
