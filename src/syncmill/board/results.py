"""What an item's run has come to. People apply, undo, discard and continue runs without telling the board."""

from functools import cached_property
from typing import NamedTuple

from syncmill.board.item import Code, Item
from syncmill.model import Candidate, Run
from syncmill.runs.footing import in_checkout
from syncmill.state.project import Project


class Result(NamedTuple):
    code: Code
    candidate: Candidate | None = None

    @property
    def flaw(self) -> str | None:
        """What keeps it from being a clean pass."""
        candidate = self.candidate
        if self.code == "discarded":
            return "its result was discarded"
        if candidate is None:
            return "it has no result"
        if candidate.eligible and candidate.is_a_change:
            if candidate.verdict == "unchecked":
                return "no gate checked it"
            if candidate.verdict == "passed" and not candidate.weakening:
                return None
        return f"{candidate.id} {candidate.outcome}"


class Results:
    """As of one moment: make another after any wait."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _in_checkout(self) -> set[str]:
        return in_checkout(self._project)

    @cached_property
    def _follow_ups(self) -> dict[str, Run]:
        """By the candidate that each continues. Of several, an applied one counts, or else the newest."""
        runs = reversed(self._project.ledger.runs("pending", "superseded", "applied"))
        ranked = sorted(runs, key=lambda run: run.state == "applied")
        return {run.carries[0]: run for run in ranked if run.parent and run.carries}

    def of(self, item: Item) -> Result:
        run = self._project.ledger.get(item.run) if item.run else None
        if run is None:
            return Result(item.last_code)
        while run.state == "superseded" and run.winner in self._follow_ups:
            run = self._follow_ups[run.winner]
        chosen = run.applied or run.winner
        candidate = next((each for each in self._project.ledger.candidates(run.id) if each.id == chosen), None)
        if candidate is None or not candidate.files:
            return Result("none", candidate)
        if (run.state == "applied" and not run.branch) or candidate.id in self._in_checkout:
            return Result("applied", candidate)
        return Result("branch" if run.branch else "discarded" if run.state == "discarded" else "unapplied", candidate)
