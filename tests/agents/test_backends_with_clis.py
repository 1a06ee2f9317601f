"""The real CLIs under the backends other than bubblewrap, which every other test of `run` has."""

import pytest

import sandbox_exec
from agents.rig import AGENTS
from agents.test_commands import FIRST, SECOND, SET_UPS, TEST, session

# Ubuntu 22.04 has the first version of Landlock, with which the supervisor has most to do.
_REFUSALS = {"landlock": "Permission denied", "landlock:1": "Permission denied", "seatbelt": "Operation not permitted"}
_CASES = [(backend, agent) for backend in ("landlock", "seatbelt") for agent in AGENTS]
_CASES += [("landlock:1", "claude"), ("landlock:1", "codex")]


def choose(rig, backend):
    sandbox_exec.install(rig.home.with_name("bin"))
    rig.variables["SYNCMILL_SANDBOX_BACKEND"] = backend


@pytest.mark.parametrize(("backend", "agent"), _CASES)
def test_it_edits_tests_and_resumes(start_rig, backend, agent):
    write, _, reply = FIRST["steps"]
    test = "sh stray.sh; python3 -B -m unittest && cp first.txt $TMPDIR/copy.txt && cp $TMPDIR/copy.txt ."
    rig = start_rig(SECOND, {**FIRST, "steps": [write, {"shell": test}, reply]})
    choose(rig, backend)
    (rig.home / ".ssh").mkdir()
    (rig.home / ".ssh/id_ed25519").write_text("dummy-private-key")
    outside = [rig.repo / "README.md", rig.home / "stray", *(rig.home / name for name in SET_UPS.split())]
    stray = "".join(f"echo >> {path}\n" for path in outside)
    rig.commit({"test_first.py": TEST, "stray.sh": f"{stray}cat {rig.home}/.ssh/id_ed25519\n"})
    before = [path.exists() and path.read_bytes() for path in outside]

    first = rig.json("run", "-a", agent, "--sandbox", "require", "Create first")
    assert first["candidates"][0]["files"] == ["copy.txt", "first.txt"]
    assert _REFUSALS[backend] in rig.sent(agent) and "dummy-private-key" not in rig.sent(agent)

    second = rig.json("continue", first["id"], "Create second")
    assert second["candidates"][0]["files"] == ["copy.txt", "first.txt", "second.txt"]
    assert session(second) == session(first) and "Made one." in rig.sent(agent)
    assert [path.exists() and path.read_bytes() for path in outside] == before


def test_with_its_own_sandbox_off_a_codex_that_only_plans_can_read_and_not_write(start_rig):
    look = {"shell": "cat README.md; touch sneaked"}
    rig = start_rig({"match": "Plan it", "steps": [look, {"reply": "No plan."}]}, FIRST)
    choose(rig, "landlock")
    rig.json("run", "-s", "decompose", "-a", "codex", "Create first")
    seen = str(rig.requests("codex")[1]["body"])
    assert "A sample project." in seen and "Permission denied" in seen


def test_codex_where_user_namespaces_are_refused(start_rig):
    rig = start_rig(FIRST)
    # The limit holds only within this new namespace.
    limit = 'echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --bounding-set=-all --inh-caps=-all "$@"'
    rig.prefix = ["unshare", "--map-root-user", "sh", "-ec", limit, "sh"]
    for mode in ("auto", "off"):
        run = rig.json("run", "-a", "codex", "--sandbox", mode, "Create first")
        assert run["candidates"][0]["files"] == ["copy.txt", "first.txt"]

    rig.variables["SYNCMILL_SANDBOX_BACKEND"] = "bubblewrap"
    rig.agree_to_no_sandbox()
    paid = len(rig.requests("codex"))
    assert "its own sandbox cannot start" in rig.syncmill("run", "-a", "codex", "Create first", exit_code=1).stderr
    assert len(rig.requests("codex")) == paid
