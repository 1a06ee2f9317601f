"""`continue --comment`: taking comments on a patch from the editor."""

from collections.abc import Iterator
from contextlib import contextmanager

from syncmill.cli.output import note
from syncmill.model.review import LineComment
from syncmill.runs.comments import Sheet
from syncmill.runs.comparing import of_result
from syncmill.runs.follow_up import require_continuable
from syncmill.snapshots.patches import file_patches
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.editor import edit
from syncmill.system.problem import Problem


@contextmanager
def comments_from_editor(
    project: Project, run_name: str | None, candidate_name: str | None
) -> Iterator[tuple[str, tuple[LineComment, ...]]]:
    """Open a result's patch in the editor, and give the candidate's id with the comments.

    The file stays until an agent has answered them, so after any error the same command opens it again.
    """
    run, candidate, old, new, _ = of_result(project, run_name, candidate_name, last=False)
    require_continuable(run)
    sheet = Sheet(file_patches(Store(project), old, new))
    path = files.private_directory(project.logs(run.id)) / f"comments-{candidate.id}.diff"
    if not path.exists():
        files.replace(path, sheet.text.encode())
    answered = _answered_follow_ups(project, candidate.id)
    try:
        edit(path, project.checkout.root)
        comments = sheet.comments_in(path.read_text(errors="replace"))
        if not comments:
            raise Problem("there is no comment, so nothing was sent", "Type on a new line, under the line you mean.")
        yield candidate.id, tuple(comments)
    except BaseException as ending:
        is_sent = isinstance(ending, SystemExit) and not ending.code
        is_sent = is_sent or _answered_follow_ups(project, candidate.id) > answered
        if is_sent or not sheet.comments_in(path.read_text(errors="replace")):
            files.remove(path)
        else:
            note(f"Your comments are kept in {path}. `syncmill continue {candidate.id} --comment` opens them again.")
        raise
    files.remove(path)


def _answered_follow_ups(project: Project, candidate_id: str) -> int:
    runs = [run for run in project.run_store.runs() if run.request.follows == candidate_id]
    return sum(made.status == "completed" for run in runs for made in project.run_store.candidates(run.id))
