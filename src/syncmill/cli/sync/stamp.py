"""The answers that a sync leaves in its stamp."""

import os

from syncmill.cli.sync.report import as_text, status_lines, sync_lines
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.sync.instructions.fallback import usable_models
from syncmill.sync.instructions.run import SyncRun
from syncmill.system import stamp


def leave_stamp(run: SyncRun, settings: Settings) -> None:
    """Let the entry point answer the plain commands until something changes."""
    standing = load(None).settings
    flagged = {
        key for key in standing.sync.__struct_fields__ if getattr(standing.sync, key) != getattr(settings.sync, key)
    }
    if flagged <= {"synthesizer"} and (plan := run.settled()):
        nothing = (0, as_text(sync_lines(plan, [])))
        answers: dict[tuple[str, ...], tuple[int, str]] = {
            ("status",): (int(plan.is_over_budget), as_text(status_lines(plan)))
        }
        answers |= dict.fromkeys([("--synthesizer", "deterministic"), ("--synthesizer=deterministic",)], nothing)
        has_no_model = standing.sync.synthesizer in ("auto", "deterministic") and not usable_models(standing)
        if has_no_model or not (plan.unfolded or standing.sync.rewrite):
            answers[()] = nothing
            for folder in os.get_exec_path() if plan.unfolded else ():
                plan.disk.exists(f"{folder}/claude")
                plan.disk.exists(f"{folder}/codex")
        stamp.save(plan.disk.seen, [*plan.disk.variables, *["PATH"] * bool(plan.unfolded)], answers)
