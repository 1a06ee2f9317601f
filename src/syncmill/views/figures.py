"""Times, sizes and costs in a few characters, for every face."""

from typing import Any

from syncmill.system.text import count

COLORS = {
    **dict.fromkeys(("passed", "pass", "applied", "ok", "ready", "done"), "green"),
    **dict.fromkeys(("failed", "timeout", "fail", "blocked", "recovery_required"), "red"),
    **dict.fromkeys(("no_worse", "edits_tests", "interrupted", "warn", "resting", "stale"), "yellow"),
    **dict.fromkeys(("pending", "running", "review", "awaiting_decision", "selected"), "cyan"),
}


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s"


def time_taken(record: dict[str, Any]) -> str:
    """None is recorded while it runs, nor if its process was killed."""
    return duration(record["seconds"]) if record["seconds"] else "-"


def money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:.2f}" if dollars >= 0.1 else f"${dollars:.4f}"


def thousands(number: int) -> str:
    return str(number) if number < 1000 else f"{number / 1000:.1f}k" if number < 10**6 else f"{number / 10**6:.1f}M"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def verdict(candidate: dict[str, Any]) -> str:
    return str(candidate["verdict"] if candidate["status"] == "completed" else candidate["status"])


def tests(candidate: dict[str, Any]) -> str:
    """How its tests compare with the base, or a dash if only exit codes are known."""
    return str(candidate["tests"]["summary"] or "-")


def verdict_with_tests(candidate: dict[str, Any]) -> str:
    summary = candidate["tests"]["summary"]
    return f"{verdict(candidate)} ({summary})" if summary else verdict(candidate)


def size(candidate: dict[str, Any]) -> str:
    files = len(candidate["files"])
    return f"{count(files, 'file')} +{candidate['added']} -{candidate['removed']}" if files else "no changes"


def cost(spending: dict[str, Any]) -> str:
    partly_known = spending["cost_usd"] is None and spending["known_cost_usd"] is not None
    return f"{money(spending['known_cost_usd'])} + unknown" if partly_known else money(spending["cost_usd"])


def tokens(spending: dict[str, Any]) -> str:
    used = spending["tokens"]
    if not used:
        return "-"
    return f"{thousands(used['input'] + used['output'])} ({percent(spending['cache_hit_rate'])} cached)"
