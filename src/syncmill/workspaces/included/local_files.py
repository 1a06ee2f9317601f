"""The ignored files that every workspace gets with no setting: those of the agents, and of the tool managers."""

import os
from pathlib import Path

from syncmill.system.regex import regex

_INSTRUCTIONS = """
AGENTS.md AGENTS.override.md AGENTS.local.md AGENT.md CLAUDE.md CLAUDE.local.md GEMINI.md QWEN.md QWEN.local.md KIMI.md
CONTEXT.md .cursorrules .windsurfrules .clinerules .rules **/.github/copilot-instructions.md **/.github/instructions
**/.cursor/rules **/.windsurf/rules
"""
_AGENT_SETTINGS = ".mcp.json opencode.json opencode.jsonc kilo.json kilo.jsonc .geminiignore .qwenignore"
_AGENT_FOLDERS = ".claude .codex .gemini .agents .qwen .kimi .kimi-code .opencode .pi .vibe .factory .kilo".split()
# What a CLI keeps there for itself, and other checkouts.
_AGENT_STATE = "worktrees node_modules tmp cache log logs sessions projects history *.lock *.log"
_TOOL_MANAGERS = """
.envrc .envrc.* .tool-versions .nvmrc .node-version .python-version .ruby-version .go-version .java-version
mise.toml mise.*.toml .mise.toml .mise.*.toml mise.lock mise.*.lock .miserc.toml .mise mise-tasks .mise-tasks
**/mise/config*.toml **/mise/tasks **/.config/mise **/.config/mise*.toml
"""

# Claude and Gemini take `@path` at the start of a word, with a backslash before each space.
_IMPORT = regex(r"(?<![^\s(*_])@((?:\\ |[^\s`])+)")
_DIRENV_LOAD = regex(r"""(?m)^[^#\n]*?\b(dotenv|source_env)(?:_if_exists)?\b[ \t]*["']?([\w./-]*)""")
_MISE_LOAD = regex(r"(?m)^\s*(?:env\.)?(?:_\.file|_\.source|env_file)\s*=\s*(\[[^\]]*\]|.*)")
_QUOTED = regex(r"""["']([^"'\n]+)["']""")


def local_patterns(root: Path) -> list[str]:
    """List the .gitignore patterns of these files. A negated one names what is left out of a folder."""
    patterns = f"{_INSTRUCTIONS} {_AGENT_SETTINGS} {_TOOL_MANAGERS}".split()
    for folder in _AGENT_FOLDERS:
        patterns.append(folder)
        patterns += [f"!**/{folder}/{name}" for name in _AGENT_STATE.split()]
    return patterns + [f"!/{name}" for name in _agent_homes(root)]


def _agent_homes(root: Path) -> list[Path]:
    """List the CLIs' own homes that lie in the checkout. They hold logins, and are read where they are."""
    homes = []
    for path in (Path.home(), *_named_homes(root)):
        real = path.resolve()
        if real.is_relative_to(root):
            inside = real.relative_to(root)
            homes += [inside / name for name in (*_AGENT_FOLDERS, ".config")]
            if real != root:
                homes.append(inside)
    return homes


def _named_homes(root: Path) -> list[Path]:
    """List the folders in the checkout that a CLI's own variable names."""
    folders = {name: value for name, value in os.environ.items() if name.endswith(("_HOME", "_DIR"))}
    absolute = {name: value for name, value in folders.items() if os.path.isabs(value)}
    inside = {name: value for name, value in absolute.items() if Path(value).resolve().is_relative_to(root)}
    if not inside:
        return []
    from syncmill.agents.catalogue import agent_variables  # the drivers are slow to import

    return [Path(value) for value in agent_variables(inside).values()]


def may_load_others(name: str) -> bool:
    """True for a kind of file that can name other files for its reader to load."""
    return name.endswith((".md", ".mdc")) or _is_envrc(name) or _is_mise_settings(name)


def loaded_paths(name: str, text: str) -> list[str]:
    """List the paths that a file has its reader load, as they are written."""
    if _is_envrc(name):
        return [path or ".env" for _, path in _DIRENV_LOAD.findall(text)]
    if _is_mise_settings(name):
        return _QUOTED.findall(" ".join(_MISE_LOAD.findall(text)))
    paths = []
    for written in _IMPORT.findall(text):
        path = written.replace("\\ ", " ").partition("#")[0]
        paths += [path, path.rstrip(".,;:!?)*_")]
    return paths


def _is_envrc(name: str) -> bool:
    return os.path.basename(name).startswith(".envrc")


def _is_mise_settings(name: str) -> bool:
    return name.endswith(".toml") and "mise" in name
