"""What `clean` found and freed."""

from msgspec import Struct

from syncmill.runs.disk.known import Whereabouts
from syncmill.runs.disk.usage import ProjectUsage
from syncmill.system.space import Space
from syncmill.system.text import path_name


class ProjectSpace(Struct, frozen=True):
    """The disk space that one project took before it was cleaned. Sizes are in bytes."""

    id: str
    """The project's id, which `--forget` takes."""
    path: str
    """Where its checkout is, or was last seen."""
    repository: Whereabouts
    """Whether the repository is still there. One that may be on a disk that is not mounted is `unreachable`."""
    is_busy: bool
    """True if a job is working in it, so that nothing of it is freed."""
    is_forgotten: bool
    """True if `--forget` named it."""
    workspaces: int
    """Its pooled workspaces, with their dependencies."""
    trials: int
    """The directories of `open` and `exec`."""
    caches: int
    """Its package caches."""
    store: int
    """Its snapshots and candidates."""
    logs: int
    """Its runs' logs, attachments and saved installs."""
    rescued: int
    """The files that were kept from workspaces."""
    other: int
    """Its small records."""
    total: int
    """The sum of those."""
    shared: int
    """Blocks that other files use too, such as your git objects. They count once here, and not in `total`."""
    freed: int
    """What was freed, or in a dry run would be."""
    work: tuple[str, ...]
    """The work that it holds, which stays."""
    error: str | None
    """Why it could not be cleaned whole."""


class CleanView(Struct, frozen=True):
    """The disk space that syncmill took before it cleaned up. Sizes are in bytes."""

    dry_run: bool
    """True if nothing was removed."""
    projects: tuple[ProjectSpace, ...]
    """Every project that has files, the largest first."""
    rest: int
    """What belongs to no one project: the databases, notes, what `undo` needs, reports and sync's backups."""
    total: int
    """The projects and the rest together."""
    shared: int
    """Blocks that other files use too. They count once here, and not in `total`."""
    freed: int
    """What was freed, or in a dry run would be."""


def _project_space(usage: ProjectUsage) -> ProjectSpace:
    cleaning = usage.cleaning
    kinds = usage.kinds
    return ProjectSpace(
        id=cleaning.project.id,
        path=path_name(cleaning.project.checkout.root),
        repository=cleaning.whereabouts,
        is_busy=cleaning.is_busy,
        is_forgotten=cleaning.forgets,
        workspaces=kinds["workspaces"],
        trials=kinds["trials"],
        caches=kinds["caches"],
        store=kinds["store"],
        logs=kinds["logs"],
        rescued=kinds["rescued"],
        other=kinds["other"],
        total=sum(kinds.values()),
        shared=usage.shared,
        freed=usage.freed,
        work=tuple(cleaning.work),
        error=usage.error,
    )


def clean_view(usages: list[ProjectUsage], rest: Space, *, is_dry_run: bool) -> CleanView:
    projects = sorted(map(_project_space, usages), key=lambda project: -project.total)
    return CleanView(
        dry_run=is_dry_run,
        projects=tuple(projects),
        rest=rest.own,
        total=rest.own + sum(project.total for project in projects),
        shared=rest.shared + sum(project.shared for project in projects),
        freed=sum(project.freed for project in projects),
    )
