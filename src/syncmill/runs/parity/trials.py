"""Testing a guess: the gate runs in the workspace again, with the suspected difference taken away."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from syncmill.runs.parity.fresh import WorkspaceGate
from syncmill.runs.parity.outcomes import Outcomes, Subject
from syncmill.runs.parity.survey import Survey
from syncmill.workspaces.workspace import anchored

_BUDGET_SECONDS = 90
_MOST_TRIALS = 24


class Suspect(NamedTuple):
    """One way in which the workspace is unlike the checkout, and which a trial can take away."""

    kind: Literal["ignored", "empty_folder", "absolute_path", "sandbox"]
    path: str = ""


def paths_of(suspects: Collection[Suspect], kind: str) -> list[str]:
    return [suspect.path for suspect in suspects if suspect.kind == kind]


class Trials:
    """Runs trials for as long as they are cheap."""

    def __init__(
        self,
        fresh: WorkspaceGate,
        survey: Survey,
        checkout: Outcomes,
        differences: Collection[Subject],
        show: Callable[[str], None],
    ) -> None:
        self._fresh = fresh
        self._survey = survey
        self._checkout = checkout
        self._differences = set(differences)
        self._show = show
        self._deadline = time.monotonic() + _BUDGET_SECONDS
        self._count = 0
        self.is_cut_short = False
        """A trial was wanted, and there was no time for it."""

    async def cured_by(self, suspects: Sequence[Suspect]) -> set[Subject]:
        """Return the differences that go away without these suspects. With no time for a trial, none does."""
        # A trial that works takes about as long as the gate does in the checkout.
        if self._count == _MOST_TRIALS or time.monotonic() + self._checkout.seconds > self._deadline:
            self.is_cut_short = True
            return set()
        self._count += 1
        project = self._fresh.provider.project
        settings = project.settings
        include = (*settings.workspace.include, *map(anchored, paths_of(suspects, "ignored")))
        settings = replace(settings, workspace=replace(settings.workspace, include=include))
        # The same commands have just run in the checkout with no sandbox.
        if Suspect("sandbox") in suspects:
            settings = replace(settings, sandbox=replace(settings.sandbox, mode="off"))
            settings = replace(settings, gate=replace(settings.gate, network=True))
        moves = self._fresh.provider.dependencies.moves(self._fresh.workspace)
        commit = self._survey.variant(paths_of(suspects, "empty_folder"), paths_of(suspects, "absolute_path"), moves)
        label = f"trial{self._count}"
        outcomes = await self._fresh.check(label, self._show, project=project.with_settings(settings), commit=commit)
        return self._differences.difference(outcomes.differences(self._checkout))

    async def needed(
        self, suspects: list[Suspect], cured: set[Subject], given: Sequence[Suspect] = ()
    ) -> list[Suspect]:
        """Narrow suspects down, by halves, to those that it takes to cure these differences along with `given`."""
        if len(suspects) == 1:
            return suspects
        middle = len(suspects) // 2
        first = suspects[:middle]
        second = suspects[middle:]
        for half in (first, second):
            if await self.cured_by([*given, *half]) >= cured:
                return await self.needed(half, cured, given)
        from_first = await self.needed(first, cured, [*given, *second])
        return from_first + await self.needed(second, cured, [*given, *from_first])
