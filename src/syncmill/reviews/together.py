"""Putting the findings of all the reviewers together, and their confirmed tests into one commit."""

from collections.abc import Sequence

from syncmill.engine.run import ActiveRun
from syncmill.model.findings import Finding
from syncmill.reviews import duplicates
from syncmill.reviews.proving import Prover
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Blob, Edits, Trees
from syncmill.system.tasks import in_thread


async def put_together(
    run: ActiveRun, prover: Prover, findings: Sequence[Finding]
) -> tuple[tuple[Finding, ...], str | None]:
    """Return one finding for each fault, and the change with the confirmed tests if there are any."""
    groups = duplicates.grouped(findings)
    kept = await _those_that_run_together(run, prover, [one for group in groups for one in duplicates.proofs(group)])
    faults: list[Finding] = []
    for group in groups:
        fault = duplicates.merged(group)
        others = [finding for finding in duplicates.proofs(group)[1:] if finding in kept]
        if others:
            commit = await in_thread(_laid_together, run, [fault, *others])
            run.store.retain(run.id, f"tests-of-finding-{len(faults) + 1}", commit)
            fault = duplicates.with_tests_of(fault, others, commit)
        faults.append(fault)
    return tuple(faults), await in_thread(_laid_together, run, kept) if kept else None


async def _those_that_run_together(run: ActiveRun, prover: Prover, confirmed: Sequence[Finding]) -> Sequence[Finding]:
    """Leave out each finding whose test does not work beside the earlier ones."""
    if len({finding.commit for finding in confirmed}) <= 1 or await _all_fail(run, prover, confirmed, "together"):
        return confirmed
    kept = [confirmed[0]]
    for number, finding in enumerate(confirmed[1:], 2):
        more = [*kept, finding]
        if await _all_fail(run, prover, more, f"together-{number}"):
            kept = more
        else:
            run.notify(f"{finding.test} does not run beside the other confirmed tests, so it is not kept with them")
    return kept


async def _all_fail(run: ActiveRun, prover: Prover, findings: Sequence[Finding], label: str) -> bool:
    commit = await in_thread(_laid_together, run, findings)
    result = await prover.check(commit, label, list(dict.fromkeys(each.test for each in findings if each.test)))
    failed = {name for name, test in result.tests.items() if test.outcome == "failed"}
    failed |= {check.command for check in result.checks if not check.passed}
    return all(failed.issuperset(finding.failing) for finding in findings)


def _laid_together(run: ActiveRun, findings: Sequence[Finding]) -> str:
    edits: Edits = {}
    for commit in dict.fromkeys(finding.commit for finding in findings if finding.commit):
        for path in run.trees.changed(run.base, commit):
            blob = run.trees.files(commit)[path]
            edits[path] = union(run.store, run.trees, run.trees.files(run.base).get(path), edits.get(path), blob)
    return run.trees.edited(run.base, edits)


def union(store: Store, trees: Trees, base: Blob | None, ours: Blob | None, theirs: Blob) -> Blob:
    """Merge two reviewers' versions of a file. Where both added lines at one place, both keep them."""
    if ours is None or ours == theirs:
        return theirs
    with store.scratch() as scratch:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, blob in versions.items():
            (scratch / name).write_bytes(trees.text(blob).encode(errors="surrogateescape"))
        # Without --diff3, git keeps only once the lines that both additions end with, such as a closing bracket.
        merge = store.git.attempt("merge-file", "-p", "--union", "--diff3", *(str(scratch / name) for name in versions))
    return ours if merge.returncode else Blob(ours.mode, store.write_blob(merge.stdout))
