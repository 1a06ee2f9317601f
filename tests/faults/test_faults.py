"""Kills, full disks and read-only folders in every scene. docs/benchmarks.md has the method."""

import random
import sys
from collections import Counter

import pytest

from faults.mishaps import MISHAPS, can_mount
from faults.stage import Stage
from faults.table import SCENES
from syncmill.system.guard import adopt_orphans

_TRIES_FOR_A_HIT = 8


def share(kind, total, name, turn):
    """Dealt out in turn, so that a few mishaps reach other scenes under another seed."""
    names = [other for other, scene in SCENES.items() if kind == "kills" or scene.takes_mounts]
    if name not in names:
        return 0
    return len(range((names.index(name) + turn) % len(names), total, len(names)))


@pytest.mark.skipif(sys.platform != "linux", reason="it finds orphans by adopting them")
@pytest.mark.parametrize("name", SCENES)
def test_recovery(name, cli, repo, tmp_path, tmp_path_factory, pytestconfig, record_property, request):
    seed, replay = pytestconfig.getoption("seed"), pytestconfig.getoption("replay")
    totals = {kind: pytestconfig.getoption(kind) for kind in MISHAPS}
    if replay and not replay.startswith(f"{name}/"):
        pytest.skip("another scene is replayed")
    assert adopt_orphans()
    assert can_mount() or not (totals["full-disks"] or totals["read-only"]), (
        "`unshare -rm` does not work here: add `--full-disks 0 --read-only 0`"
    )
    stage = Stage(SCENES[name], cli, repo, tmp_path, tmp_path_factory.mktemp("aside"))
    request.addfinalizer(stage.scene.close)
    counts, failures = Counter(places=len({step[0] for step in stage.steps})), []

    def play(kind, label):
        happened, wrong = stage.play(MISHAPS[kind], random.Random(label))
        counts[kind if happened else "missed"] += 1
        if wrong:
            counts["failed"] += 1
            failures.append(f"--replay {label}\n    {happened}\n    {wrong}")

    if replay:
        play(replay.split("/")[1], replay)
    for turn, (kind, total) in enumerate({} if replay else totals.items()):
        wanted = share(kind, total, name, seed + turn * len(SCENES) // 2)
        for number in range(wanted * _TRIES_FOR_A_HIT):
            if counts[kind] < wanted:
                play(kind, f"{name}/{kind}/{seed}.{number}")
    record_property(name, dict(counts))
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
