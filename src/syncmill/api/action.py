"""An action: one thing to do in a project, as a value that can be sent to another process."""

import sqlite3
from importlib import import_module
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct

from syncmill.api.progress import LineProgress
from syncmill.state.project import Project
from syncmill.system.problem import Problem

Result = TypeVar("Result")
INTERRUPTED = 130


class Action(Struct, Generic[Result], frozen=True):
    """Subclasses live in this package. Their fields are their input, and `perform` returns a typed view."""

    needs_settings: ClassVar[bool] = True
    """False if it must work even after an apply has broken syncmill.toml."""

    def perform(self, project: Project, progress: LineProgress) -> Result:
        raise NotImplementedError

    @staticmethod
    def exit_code(result: Result) -> int:
        """Return the exit code of a command that got this result."""
        return 0

    @classmethod
    def kind(cls) -> str:
        """Name the class for another process, as in `runs.StartRun`."""
        return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"

    @classmethod
    def result_type(cls) -> Any:
        return get_type_hints(cls.perform)["return"]


def action_of_kind(kind: str) -> type[Action[Any]]:
    module, _, name = kind.partition(".")
    action: type[Action[Any]] = getattr(import_module(f"syncmill.api.{module}"), name)
    return action


class Misuse(Problem):
    """Fields of an action that do not go together. Making the action raises it, and the CLI shows a usage error."""

    def __init__(self, sentence: str) -> None:
        super().__init__(sentence, hint="")


class Unfinished(Problem):
    """An error that ended an action which already had something to show, such as a run."""

    def __init__(self, error: Problem | OSError, result: object) -> None:
        problem = as_problem(error)
        super().__init__(problem.cause, problem.hint)
        self.result = result


class Outcome(NamedTuple, Generic[Result]):
    """How an action ended."""

    exit_code: int
    result: Result | None = None
    problem: Problem | None = None
    notices: tuple[str, ...] = ()
    """What it said on the way."""

    def unwrap(self) -> Result:
        """Return the result, or raise what kept the action from giving one."""
        if self.problem:
            raise self.problem
        if self.result is None:
            raise Problem("the job was stopped before it had a result", "`syncmill recover` settles what it left.")
        return self.result


def perform(project: Project, action: Action[Result], progress: LineProgress) -> Outcome[Result]:
    """Carry an action out in this process. An action that runs agents or the gate needs the main thread."""
    result: Any = None
    problem = None
    try:
        result = action.perform(project, progress)
        exit_code = action.exit_code(result)
    except KeyboardInterrupt:
        exit_code = INTERRUPTED
    except (Problem, OSError, sqlite3.DatabaseError) as error:
        result = error.result if isinstance(error, Unfinished) else None
        problem = as_problem(error)
        exit_code = 1
    return Outcome(exit_code, result, problem, tuple(progress.notices))


def as_problem(error: Exception) -> Problem:
    """Give an error of the disk or the database a hint. Any other error is a bug, and is raised again."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, OSError | sqlite3.OperationalError):
        return Problem(str(error), "Check the permissions there and in SYNCMILL_HOME, and that the disk has room.")
    if type(error) is sqlite3.DatabaseError:
        return Problem(f"the state database is damaged: {error}", "Restore it, or move it out of SYNCMILL_HOME.")
    raise error
