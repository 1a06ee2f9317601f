"""The one command that a person most likely wants next for a run."""

from syncmill.model import Run


def next_command(run: Run) -> str:
    match run.state:
        case "running":
            return f"syncmill wait {run.id}"
        case "needs_input":
            return f'syncmill continue {run.id} "your answer"'
        case "pending":
            return f"syncmill diff {run.id}"
        case "interrupted":
            return run.resume_command
        case "failed":
            return f"syncmill logs {run.id}"
    return f"syncmill runs show {run.id}"
