"""`clean`."""

import sys
from pathlib import Path

import click

from syncmill.api.clean import clean
from syncmill.cli.options import json_option
from syncmill.cli.output import color_option, note, print_json, say, table
from syncmill.state.project import open_project_in_any_state
from syncmill.system.problem import Problem
from syncmill.system.space import size_in_words
from syncmill.views.disk import CleanView, ProjectSpace


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only show the space, and what would be freed.")
@click.option(
    "--forget",
    "forgotten",
    multiple=True,
    metavar="PROJECT",
    help="Also delete the work of this project, whose repository is gone. Repeatable.",
)
@json_option
@click.option("-r", "--repo", type=click.Path(path_type=Path), help="Free only what this repository's project takes.")
@color_option
def clean_command(dry_run: bool, forgotten: tuple[str, ...], as_json: bool, repo: Path | None) -> None:
    """Show the disk space that every project takes, and free what holds no work.

    It does the same wherever you run it. Idle workspaces, caches and discarded runs go, so the next run starts cold.
    """

    def tell(project: str) -> None:
        if sys.stderr.isatty():
            note(f"Looking at {project}")

    only = open_project_in_any_state(repo).id if repo else None
    view = clean(is_dry_run=dry_run, forgotten=forgotten, only=only, on_project=tell)
    if as_json:
        print_json(view)
    else:
        _print(view)
    if failures := [f"{project.id}: {project.error}" for project in view.projects if project.error]:
        raise Problem(f"not everything could be freed in {'; '.join(failures)}", "Put that right, and clean again.")


def _print(view: CleanView) -> None:
    if view.projects:
        last_size = "CAN FREE" if view.dry_run else "FREED"
        header = ("PROJECT", "WORKSPACES", "TRIALS", "CACHES", "STORE", "LOGS", "TOTAL", last_size, "CHECKOUT")
        table(header, [_row(project) for project in view.projects])
        say()
    for project in view.projects:
        if remark := _remark(project):
            say(remark)
    if view.shared:
        say(f"Another {size_in_words(view.shared)} is shared with other files, such as your own, and is not counted.")
    total = size_in_words(view.total)
    if view.dry_run:
        say(f"syncmill takes {total} in all. `syncmill clean` would free {size_in_words(view.freed)}.", bold=True)
    else:
        say(f"Freed {size_in_words(view.freed)} of {total}.", bold=True)


def _row(project: ProjectSpace) -> list[str]:
    sizes = (project.workspaces, project.trials, project.caches, project.store, project.logs)
    cells = [size_in_words(size) if size else "-" for size in (*sizes, project.total, project.freed)]
    place = project.path if project.repository == "present" else f"({project.repository}) {project.path}"
    return [project.id, *cells, place]


def _remark(project: ProjectSpace) -> str:
    """Say what stays of a project, and why."""
    if project.is_busy:
        return f"{project.id} is left alone, since a job is working there."
    if project.is_forgotten:
        return ""
    sentences = []
    if project.work:
        sentences.append(f"{project.id} keeps {', '.join(project.work)}.")
    if project.rescued:
        sentences.append(f"Its rescued files take {size_in_words(project.rescued)}.")
    if project.repository == "unreachable":
        sentences.append(f"The repository of {project.id} may be on a disk that is not mounted, so its runs stay.")
    if sentences and project.repository != "present":
        sentences.append(f"If it is gone for good, run `syncmill clean --forget {project.id}`.")
    return " ".join(sentences)
