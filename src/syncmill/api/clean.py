"""Measuring every project, and freeing what holds no work. It belongs to no one project, so it is no `Action`."""

from collections.abc import Callable, Collection
from dataclasses import replace

from syncmill.config.load import load
from syncmill.jobs import Jobs
from syncmill.runs.disk.folders import Folders
from syncmill.runs.disk.freeing import Cleaning
from syncmill.runs.disk.known import Known, look_for, recorded_projects
from syncmill.runs.disk.usage import free_and_measure, measure
from syncmill.sessions.session import Sessions
from syncmill.state.ids import the_one
from syncmill.state.project import open_database, open_home
from syncmill.system.problem import Problem
from syncmill.system.space import Meter, Space
from syncmill.views.disk import CleanView, clean_view


def clean(
    *, is_dry_run: bool, forgotten: Collection[str], only: str | None, on_project: Callable[[str], object]
) -> CleanView:
    """Measure every project and free what it does not need.

    Those that are named as `forgotten` go with their work. With `only`, the other projects are just measured.
    """
    database = open_database()
    with Jobs(database).claim("cleaning", wait=True):
        recorded = [project for project in recorded_projects(database, load(None)) if Folders(project).exist]
        everyone = {project.id: look_for(project) for project in recorded}
        unwanted = {_to_forget(everyone, prefix) for prefix in forgotten}
        usages = []
        meter = Meter()
        for name, known in everyone.items():
            on_project(name)
            usage = measure(Cleaning(known, forgets=name in unwanted), meter)
            if only not in (None, name) and name not in unwanted:
                usage = replace(usage, freed=0)
            elif not is_dry_run:
                usage = free_and_measure(usage)
            usages.append(usage)
        rest = Space()
        measured = {str(path) for usage in usages for path in usage.cleaning.folders.parts()}
        meter.add(open_home(), rest, without=measured)
    return clean_view(usages, rest, is_dry_run=is_dry_run)


def _to_forget(everyone: dict[str, Known], prefix: str) -> str:
    """Return the id of the project that a prefix means, if it may be forgotten."""
    projects = [known.project for known in everyone.values() if prefix and known.project.id.startswith(prefix)]
    project = the_one(projects, prefix, "project", "clean --dry-run", where="the state home")
    if everyone[project.id].whereabouts == "present":
        raise Problem(
            f"the repository of {project.id} is still at {project.checkout.root}",
            "Only one that is gone can be forgotten. Run `syncmill discard` there for results that you do not want.",
        )
    if Cleaning(everyone[project.id]).is_busy:
        raise Problem(f"a job is still working in {project.id}", "Wait for it to finish.")
    sessions = Sessions(project.database)
    for session in (*sessions.of(project, "isolated"), *sessions.of(project, "direct")):
        if session.state() in ("attached", "detached"):
            raise Problem(
                f"an agent is still running in session {session.id} of {project.id}",
                f"`syncmill session stop {session.id}` ends it.",
            )
    return project.id
