"""The agents that sync knows, as one table. Paths are relative to each one's directory unless they start with `~`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.system.places import config_file
from syncmill.system.problem import Problem, nearest

CANON = "canon"
ALIASES = {"kimi": "kimi-code"}

Format = Literal["rules", "facts", "codex-summary", "codex-handbook", "goose"]
RuleStyle = Literal["claude", "cursor", "continue", "kiro", "copilot"]
ProjectKey = Literal["slug", "gemini"]


@dataclass(frozen=True)
class Store:
    pattern: str
    format: Format = "facts"
    project: ProjectKey | None = None
    """How the pattern's first `*` names a project. Without it, the store is about the user."""
    archivable: bool = True
    """False where the agent generates the file, and would only miss it."""


@dataclass(frozen=True)
class Target:
    name: str
    directory: str
    file: str
    """Holds our block. If it is in a rules folder, the whole file is ours."""
    moved_by: tuple[str, ...] = ()
    """Each a variable, with any path to add to its value. The first that is set wins."""
    also_in: tuple[str, ...] = ()
    """Other directories that show it is installed, and that serve if the usual one is absent."""
    shadowed_by: str | None = None
    also_loads: tuple[str, ...] = ()
    stores: tuple[Store, ...] = ()
    imports: Literal["anywhere", "below"] | None = None
    """Which `@path` words it expands."""
    max_characters: int | None = None
    warns_above_bytes: int | None = None
    preamble: str = ""
    conditional: tuple[RuleStyle, str] | None = None
    """How it writes a conditional rule, and where."""
    project_file: str | None = None
    """Its private channel: `{slug}` and `{gemini}` name the project, and `{root}` is the checkout."""
    confirmed: bool = False
    """By running the tool and finding the text in its model request."""


_XDG = "XDG_CONFIG_HOME/"
_SHARED = "~/.agents/AGENTS.md"

BUILT_IN = (
    Target(
        "claude", "~/.claude", "CLAUDE.md", ("CLAUDE_CONFIG_DIR",), also_loads=("rules/**/*.md",),
        stores=(Store("projects/*/memory/**/*.md", project="slug"),), imports="anywhere",
        conditional=("claude", "rules/{name}.md"), project_file="projects/{slug}/memory/MEMORY.md", confirmed=True,
    ),
    Target(
        "codex", "~/.codex", "AGENTS.md", ("CODEX_HOME",), shadowed_by="AGENTS.override.md",
        stores=(
            Store("memories/memory_summary.md", "codex-summary", archivable=False),
            Store("memories/MEMORY.md", "codex-handbook", archivable=False),
            Store("memories/*.md"),
            Store("memories/extensions/ad_hoc/notes/*.md"),
        ),
        warns_above_bytes=32768, confirmed=True,
    ),
    Target(
        "gemini", "~/.gemini", "GEMINI.md", ("GEMINI_CLI_HOME/.gemini",),
        stores=(Store("tmp/*/memory/**/*.md", project="gemini"),), imports="below",
        project_file="tmp/{gemini}/memory/MEMORY.md", confirmed=True,
    ),
    Target(
        "qwen", "~/.qwen", "QWEN.md", ("QWEN_HOME",), also_loads=("AGENTS.md", "rules/**/*.md"),
        stores=(Store("memories/**/*.md"), Store("projects/*/memory/**/*.md", project="slug")), imports="below",
        project_file="{root}/.qwen/QWEN.local.md", confirmed=True,
    ),
    Target(
        "kimi-code", "~/.kimi-code", "AGENTS.md", ("KIMI_CODE_HOME",), also_loads=(_SHARED,), warns_above_bytes=32768,
        project_file="{root}/.kimi-code/AGENTS.md", confirmed=True,
    ),
    Target("opencode", "~/.config/opencode", "AGENTS.md", ("OPENCODE_CONFIG_DIR", _XDG + "opencode"), confirmed=True),
    Target(
        "cursor", "~/.cursor", "rules/syncmill.mdc", also_loads=("rules/**/*.mdc",),
        preamble="---\ndescription: What your other agents know\nalwaysApply: true\n---\n",
        conditional=("cursor", "rules/{name}.mdc"),
    ),
    Target(
        "windsurf", "~/.codeium", "windsurf/memories/global_rules.md",
        stores=(Store("windsurf/memories/*.md", archivable=False),), max_characters=6000,
    ),
    Target(
        "continue", "~/.continue", "rules/syncmill.md", ("CONTINUE_GLOBAL_DIR",), also_loads=("rules/**/*.md",),
        conditional=("continue", "rules/{name}.md"),
    ),
    Target("amp", "~/.config/amp", "AGENTS.md", also_loads=("~/.config/AGENTS.md",), imports="anywhere"),
    Target(
        "goose", "~/.config/goose", ".goosehints", ("GOOSE_PATH_ROOT/config",), also_loads=("AGENTS.md", _SHARED),
        stores=(Store("memory/*", "goose"),), imports="below",
    ),
    Target(
        "copilot", "~/.copilot", "copilot-instructions.md", ("COPILOT_HOME",),
        also_loads=("instructions/**/*.instructions.md",), imports="below",
        conditional=("copilot", "instructions/{name}.instructions.md"),
    ),
    Target("zed", "~/.config/zed", "AGENTS.md"),
    Target("junie", "~/.junie", "AGENTS.md", ("JUNIE_HOME",)),
    Target(
        "kiro", "~/.kiro", "steering/syncmill.md", also_loads=("steering/**/*.md",),
        conditional=("kiro", "steering/{name}.md"),
    ),
    Target(
        "crush", "~/.config/crush", "CRUSH.md", ("CRUSH_GLOBAL_CONFIG", _XDG + "crush"),
        also_loads=("~/.config/AGENTS.md",),
    ),
    Target("roo", "~/.roo", "rules/syncmill.md", also_loads=("rules/**/*.md", "rules/**/*.txt")),
    Target(
        "cline", "~/Documents/Cline", "Rules/syncmill.md", also_in=("~/Cline", "~/.cline"),
        also_loads=("Rules/**/*.md", "~/.cline/rules/**/*.md", _SHARED),
    ),
)  # fmt: skip


