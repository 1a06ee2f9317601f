"""Putting the tests of all the confirmed findings into one commit."""

from collections.abc import Sequence

from syncmill.engine.run import ActiveRun
from syncmill.model.findings import Finding
from syncmill.reviews.proving import Prover
from syncmill.snapshots.trees import Blob, Edits
from syncmill.system.tasks import in_thread


async def with_all_tests(run: ActiveRun, prover: Prover, confirmed: Sequence[Finding]) -> str | None:
    """Return the change with these findings' tests. A test that does not work beside the earlier ones is left out."""
    if not confirmed:
        return None
    commit = await in_thread(_laid_together, run, confirmed)
    if len({finding.commit for finding in confirmed}) == 1 or await _all_fail(prover, commit, confirmed, "together"):
        return commit
    kept = [confirmed[0]]
    for number, finding in enumerate(confirmed[1:], 2):
        more = [*kept, finding]
        if await _all_fail(prover, await in_thread(_laid_together, run, more), more, f"together-{number}"):
            kept = more
        else:
            run.notify(f"{finding.test} does not run beside the other confirmed tests, so it is not kept with them")
    return await in_thread(_laid_together, run, kept)


async def _all_fail(prover: Prover, commit: str, findings: Sequence[Finding], label: str) -> bool:
    result = await prover.check(commit, label, list(dict.fromkeys(each.test for each in findings if each.test)))
    failed = {name for name, test in result.tests.items() if test.outcome == "failed"}
    failed |= {check.command for check in result.checks if not check.passed}
    return all(failed.issuperset(finding.failing) for finding in findings)


def _laid_together(run: ActiveRun, findings: Sequence[Finding]) -> str:
    edits: Edits = {}
    for commit in dict.fromkeys(finding.commit for finding in findings if finding.commit):
        for path in run.trees.changed(run.base, commit):
            blob = run.trees.files(commit)[path]
            earlier = edits.get(path)
            edits[path] = _union(run, path, earlier, blob) if earlier and earlier != blob else blob
    return run.trees.edited(run.base, edits)


def _union(run: ActiveRun, path: str, ours: Blob, theirs: Blob) -> Blob:
    """Merge two reviewers' versions of a file. Where both added lines at one place, both keep them."""
    with run.store.scratch() as scratch:
        versions = {"ours": ours, "base": run.trees.files(run.base).get(path), "theirs": theirs}
        for name, blob in versions.items():
            (scratch / name).write_bytes(run.trees.text(blob).encode(errors="surrogateescape"))
        # Without --diff3, git keeps only once the lines that both additions end with, such as a closing bracket.
        merge = run.store.git.attempt(
            "merge-file", "-p", "--union", "--diff3", *(str(scratch / name) for name in versions)
        )
    return ours if merge.returncode else Blob(ours.mode, run.store.write_blob(merge.stdout))
