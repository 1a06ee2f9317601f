"""What sync would do, and the table of targets."""

from difflib import unified_diff

from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.takeover.plan import Handover
from syncmill.sync.targets import CANON, InstalledTarget
from syncmill.system.secrets import mask
from syncmill.views.runs import Document


def update_document(update: Update) -> Document:
    written = update.written
    return {"target": written.target, "path": update.path, "project": written.project or None, "stale": update.is_stale}


def handover_document(handover: Handover) -> Document:
    return {"target": handover.target, "path": handover.path, "removed": handover.new is None, "what": handover.what}


def plan_document(plan: SyncPlan) -> Document:
    return {
        "ok": plan.is_ok,
        "canon": plan.canon_file,
        "bytes": plan.size,
        "budget": plan.settings.budget,
        "files": [update_document(update) for update in plan.updates if update.body or update.is_stale],
        "takeover": [*map(handover_document, plan.takeover.handovers)],
        "stale_notes": plan.stale_notes,
        "unfolded": len(plan.unfolded),
        "notices": list(dict.fromkeys(plan.notices)),
        "problems": list(plan.problems),
    }


def block_diff(update: Update) -> str:
    """Of the block alone: the rest of a file never changes, and may hold a secret."""
    old = update.old.body
    for text in filter(None, update.displaced.split("\n")):
        old = old.replace(text, "[held back]")
    lines = unified_diff(
        mask(old).splitlines(), update.body.splitlines(), update.path, f"{update.path} (synced)", lineterm=""
    )
    return "".join(f"{line}\n" for line in lines)


def target_document(place: InstalledTarget) -> Document:
    target = place.target
    elsewhere = "through serve and in runs" if target.name in ("codex", "opencode") else "through serve"
    return {
        "name": place.name,
        "installed": place.installed,
        "path": place.file,
        "shadowed": place.shadowed,
        "confirmed": target.confirmed,
        "max_characters": target.max_characters,
        "stores": [store.pattern for store in target.stores],
        "project_facts": target.project_file or elsewhere,
    }


def target_documents(places: list[InstalledTarget]) -> list[Document]:
    return [target_document(place) for place in places if place.name != CANON]
