"""Moments too short for random kills to find often, each struck on purpose."""

import sys

import pytest

from faults.mishaps import kill_as_planned, kill_descendants
from faults.stage import Stage
from faults.table import SCENES
from harness import wait_for
from syncmill.system.guard import adopt_orphans

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds orphans by adopting them")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        pytest.param("hand-over", "engine.breaker", id="a limit is met, and the candidate is not saved yet"),
        pytest.param("project-sync", "os.rmdir of the user's", id="a removed copy's folder is still there"),
    ],
)
def test_a_kill_at_a_place(name, place, cli, repo, tmp_path, tmp_path_factory):
    assert adopt_orphans()
    stage = Stage(SCENES[name], cli, repo, tmp_path, tmp_path_factory.mktemp("aside"))
    step = next([found, number] for found, number, _ in stage.steps if place in found)
    happened, wrong = stage.play(lambda *_: kill_as_planned(stage, {"step": step}, "alone"), None)
    assert happened and not wrong, wrong


@pytest.mark.parametrize("name", ["pull-request", "second-push"])
def test_a_push_that_outlives_its_command_lands_during_the_retry(name, cli, repo, tmp_path, request):
    assert adopt_orphans()
    scene = SCENES[name](cli, repo, None, dict)
    scene.build()
    request.addfinalizer(scene.close)
    request.addfinalizer(kill_descendants)
    scene.begin()
    commits = int(scene.forge.bare.git("rev-list", "--all", "--count"))
    refs = f"git -C {scene.forge.bare.path} for-each-ref"
    # The first push waits for the second to begin, and the second for the first to land.
    scene.hook(
        "pre-push",
        f"if mkdir {tmp_path}/first 2> /dev/null; then until test -e {tmp_path}/second; do sleep 0.05; done\n"
        f'else before=$({refs}); touch {tmp_path}/second; while test "$({refs})" = "$before"; do sleep 0.05; done; fi',
    )
    first = cli.background("pr")
    wait_for((tmp_path / "first").exists, 120)
    first.kill()
    first.communicate()

    # At a later date, the same files and message would make another commit.
    cli("pr", env={"GIT_COMMITTER_DATE": "2099-01-01T00:00:00Z"})
    assert int(scene.forge.bare.git("rev-list", "--all", "--count")) == commits + 1
    assert len(scene.forge.pulls) == 1
    assert cli.json("pr")["commit"] is None
