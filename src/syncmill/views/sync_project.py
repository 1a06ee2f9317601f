"""What `sync project` reports."""

from msgspec import Struct

from syncmill.sync.project.plan import Action, ProjectPlan


class CopyStep(Struct, frozen=True):
    """A copy that is added, updated or removed."""

    action: Action
    """What happens to it."""
    path: str
    """The file or the skill's folder, from the repository's root. For a server, the settings file."""
    kind: str
    """`instructions`, `rule`, `block`, `server`, `skill`, `command` or `subagent`."""
    name: str
    """For instructions, their folder."""
    source: str
    """The path of the original."""


class DifferingVersion(Struct, frozen=True):
    """One side of a conflict."""

    path: str
    """The file that has this version."""
    lines: list[str]
    """The first few from where the sides part, with secrets masked."""


class SetUpConflict(Struct, frozen=True):
    """Originals that disagree, or a copy that was edited."""

    text: str
    """What disagrees, and the cure."""
    versions: list[DifferingVersion]
    """The sides of the disagreement."""


class ProjectSync(Struct, frozen=True):
    """What a sync of a repository's set-up changed, or would change."""

    ok: bool
    """False if there is a problem, or with `--check`, a file to change."""
    root: str
    """The repository's root."""
    tools: list[str]
    """Those that are written for."""
    written: bool
    """False with `--check` and `--dry-run`."""
    files: list[str]
    """Each file that changes, the lock included."""
    steps: list[CopyStep]
    """Each copy that changes."""
    notices: list[str]
    """What is left out or held back, and why."""
    problems: list[str]
    """The text of each conflict is here too."""
    conflicts: list[SetUpConflict]
    """What was left alone because its versions disagree."""


def project_sync_view(plan: ProjectPlan, *, ok: bool, is_written: bool) -> ProjectSync:
    conflicts = []
    for conflict in plan.conflicts:
        conflicts.append(SetUpConflict(conflict.text, [DifferingVersion(*version) for version in conflict.versions]))
    return ProjectSync(
        ok=ok,
        root=str(plan.files.root),
        tools=[tool.name for tool in plan.tools],
        written=is_written,
        files=sorted(plan.edits),
        steps=[CopyStep(step.action, step.path, *step.subject) for step in plan.steps],
        notices=plan.notices,
        problems=[*plan.problems, *(conflict.text for conflict in conflicts)],
        conflicts=conflicts,
    )
