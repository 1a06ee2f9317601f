"""Times, sizes and costs in a few characters, for the commands, the terminal UI and the page."""

from syncmill.system.text import count
from syncmill.views.candidates import CandidateView
from syncmill.views.spending import HasCost, HasTokens


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s"


def time_taken(seconds: float) -> str:
    """Write a duration, or a dash. None is recorded while something runs, nor if its process was killed."""
    return duration(seconds) if seconds else "-"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:.2f}" if dollars >= 0.1 else f"${dollars:.4f}"


def thousands(number: int) -> str:
    """Shorten a large number, as in `12.3k` and `1.2M`."""
    if number < 1000:
        return str(number)
    if number < 10**6:
        return f"{number / 1000:.1f}k"
    return f"{number / 10**6:.1f}M"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def verdict(candidate: CandidateView) -> str:
    """Give the gate's verdict, or how the agent ended if it left the gate nothing to judge."""
    if candidate.status != "completed":
        return "cut off" if candidate.cut_off else candidate.status
    if candidate.question:
        return "asks"
    if not candidate.files and candidate.verdict != "failed":
        return "answered" if candidate.is_answer else "-"
    return f"{candidate.verdict}, reused" if candidate.reused else candidate.verdict


def tests(candidate: CandidateView) -> str:
    """Say how a candidate's tests compare with the base, or give a dash if only exit codes are known."""
    return candidate.tests.summary or "-"


def verdict_with_tests(candidate: CandidateView) -> str:
    summary = candidate.tests.summary
    return f"{verdict(candidate)} ({summary})" if summary else verdict(candidate)


def size(candidate: CandidateView) -> str:
    if not candidate.files:
        return "no changes"
    return f"{count(len(candidate.files), 'file')} +{candidate.added} -{candidate.removed}"


def cost(spender: HasCost) -> str:
    """Write a cost. An estimate has a tilde, as in `~$0.42`."""
    mark = "~" if spender.cost_estimated else ""
    if spender.cost_usd is None and spender.known_cost_usd is not None:
        return f"{mark}{money(spender.known_cost_usd)} + unknown"
    return f"{mark}{money(spender.cost_usd)}"


def tokens(spender: HasTokens) -> str:
    used = spender.tokens
    if not used:
        return "-"
    return f"{thousands(used.input + used.output)} ({percent(spender.cache_hit_rate)} cached)"
