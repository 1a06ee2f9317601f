"""The answers that a sync leaves in its stamp."""

import os

from msgspec.structs import replace

from syncmill.cli.sync.report import as_text, status_lines, sync_lines
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.sync.instructions.fallback import usable_models
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.instructions.run import SyncRun
from syncmill.system import stamp


def leave_stamp(run: SyncRun, settings: Settings) -> None:
    """Let the entry point answer the plain commands until something changes."""
    unflagged = load(None).settings
    # Any flag but `--synthesizer` makes another plan than a plain command would.
    if replace(settings.sync, synthesizer=unflagged.sync.synthesizer) != unflagged.sync:
        return
    plan = run.settled_plan()
    if plan is None:
        return

    nothing_to_do = (0, as_text(sync_lines(plan, [])))
    answers: stamp.Answers = {
        ("status",): (int(plan.is_over_budget), as_text(status_lines(plan))),
        ("--synthesizer", "deterministic"): nothing_to_do,
        ("--synthesizer=deterministic",): nothing_to_do,
    }
    has_no_model = unflagged.sync.synthesizer in ("auto", "deterministic") and not usable_models(unflagged)
    has_work_for_model = bool(plan.unfolded) or unflagged.sync.rewrite
    if has_no_model or not has_work_for_model:
        answers[()] = nothing_to_do
        if plan.unfolded:
            _watch_for_models(plan)

    variables = list(plan.disk.variables)
    if plan.unfolded:
        variables.append("PATH")
    stamp.save(plan.disk.seen, variables, answers)


def _watch_for_models(plan: SyncPlan) -> None:
    """Make the stamp lapse when a CLI that could fold the memories is installed."""
    for folder in os.get_exec_path():
        plan.disk.exists(f"{folder}/claude")
        plan.disk.exists(f"{folder}/codex")
