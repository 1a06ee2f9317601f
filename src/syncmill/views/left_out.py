"""Telling the user what a result leaves out, and what git will not see of it."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from syncmill.model import Candidate, Run, run_kind, run_of
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.letter_case import is_spelled_so, respelt
from syncmill.system.text import name_some, path_name
from syncmill.workspaces.capture.left_out import left_out_folder, not_in_patch

_NAMES_SHOWN = 8


def kept_in(logs: Path, candidate: Candidate) -> str | None:
    """Return the folder that holds what was left out of a candidate, if anything was kept."""
    folder = left_out_folder(logs, candidate)
    return path_name(folder) if candidate.left_out and folder.is_dir() else None


def left_out_in_words(names: Sequence[str], folder: str | None) -> str:
    """Name what was left out, and say where it is kept."""
    words = f"left out, as ignored files: {name_some(names, _NAMES_SHOWN)}"
    if len(names) > _NAMES_SHOWN:
        words += " (`runs show --json` lists all)"
    if folder is None:
        return f"{words}; not kept"
    lost = [name for name in names if not os.path.lexists(os.path.join(folder, name.rstrip("/")))]
    exceptions = f", but for {name_some(lost, 4)}" if lost else ""
    return f"{words}; kept in {folder}{exceptions}"


def left_out_at_apply(project: Project, run: Run, applied: Candidate) -> Iterator[str]:
    """Name what was left out of an applied candidate, and of the earlier steps and runs whose work it holds."""
    sources = []
    for name in run.carries:
        sources += [earlier for earlier in project.run_store.candidates(run_of(name)) if earlier.id == name]
    if run_kind(run.strategy).has_steps:
        sources += [step for step in project.run_store.candidates(run.id) if step.number < applied.number]
    for source in (*sources, applied):
        names = source.left_out if source is applied else not_in_patch(source.left_out, applied)
        if names:
            yield f"{source.label}: {left_out_in_words(names, kept_in(project.logs(source.run), source))}"


def unseen_renames(project: Project, files: Sequence[str]) -> Iterator[str]:
    """Say how to stage the renames of an apply that change only case, if git overlooks them here."""
    root = project.checkout.root
    paths = sorted(respelt(map(os.fsencode, files)))
    if not paths or not Store(project).ignores_case(root):
        return
    new = [os.fsdecode(path) for path in paths if is_spelled_so(root, path)]
    old = [name for name in map(os.fsdecode, paths) if name not in new]
    if old and new:
        command = f"git rm -q --cached --ignore-unmatch -- {shlex.join(old)} && git add -- {shlex.join(new)}"
        yield f"Git overlooks a rename that changes only case. Stage it from the project's root with `{command}`."
