"""The tools that sync writes to.

`built_in` has one entry for each, `description` says what an entry holds, and `installed` finds them on this machine.
"""

from syncmill.sync.targets.built_in import ALIASES, BUILT_IN, HOOKS, MCP_DIALECTS, SKILL_SUPPORT
from syncmill.sync.targets.description import LOCAL_CANON, Channel, Format, MemoryStore, Pointer, RuleStyle, Target
from syncmill.sync.targets.installed import CANON, InstalledTarget, chosen, locate_all, named

__all__ = [
    "ALIASES",
    "BUILT_IN",
    "CANON",
    "HOOKS",
    "LOCAL_CANON",
    "MCP_DIALECTS",
    "SKILL_SUPPORT",
    "Channel",
    "Format",
    "InstalledTarget",
    "MemoryStore",
    "Pointer",
    "RuleStyle",
    "Target",
    "chosen",
    "locate_all",
    "named",
]
