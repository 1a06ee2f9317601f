"""What an item's run has come to. People apply, undo, discard and continue runs without telling the board."""

from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.board.item import Code, Item
from syncmill.board.items import Items
from syncmill.model import Candidate, Run, run_of
from syncmill.runs.start_point import in_checkout
from syncmill.state.project import Project


class ItemResult(NamedTuple):
    code: Code
    candidate: Candidate | None = None
    lost: str | None = None
    """A discarded candidate that it was built on."""

    @property
    def flaw(self) -> str | None:
        """What keeps it from being a clean pass."""
        candidate = self.candidate
        if self.code == "discarded":
            return "its result was discarded"
        if self.lost:
            return f"it builds on {self.lost}, which was discarded"
        if candidate is None:
            return "it has no result"
        if candidate.eligible and candidate.is_a_change:
            if candidate.verdict == "unchecked":
                return candidate.fault or "no gate checked it"
            if candidate.is_clean_pass and candidate.substance != "none":
                return None
        return f"{candidate.id} {candidate.outcome}"


class Results:
    """As of one moment: make another after any wait."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._of_run = cache(self._result)

    @cached_property
    def _in_checkout(self) -> set[str]:
        return in_checkout(self._project)

    @cached_property
    def _follow_ups(self) -> dict[str, Run]:
        """By the candidate that each continues. Of several, an applied one counts, or else the newest."""
        runs = reversed(self._project.run_store.runs("pending", "superseded", "applied"))
        ranked = sorted(runs, key=lambda run: run.state == "applied")
        return {run.carries[0]: run for run in ranked if run.parent and run.carries}

    def of(self, item: Item) -> ItemResult:
        return (item.run and self._of_run(item.run)) or ItemResult(item.last_code)

    def _result(self, run_id: str) -> ItemResult | None:
        if (run := self._project.run_store.get(run_id)) is None:
            return None
        while run.state == "superseded" and run.winner in self._follow_ups:
            run = self._follow_ups[run.winner]
        chosen = run.applied or run.winner
        candidate = next((each for each in self._project.run_store.candidates(run.id) if each.id == chosen), None)
        if candidate is None or not candidate.files:
            return ItemResult("none", candidate)
        if (run.state == "applied" and not run.branch) or candidate.id in self._in_checkout:
            return ItemResult("applied", candidate)
        code: Code = "branch" if run.branch else "discarded" if run.state == "discarded" else "unapplied"
        return ItemResult(code, candidate, next(filter(self._is_discarded, run.carries), None))

    def _is_discarded(self, name: str) -> bool:
        run = self._project.run_store.get(run_of(name))
        return run is not None and run.state == "discarded" and name not in self._in_checkout

    def refreshed(self, item: Item) -> Item:
        """As it stands now. A pass vouches for nothing once the code that passed is discarded."""
        if item.state == "review":
            return replace(item, is_clean=self.of(item).flaw is None)
        if item.proof == "gate" and ((result := self.of(item)).lost or result.code == "discarded"):
            return replace(item, state="review", proof=None, is_clean=False, reason=result.flaw or "")
        return item

    def reopened(self) -> list[str]:
        """The items that are stored as done, and that a discard has put back in review."""
        run_store, items = self._project.run_store, Items(self._project)
        discarded = {run.id for run in run_store.runs("discarded")}
        runs = run_store.runs() if discarded else []
        touched = (run for run in runs if discarded & {run.id, *(run_of(name) for name in run.carries)})
        names = {run.owner.id for run in touched if run.owner}
        return [item.id for item in map(items.get, names) if item and self.refreshed(item).state != item.state]
