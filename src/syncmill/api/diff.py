"""The action that shows a change."""

from typing import Literal

from syncmill.api.action import Action, Misuse
from syncmill.api.progress import LineProgress
from syncmill.runs.comparing import Comparison, narrowed, of_result, of_two
from syncmill.snapshots.decrypted import readable_patch
from syncmill.snapshots.patches import file_patches
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.views.patches import DiffView, hunk_views


class Diff(Action[DiffView], frozen=True):
    """Show a result's patch, its last follow-up alone, or what turns one candidate into another."""

    run: str | None = None
    candidate: str | None = None
    other: str | None = None
    """A second run or candidate. The patch then leads from `run` to this one."""
    last: bool = False
    paths: tuple[str, ...] = ()
    """Only these, read as git reads them in the folder where the project was opened."""
    form: Literal["exact", "text", "stat"] = "exact"
    """For `git apply`; for reading, with encrypted files as plain text; or only how much each file changed."""

    def __post_init__(self) -> None:
        if self.other and (self.last or self.candidate or not self.run):
            raise Misuse("Name both candidates as arguments, with neither --last nor --candidate.")

    def comparison(self, project: Project, store: Store) -> Comparison:
        """Find the two trees. `snapshots.patches.file_patches` gives their numbered lines."""
        if self.run and self.other:
            whole = of_two(project, store, self.run, self.other)
        else:
            whole = of_result(project, self.run, self.candidate, last=self.last)
        return narrowed(project, store, whole, self.paths)

    def patch(self, store: Store, comparison: Comparison) -> bytes:
        if self.form == "text":
            return readable_patch(store, comparison.old, comparison.new)
        return store.patch(comparison.old, comparison.new, "--stat" if self.form == "stat" else "--binary")

    def view(self, store: Store, comparison: Comparison) -> DiffView:
        return DiffView(
            comparison.run.id,
            comparison.candidate.id,
            store.size(comparison.old, comparison.new).files,
            self.patch(store, comparison).decode(errors="backslashreplace"),
            hunk_views(file_patches(store, comparison.old, comparison.new)),
        )

    def perform(self, project: Project, progress: LineProgress) -> DiffView:
        store = Store(project)
        with store.in_use():
            comparison = self.comparison(project, store)
            for notice in comparison.notices:
                progress.say(notice)
            return self.view(store, comparison)
