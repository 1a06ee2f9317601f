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
from syncmill.workspaces.dependencies.inventory import installed_clones
from syncmill.workspaces.pool import Pool

BASES = "bases"
_BASE_KEPT_SECONDS = 24 * 3600


def _no_conversions(git: Git) -> dict[str, str]:
    """Return the git settings that turn off the owner's conversions of line ends and content.

    A gate must get the files as they were sent, and an agent's must come back whole. The content of an LFS file, for
    one, would stay here behind a pointer.
    """
    settings = {"core.autocrlf": "false", "core.eol": "lf", "core.attributesFile": os.devnull}
    filters = git.attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout.split(b"\0")[:-1]
    for key in filters:
        settings[os.fsdecode(key)] = "false" if key.endswith(b".required") else ""
    return settings


def _other_checkouts(project: Project, assignment: Assignment, commit: str) -> list[Path]:
    """List the project's other checkouts. A gate that was led to one would test that, and not the job's files."""
    gate = () if isinstance(assignment.job, CallJob) else assignment.job.commands
    theirs = [Path(checkout) for checkout in assignment.checkouts]
    commands = " ".join([*assignment.setup, *gate])
    # Each one is a reason to set a workspace up again, so not every coordinator's is listed.
    used = (path for path in theirs if os.path.exists(path / ".git") or str(path) in commands)

    def read(path: Path) -> str:
        return Store(project).git.attempt("cat-file", "blob", f"{commit}:{path}").stdout.decode(errors="replace")

    clones = installed_clones(project, gate, {path.name for path in theirs}, read)
    return sorted({*used, *clones})


def _remove_leftovers(project: Project) -> None:
    """Remove the logs and refs of jobs that an earlier process did not finish."""
    store = Store(project)
    logs = list(project.directory.glob("logs/*"))
    refs = [*store.directory.glob("refs/runs/*"), *store.directory.glob(f"{LOCAL_REFS}[0-9]*")]
    for path in logs + refs:
        files.remove(path)


class WorkerProjects:
    """A worker's repositories. Only the process that holds the home's worker job may open them."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.directory = files.private_directory(open_home() / "worker")
        self._opened: dict[str, Project] = {}
        self._pools: dict[str, Project] = {}
        self.worker = self._name()

    def _name(self) -> str:
        """Return this worker's name, which outlasts the process as its conversations do."""
        path = self.directory / ".id"
        if not path.exists():
            files.replace(path, os.urandom(3).hex().encode())
        host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:40]
        return f"{host}-{path.read_text().strip()}"

    def project(self, ticket: Ticket) -> Project:
        """Open the repository for a job's project."""
        name = ticket.project
        if ticket.object_format != "sha1":
            name += f"+{ticket.object_format}"
        return self._open(name, ticket.object_format)

    def own(self) -> Project:
        """Open a repository for git commands that belong to no project."""
        return self._open("+own", "sha1")

    def _open(self, name: str, object_format: str) -> Project:
        if name not in self._opened:
            project = Project(find_checkout(self._create(name, object_format)), self._loaded)
            self._opened[name] = project
            _remove_leftovers(project)
        return self._opened[name]

    def _create(self, name: str, object_format: str) -> Path:
        """Make a repository, if there is none. Its work tree holds only what the worker's owner has put there."""
        root = files.private_directory(self.directory / name)
        git = Git(root)
        git("init", "-q", "--template=", f"--object-format={object_format}")
        for key, value in _no_conversions(git).items():
            git("config", key, value)
        patterns = (pattern.removeprefix("./") for pattern in self._loaded.settings.workspace.include)
        exclude = files.private_directory(root / ".git/info") / "exclude"
        files.replace(exclude, "".join(f"{pattern}\n" for pattern in patterns).encode())
        return root

    def set_for(self, project: Project, assignment: Assignment, commit: str) -> Project:
        """Return a copy of the project, with the job's set-up and limits over the worker's own settings."""
        job = assignment.job
        project = copy(project)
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
            gate = replace(gate, report=job.report, network=gate.network and assignment.gate_has_network)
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
