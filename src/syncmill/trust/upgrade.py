"""What counts as approved in a project that was used with release 0.3.0, which did not ask."""

from syncmill.config.load import FILE_NAME, sensitive_in
from syncmill.config.sensitive import AGENT_PREFIX, GATE, INCLUDE_FILE, WORKSPACE, Sensitive
from syncmill.model import Run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import debug
from syncmill.system.problem import Problem


def last_run_with(project: Project) -> Sensitive:
    """Return the gate, the set-up and the agents' programs that the project's last run under 0.3.0 had."""
    # That release stored no prompt in a run's request, and every later one does.
    run = next((run for run in project.run_store.runs() if not run.request.prompt), None)
    if run is None:
        return {}
    used = {*WORKSPACE, *(AGENT_PREFIX + name for name in run.agents)}
    written = _as_it_was(project, run, FILE_NAME) | _as_it_was(project, run, INCLUDE_FILE)
    settings = {key: value for key, value in written.items() if key in used}
    if run.gate:
        settings[GATE] = list(run.gate)
    return settings


def _as_it_was(project: Project, run: Run, name: str) -> Sensitive:
    """Read a settings file as a run found it. A run's own record names only its gate."""
    path = project.checkout.root / name
    with debug.ignoring("reading an earlier run's settings", Problem, OSError, ValueError):
        # The snapshot lacks a file that is ignored, or that a link leads to. Nothing can set a change time back.
        if path.is_file() and max(path.stat().st_ctime, path.lstat().st_ctime) < run.created:
            return sensitive_in(name, path.read_bytes())
        return sensitive_in(name, Store(project).git("cat-file", "blob", f"{run.base}:{name}"))
    return {}
