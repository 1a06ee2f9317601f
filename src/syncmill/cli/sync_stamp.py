"""The answers that a sync leaves in its stamp."""

import os

from syncmill.cli.sync_report import as_text, status_lines, sync_lines
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.sync.ladder import rungs
from syncmill.sync.round_trip import RoundTrip
from syncmill.system import stamp


def leave_stamp(trip: RoundTrip, settings: Settings) -> None:
    """Let the entry point answer the plain commands until something changes."""
    standing = load(None).settings
    flagged = {
        key for key in standing.sync.__struct_fields__ if getattr(standing.sync, key) != getattr(settings.sync, key)
    }
    if flagged <= {"synthesizer"} and (survey := trip.settled()):
        nothing = (0, as_text(sync_lines(survey, [])))
        answers: dict[tuple[str, ...], tuple[int, str]] = {
            ("status",): (int(survey.is_over_budget), as_text(status_lines(survey)))
        }
        answers |= dict.fromkeys([("--synthesizer", "deterministic"), ("--synthesizer=deterministic",)], nothing)
        has_no_model = standing.sync.synthesizer in ("auto", "deterministic") and not rungs(standing)
        if has_no_model or not (survey.unfolded or standing.sync.rewrite):
            answers[()] = nothing
            for folder in os.get_exec_path() if survey.unfolded else ():
                survey.disk.exists(f"{folder}/claude")
                survey.disk.exists(f"{folder}/codex")
        stamp.save(survey.disk.seen, [*survey.disk.variables, *["PATH"] * bool(survey.unfolded)], answers)
