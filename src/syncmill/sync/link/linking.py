"""Planning `link`, and carrying it out."""

from pathlib import Path

from syncmill.sync.link.bridges import plan_bridges
from syncmill.sync.link.content import plan_agents_file
from syncmill.sync.link.folder import AGENTS, Folder
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_SHARED_MODE = 0o644


def plan(directory: Path, targets: set[str], *, importing: bool) -> Folder:
    """Work out the steps that give these tools one AGENTS.md, without writing."""
    folder = Folder(directory)
    agents = plan_agents_file(folder, targets, importing=importing)
    plan_bridges(folder, agents, targets)
    if folder.is_private(AGENTS):
        folder.notices.append(f"git ignores {AGENTS}, so links to it would lead nowhere in another clone")
    return folder


def carry_out(folder: Folder, writer: SyncWriter) -> None:
    """Take the folder's steps, each after a backup. Afterwards, it holds only those that were taken."""
    for step in list(folder.steps):
        path = str(folder.root / step.name)
        try:
            if step.old is not None:
                writer.keep_for_good(path, step.old)
            if step.is_link:
                writer.link(path, step.old, step.new)
            else:
                writer.replace(path, step.old, step.new.encode(), mode=_SHARED_MODE if step.old is None else None)
        except Problem as problem:
            if step.name == AGENTS:  # the rest would lead to it
                raise Problem(f"cannot write {AGENTS}: {problem.cause}", "Nothing was changed.") from None
            folder.steps.remove(step)
            folder.problems.append(f"{step.name} is left alone: {problem.cause}")
