"""Each agent's record in a project."""

from syncmill.runs.spending import ratio
from syncmill.state.project import Project
from syncmill.state.tallies import all_tallies
from syncmill.views.runs import Document


def agent_stats(project: Project) -> list[Document]:
    return [
        {
            "agent": agent,
            **{name: counts[name] for name in ("runs", "attempts", "calls", "gated", "passed", "won", "applied")},
            "pass_rate": ratio(counts["passed"], counts["gated"]),
            "win_rate": ratio(counts["won"], counts["runs"]),
            "applied_rate": ratio(counts["applied"], counts["runs"]),
            "seconds": counts["milliseconds"] / 1000,
            "tokens": {name: counts[name] for name in ("input", "cached", "output")},
            "cost_usd": counts["microdollars"] / 10**6 if counts["priced"] and not counts["unpriced"] else None,
            "known_cost_usd": counts["microdollars"] / 10**6 if counts["priced"] else None,
        }
        for agent, counts in sorted(all_tallies(project).items())
    ]
