"""What counts as approved in a project that was used with release 0.3.0, which did not ask."""

from syncmill.config.load import FILE_NAME, sensitive_in
from syncmill.config.sensitive import AGENT_PREFIX, GATE, WORKSPACE, Sensitive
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
    settings = {key: value for key, value in _in_base(project, run).items() if key in used}
    if run.gate:
        settings[GATE] = list(run.gate)
    return settings


def _in_base(project: Project, run: Run) -> Sensitive:
    """Read the settings file in the snapshot that a run began from. A run's own record names only its gate."""
    with debug.ignoring("reading an earlier run's settings", Problem, OSError, ValueError):
        content = Store(project).git("cat-file", "blob", f"{run.base}:{FILE_NAME}")
        return sensitive_in(content.decode("utf-8-sig"))
    return {}
