"""Give a task to several coding agents, test their work, and apply the best.

The names in `__all__` are the Python API. Each is imported when it is first used, so `import syncmill` is instant.
"""

TYPE_CHECKING = False  # importing `typing` would slow every command
if TYPE_CHECKING:
    from syncmill.api.public import Run, ask, find_run, list_runs, review, start
    from syncmill.system.problem import Problem
    from syncmill.views.candidates import CandidateView
    from syncmill.views.changes import ApplyView, EventView, UndoView
    from syncmill.views.pulls import PullView
    from syncmill.views.runs import RunSummary

__version__ = "0.4.0"
__all__ = [
    "ApplyView",
    "CandidateView",
    "EventView",
    "Problem",
    "PullView",
    "Run",
    "RunSummary",
    "UndoView",
    "ask",
    "find_run",
    "list_runs",
    "review",
    "start",
]

_MODULES = {
    "ApplyView": "views.changes",
    "CandidateView": "views.candidates",
    "EventView": "views.changes",
    "Problem": "system.problem",
    "PullView": "views.pulls",
    "RunSummary": "views.runs",
    "UndoView": "views.changes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'syncmill' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"syncmill.{_MODULES.get(name, 'api.public')}"), name)
