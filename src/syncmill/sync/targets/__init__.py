"""The tools that sync writes to.

`built_in` has one entry for each, `description` says what an entry holds, and `installed` finds them on this machine.
"""

from syncmill.sync.targets.built_in import ALIASES, BUILT_IN, HOOKS, MCP_DIALECTS, SKILL_SUPPORT
from syncmill.sync.targets.description import Format, MemoryStore, RuleStyle, Target
from syncmill.sync.targets.installed import CANON, InstalledTarget, chosen, locate_all, named

__all__ = [
    "ALIASES",
    "BUILT_IN",
    "CANON",
    "HOOKS",
    "MCP_DIALECTS",
    "SKILL_SUPPORT",
    "Format",
    "InstalledTarget",
    "MemoryStore",
    "RuleStyle",
    "Target",
    "chosen",
    "locate_all",
    "named",
]
