"""Finding the installs that go with a commit: those of the candidate that it is, or of the work that it carries."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.model import Candidate, Run, run_of
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.workspaces.dependencies.declarations import is_lock_file


class Start(NamedTuple):
    """The files that a run begins with, as far as the dependencies go."""

    commit: str
    installs: tuple[str, ...]
    installed_for: str
    """The commit for which the user's own dependencies are taken to be right."""


def installs_of(candidates: Iterable[Candidate]) -> tuple[str, ...]:
    """Return the installs of several candidates together."""
    return tuple(dict.fromkeys(name for candidate in candidates for name in candidate.installs))


def with_installs_of(parts: Sequence[Candidate], merged: Candidate) -> Candidate:
    """Give a merge of candidates what each of them did to the dependencies."""
    return replace(
        merged,
        installs=installs_of(parts),
        generated=tuple(dict.fromkeys(generated for part in parts for generated in part.generated)),
        changes_build=any(part.changes_build for part in parts),
    )


class Lineage:
    """Knows on whose work the commits of one run are built."""

    def __init__(self, project: Project, trees: Trees, run_id: str) -> None:
        self._project = project
        self._trees = trees
        self._run_id = run_id

    def installs(self, commit: str) -> tuple[str, ...]:
        if self.start and commit == self.start.commit and self.start.installs:
            return self.start.installs
        query = "SELECT record FROM candidates WHERE instr(record, ?)"
        named = self._project.database.records(Candidate, query, commit)
        return installs_of(candidate for candidate in named if candidate.commit == commit)

    @cached_property
    def start(self) -> Start | None:
        """None if the work is no run of this machine's."""
        run = self._project.run_store.get(self._run_id)
        if run is None:
            return None
        if run.carries:
            # A candidate has the installs of the one that it continues, as far as it still needs them.
            carried = run.carries[:1] if run.parent else run.carries
            return Start(run.start or run.base, installs_of(self._candidates(carried)), run.base)
        return self._after_an_apply(run) or Start(run.base, (), run.base)

    def _after_an_apply(self, run: Run) -> Start | None:
        """Give a follow-up the installs of its applied parent, which the user may not have made yet."""
        parent = self._project.run_store.get(run.parent) if run.parent else None
        applied = self._candidates([parent.applied]) if parent and parent.applied else []
        if not (parent and installs_of(applied)):
            return None
        sources = {generated.source for generated in applied[0].generated}
        changed_since = self._trees.changed(applied[0].commit, run.base)
        if any(path in sources or is_lock_file(path) for path in changed_since):
            return None
        earlier = Lineage(self._project, self._trees, parent.id).start
        return Start(run.base, applied[0].installs, earlier.installed_for if earlier else parent.base)

    def _candidates(self, names: Iterable[str]) -> list[Candidate]:
        run_store = self._project.run_store
        return [found for name in names for found in run_store.candidates(run_of(name)) if found.id == name]
