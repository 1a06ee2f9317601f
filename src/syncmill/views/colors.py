"""The colour of each word that names a state or a verdict."""

COLORS = {
    **dict.fromkeys(("passed", "pass", "applied", "ok", "ready", "done"), "green"),
    **dict.fromkeys(("failed", "timeout", "fail", "blocked", "recovery_required"), "red"),
    **dict.fromkeys(("no_worse", "edits_tests", "interrupted", "warn", "resting", "stale"), "yellow"),
    "confirmed": "red",
    "fixed": "green",
    "avoided": "green",
    **dict.fromkeys(("needs_input", "asks", "cut off"), "yellow"),
    **dict.fromkeys(("pending", "pending review", "running", "review", "awaiting_decision", "selected"), "cyan"),
}