@dataclass(frozen=True)
class InstalledTarget:
    """A target as it is on this machine."""

    target: Target
    directory: str
    file: str
    installed: bool
    shadowed: bool = False

    @property
    def name(self) -> str:
        return self.target.name


def locate_all(disk: Disk, settings: SyncSettings) -> list[InstalledTarget]:
    """The canon's own file comes first."""
    source = disk.expand(settings.source or os.path.join(os.path.dirname(config_file()), "canon.md"))
    canon = Target(CANON, os.path.dirname(source), os.path.basename(source), imports="anywhere")
    own = {
        name: Target(
            name, each.directory, each.file, also_loads=each.also_loads,
            stores=tuple(Store(pattern, archivable=False) for pattern in each.stores),
            max_characters=each.max_characters,
        )
        for name, each in settings.targets.items()
    }  # fmt: skip
    targets = {target.name: target for target in BUILT_IN} | own
    return [
        InstalledTarget(canon, canon.directory, source, True),
        *(_locate(disk, target) for target in targets.values()),
    ]


def named(settings: SyncSettings, names: Iterable[str]) -> set[str]:
    """The targets that a person means by these names."""
    known = {CANON, *(target.name for target in BUILT_IN), *settings.targets}
    wanted = {ALIASES.get(name, name) for name in names}
    for name in sorted(wanted - known):
        raise Problem(f"unknown target {name!r}", f"Did you mean `{nearest(name, known)}`?")
    return wanted


def chosen(settings: SyncSettings, names: Iterable[str]) -> set[str]:
    """Those of these targets that `only` and `skip` leave."""
    only, skip = named(settings, settings.only), named(settings, settings.skip)
    return {name for name in names if (name in only or not only) and name not in skip}


def _locate(disk: Disk, target: Target) -> InstalledTarget:
    overrides = (each.partition("/") for each in target.moved_by)
    moved = [os.path.join(value, rest) for name, _, rest in overrides if (value := disk.variable(name))]
    choices = [*map(disk.expand, moved[:1] or (target.directory, *target.also_in))]
    directory = next(filter(disk.is_directory, choices), None)
    if directory is None:
        return InstalledTarget(target, choices[0], os.path.join(choices[0], target.file), False)
    # ~/.cline keeps the same folder under a small letter.
    file = target.file.lower() if directory.endswith("/.cline") else target.file
    shadowed = bool(target.shadowed_by and _has_text(disk, os.path.join(directory, target.shadowed_by)))
    return InstalledTarget(
        target,
        directory,
        os.path.join(directory, target.shadowed_by if shadowed and target.shadowed_by else file),
        True,
        shadowed,
    )


def _has_text(disk: Disk, path: str) -> bool:
    """Our own block must not be what keeps an override in force."""
    try:
        return bool(split(decode(disk.read(path) or b"")).outside.strip())
    except (Unreadable, Damaged):
        return True
