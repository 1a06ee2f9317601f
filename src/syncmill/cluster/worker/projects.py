"""A worker's private repositories, one for each project that sends it jobs, with their workspaces."""

import os
import re
import socket
import time
from copy import copy
from pathlib import Path

from msgspec.structs import replace

from syncmill.cluster.exchange import LOCAL_REFS
from syncmill.cluster.messages import Assignment, CallJob, Ticket
from syncmill.config.load import Loaded, check_report_path
from syncmill.snapshots.store import Store
from syncmill.state.project import Project, open_home
from syncmill.system import files
from syncmill.system.checkout import find_checkout
from syncmill.system.git import Git
from syncmill.system.tasks import in_thread
from syncmill.workspaces.inventory import installed_clones
from syncmill.workspaces.pool import Pool

BASES = "bases"
_BASE_KEPT_SECONDS = 24 * 3600


def _no_conversions(git: Git) -> dict[str, str]:
    """Whatever the owner's git settings, a gate gets the files as they were sent, and an agent's come back whole.

    The content of an LFS file, for one, would stay here behind a pointer.
    """
    filters = git.attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout.split(b"\0")[:-1]
    plain = {"core.autocrlf": "false", "core.eol": "lf", "core.attributesFile": os.devnull}
    return plain | {os.fsdecode(key): "false" if key.endswith(b".required") else "" for key in filters}


def _other_checkouts(project: Project, assignment: Assignment, commit: str) -> list[Path]:
    """A gate that was led to one of these would test that, and not the job's files."""
    gate = () if isinstance(assignment.job, CallJob) else assignment.job.commands
    theirs, commands = [*map(Path, assignment.checkouts)], " ".join([*assignment.setup, *gate])
    # Each one is a reason to set a workspace up again, so not every coordinator's is listed.
    used = (path for path in theirs if os.path.exists(path / ".git") or str(path) in commands)

    def read(path: Path) -> str:
        return Store(project).git.attempt("cat-file", "blob", f"{commit}:{path}").stdout.decode(errors="replace")

    return sorted({*used, *installed_clones(project, gate, {path.name for path in theirs}, read)})


class WorkerProjects:
    """Only the process that holds the home's worker job may open them."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.directory = files.private_directory(open_home() / "worker")
        self._opened: dict[str, Project] = {}
        self._pools: dict[str, Project] = {}
        self.worker = self._name()

    def _name(self) -> str:
        """It outlasts the process, as the conversations do."""
        path = self.directory / ".id"
        if not path.exists():
            files.replace(path, os.urandom(3).hex().encode())
        host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:40]
        return f"{host}-{path.read_text().strip()}"

    def project(self, ticket: Ticket) -> Project:
        name = ticket.project if ticket.object_format == "sha1" else f"{ticket.project}+{ticket.object_format}"
        return self._open(name, ticket.object_format)

    def own(self) -> Project:
        """For git commands that belong to no project."""
        return self._open("+own", "sha1")

    def _open(self, name: str, object_format: str) -> Project:
        """Its work tree holds nothing but what the worker's owner has put there to be included."""
        if name not in self._opened:
            root = files.private_directory(self.directory / name)
            Git(root)("init", "-q", "--template=", f"--object-format={object_format}")
            for key, value in _no_conversions(Git(root)).items():
                Git(root)("config", key, value)
            patterns = (pattern.removeprefix("./") for pattern in self._loaded.settings.workspace.include)
            exclude = files.private_directory(root / ".git/info") / "exclude"
            files.replace(exclude, "".join(f"{pattern}\n" for pattern in patterns).encode())
            project = self._opened[name] = Project(find_checkout(root), self._loaded)
            store = Store(project)
            for left in (*project.directory.glob("logs/*"), *store.directory.glob("refs/runs/*")):
                files.remove(left)
            for left in store.directory.glob(f"{LOCAL_REFS}[0-9]*"):
                files.remove(left)
        return self._opened[name]

    def set_for(self, project: Project, assignment: Assignment, commit: str) -> Project:
        """With the job's set-up and limits over the worker's own settings."""
        job, project = assignment.job, copy(project)
        settings = project.settings
        # A conversation needs its workspace again, which neither another agent nor a gate should be holding.
        pool = f"agent-{job.agent}" if isinstance(job, CallJob) else "gate"
        root = Path(settings.workspace.root or open_home() / "workspaces") / "worker" / pool
        workspace = replace(
            settings.workspace,
            setup=assignment.setup,
            setup_timeout_seconds=assignment.setup_timeout_seconds,
            max_changed_bytes=assignment.max_changed_bytes,
            root=str(root),
        )
        gate = replace(settings.gate, timeout_seconds=job.timeout_seconds)
        if not isinstance(job, CallJob):
            check_report_path(job.report)
            gate = replace(gate, report=job.report)
        sandbox = replace(settings.sandbox, mode="require") if assignment.needs_sandbox else settings.sandbox
        project.settings = replace(settings, workspace=workspace, gate=gate, sandbox=sandbox)
        project.checkouts = [*project.checkouts, *_other_checkouts(project, assignment, commit)]
        self._pools[pool] = project
        return project

    async def tidy(self) -> None:
        """Drop old workspaces, and the prompts and code of finished jobs."""
        for project in self._pools.values():
            Pool(project, Store(project)).trim(everywhere=True)
        for project in list(self._opened.values()):
            store = Store(project)
            for base in store.directory.glob(f"{LOCAL_REFS}{BASES}.*"):
                if time.time() - base.stat().st_mtime > _BASE_KEPT_SECONDS:
                    base.unlink()
            await in_thread(store.compact)
