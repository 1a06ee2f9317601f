"""What sync would do, and the table of targets."""

from difflib import unified_diff

from msgspec import Struct
from msgspec.structs import replace

from syncmill.sync.checks import SetupCheck
from syncmill.sync.health import Health
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.instructions.routes import Route
from syncmill.sync.takeover.plan import Handover
from syncmill.sync.targets import CANON, InstalledTarget
from syncmill.sync.targets.seen import SEEN
from syncmill.system.secrets import mask


class SyncedFile(Struct, frozen=True):
    """A file in which sync keeps a block."""

    target: str
    """The tool that reads it."""
    path: str
    """The file."""
    project: str | None
    """The project whose facts it holds, if it is a project's."""
    stale: bool
    """True if a sync would change it."""
    unread: str | None = None
    """Why the tool does not load it, if it does not."""


class TakenOverFile(Struct, frozen=True):
    """A file with something that agent-sync left."""

    target: str
    """The tool that it belongs to."""
    path: str
    """The file."""
    removed: bool
    """True if the whole file goes."""
    what: str
    """What agent-sync left there."""


class SyncStatus(Struct, frozen=True):
    """What a sync would do. A verb may add fields of its own, such as `diff`."""

    ok: bool
    """True if there is nothing to do, and no problem."""
    canon: str
    """The path of the canon."""
    bytes: int
    """The canon's size."""
    budget: int
    """The size that it should stay under."""
    files: tuple[SyncedFile, ...]
    """The files that have a block, or should have."""
    takeover: tuple[TakenOverFile, ...]
    """What is to be taken over from agent-sync."""
    stale_notes: int
    """How many project notes are out of date."""
    unfolded: int
    """How many entries no model has folded yet."""
    notices: tuple[str, ...]
    """Things that you should know, which are no errors."""
    problems: tuple[str, ...]
    """What went wrong."""
    checks: tuple[SetupCheck, ...] = ()
    """How the skills, the MCP servers, the hooks and the timers stand. Only `status` and `doctor` look."""


class TargetView(Struct, frozen=True):
    """A tool that sync can write to."""

    name: str
    """The target's name."""
    installed: bool
    """True if the tool was found."""
    path: str
    """The file that sync writes its block to."""
    in_git: str | None
    """The tool's usual file, if git can take it. `path` is then a channel, or that same file if there is none."""
    shadowed: bool
    """True if that file is an override, which the tool reads in place of its usual one."""
    confirmed: bool
    """True if the tool was run, and the text reached its model."""
    seen: tuple[str, ...]
    """Which of `text`, `skills` and `servers` the real tool was seen to take."""
    seen_with: str | None
    """The version of the tool that was run."""
    tested: bool
    """True if syncmill's tests show that each time, and false if it was tried by hand or not at all."""
    unread: str | None
    """Why the tool does not load its block, if it does not."""
    caveat: str | None
    """Which versions of the tool may not load its block."""
    max_characters: int | None
    """How much of the file the tool reads, if it has a limit."""
    stores: tuple[str, ...]
    """The patterns of the files in which the tool keeps its own memories."""
    project_facts: str
    """How facts about a project reach it."""


def synced_file(update: Update, plan: SyncPlan | None = None, *, is_written: bool = False) -> SyncedFile:
    """Describe a block's file. Once the update is written, the file is no longer stale."""
    target = plan.target_of(update) if plan and update.body else None
    return SyncedFile(
        target=update.written.target,
        path=update.path,
        project=update.written.project or None,
        stale=update.is_stale and not is_written,
        unread=target.unread if target and target.unread else None,
    )


def taken_over_file(handover: Handover) -> TakenOverFile:
    return TakenOverFile(target=handover.target, path=handover.path, removed=handover.new is None, what=handover.what)


def sync_status(plan: SyncPlan) -> SyncStatus:
    return SyncStatus(
        ok=plan.is_ok,
        canon=plan.canon_file,
        bytes=plan.size,
        budget=plan.settings.budget,
        files=tuple(synced_file(update, plan) for update in plan.updates if update.body or update.is_stale),
        takeover=tuple(taken_over_file(handover) for handover in plan.takeover.handovers),
        stale_notes=plan.stale_notes,
        unfolded=len(plan.unfolded),
        notices=tuple(dict.fromkeys(plan.notices)),
        problems=tuple(plan.problems),
    )


def health_status(health: Health, *, is_ok: bool) -> SyncStatus:
    """Describe the whole set-up, and not only the text."""
    status = sync_status(health.plan)
    return replace(status, ok=is_ok, notices=(*status.notices, *health.unread), checks=tuple(health.checks))


def check_text(check: SetupCheck) -> str:
    """Say what a check found, with its cure."""
    return f"{check.text}; run `{check.cure}`" if check.cure else check.text


def block_diff(update: Update) -> str:
    """Show how a block would change, as a diff. The rest of a file never changes, and may hold a secret."""
    old = update.old.body
    for text in filter(None, update.displaced.split("\n")):
        old = old.replace(text, "[held back]")
    lines = unified_diff(
        mask(old).splitlines(), update.body.splitlines(), update.path, f"{update.path} (synced)", lineterm=""
    )
    return "".join(f"{line}\n" for line in lines)


def target_views(installed_targets: list[InstalledTarget], routes: dict[str, Route]) -> list[TargetView]:
    return [_target_view(tool, routes) for tool in installed_targets if tool.name != CANON]


def _target_view(installed: InstalledTarget, routes: dict[str, Route]) -> TargetView:
    route = routes.get(installed.name)
    path = route.file if route else installed.file
    target = installed.target
    unread = target.unread
    keeper = routes.get(target.text_through)
    if route and target.text_through:
        path = installed.file
        if not (keeper and keeper.place and keeper.file == path):
            unread = f"it has only what {target.text_through} keeps in this file, and that block is not there"
    seen = None if installed.is_custom else SEEN.get(target.name)
    elsewhere = "through serve and in runs" if target.name in ("codex", "opencode") else "through serve"
    return TargetView(
        name=installed.name,
        installed=installed.installed,
        path=path,
        in_git=installed.file if route and route.usual.is_exposed else None,
        shadowed=installed.shadowed and path == installed.file,
        confirmed=bool(seen and "text" in seen.parts),
        seen=seen.parts if seen else (),
        seen_with=seen.version if seen else None,
        tested=bool(seen and seen.is_tested),
        unread=unread or None,
        caveat=target.caveat or None,
        max_characters=target.max_characters,
        stores=tuple(store.pattern for store in target.stores),
        project_facts=target.project_file or elsewhere,
    )
