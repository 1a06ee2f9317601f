"""What an item's run has come to. People apply, undo, discard and continue runs without telling the board."""

from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.board.item import Code, Item
from syncmill.board.items import Items
from syncmill.model import Candidate, Run, run_of
from syncmill.runs.applied_work import AppliedWork
from syncmill.state.project import Project


class ItemResult(NamedTuple):
    """An item's candidate, and where its code is now."""

    code: Code
    candidate: Candidate | None = None
    lost: str | None = None
    """A discarded candidate that it was built on."""

    @property
    def flaw(self) -> str | None:
        """What keeps the result from being a clean pass, or None if it is one."""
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
    """Looks up items' results. It caches them, so make another after any wait."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._in_checkout = AppliedWork(project)
        self._of_run = cache(self._result)

    @cached_property
    def _follow_ups(self) -> dict[str, Run]:
        """The follow-ups, by the candidate that each continues. Of several, an applied one counts, or the newest."""
        runs = reversed(self._project.run_store.runs("pending", "superseded", "applied"))
        ranked = sorted(runs, key=lambda run: run.state == "applied")
        follow_ups = {}
        for run in ranked:
            if run.parent and run.carries and run.winner:
                follow_ups[self._result_followed_by(run)] = run
        return follow_ups

    def _result_followed_by(self, run: Run) -> str:
        """Name the result that a follow-up replaces, past any that only asked a question or failed in between."""
        while run.parent and (parent := self._project.run_store.get(run.parent)):
            if parent.winner or not (parent.parent and parent.carries):
                break
            run = parent
        return run.carries[0]

    def of(self, item: Item) -> ItemResult:
        result = self._of_run(item.run) if item.run else None
        return result or ItemResult(item.last_code)

    def _result(self, run_id: str) -> ItemResult | None:
        """Work out the result of a run, or of its last follow-up. Return None if the run was pruned."""
        run = self._project.run_store.get(run_id)
        if run is None:
            return None
        while run.state == "superseded" and (followed := run.winner or run.asker or "") in self._follow_ups:
            run = self._follow_ups[followed]
        chosen = run.applied or run.winner
        candidates = self._project.run_store.candidates(run.id)
        candidate = next((candidate for candidate in candidates if candidate.id == chosen), None)
        if candidate is None or not candidate.files:
            return ItemResult("none", candidate)
        if run.parent:  # a follow-up that adds nothing still holds the item's work
            candidate = replace(candidate, is_idle=False)
        if candidate.id in self._in_checkout:
            return ItemResult("applied", candidate)
        lost = next(filter(self._is_discarded, run.carries), None)
        if run.branch:
            return ItemResult("branch", candidate, lost)
        return ItemResult("discarded" if run.state == "discarded" else "unapplied", candidate, lost)

    def _is_discarded(self, name: str) -> bool:
        run = self._project.run_store.get(run_of(name))
        return run is not None and run.state == "discarded" and name not in self._in_checkout

    def refreshed(self, item: Item) -> Item:
        """Bring an item up to date with its result. A pass vouches for nothing once its code is discarded."""
        if item.state == "blocked" and self._has_result_without_an_answer(item):
            item = replace(item, state="review", reason=self.of(item).flaw or "")
        if item.state == "review":
            return replace(item, is_clean=self.of(item).flaw is None)
        if item.proof == "gate":
            result = self.of(item)
            if result.lost or result.code == "discarded":
                return replace(item, state="review", proof=None, is_clean=False, reason=result.flaw or "")
        return item

    def _has_result_without_an_answer(self, item: Item) -> bool:
        """True if its run stopped for a question, and the user chose a rival or had another agent go on."""
        run = self._project.run_store.get(item.run) if item.run else None
        is_blocked_by_it = run is not None and run.asker is not None and run.question in item.reason
        return is_blocked_by_it and self.of(item).candidate is not None

    def reopened(self) -> list[str]:
        """List the ids of the items that are stored as done, and that a discard has put back in review."""
        run_store = self._project.run_store
        discarded = {run.id for run in run_store.runs("discarded")}
        if not discarded:
            return []
        names = set()
        for run in run_store.runs():
            if run.owner and any(run_of(name) in discarded for name in (run.id, *run.carries)):
                names.add(run.owner.id)
        items = filter(None, map(Items(self._project).get, names))
        return [item.id for item in items if self.refreshed(item).state != item.state]
