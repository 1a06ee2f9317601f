"""The real CLIs where the sandbox is missing, or does not nest. Every other test of `run` has them inside it."""

import pytest

from agents.rig import AGENTS


def wrap_bwrap(rig, script):
    program = rig.home.with_name("bin") / "bwrap"
    program.write_text(f'#!/bin/sh\n{script}\nexec /usr/bin/bwrap "$@"\n')
    program.chmod(0o755)


def stray_rules():
    return {"match": "Add", "steps": [{"write": "new.txt", "content": "x\n"}, {"shell": "sh stray.sh"}]}


@pytest.mark.parametrize("agent", AGENTS)
def test_with_no_sandbox_it_still_edits_but_has_no_open_shell(start_rig, agent):
    rig = start_rig(stray_rules())
    rig.commit({"stray.sh": f"touch tried {rig.repo}/stray {rig.home}/stray"})
    # Only syncmill's own use of it fails: Codex passes other options.
    wrap_bwrap(rig, 'case "$*" in *"--proc /proc"*"/bin/sh -c :") exit 1;; esac')
    rig.variables["SYNCMILL_SANDBOX_BACKEND"] = "bubblewrap"
    rig.agree_to_no_sandbox()
    run = rig.json("run", "-a", agent, "Add a file")
    assert any(notice.startswith("no sandbox") for notice in run["notices"])
    assert run["candidates"][0]["files"] == ["new.txt", *["tried"] * (agent == "codex")]
    assert not (rig.repo / "stray").exists() and not (rig.home / "stray").exists()


@pytest.mark.parametrize(
    "settings", ["", 'codex.args = ["--config", "sandbox_workspace_write.writable_roots=[\'/var\']"]']
)
def test_codex_stays_confined_where_sandboxes_do_not_nest(start_rig, settings):
    rig = start_rig(stray_rules())
    rig.commit({"stray.sh": f"touch tried {rig.repo}/stray {rig.home}/stray", "syncmill.toml": settings})
    wrap_bwrap(rig, 'case "$*" in *"--unshare-net /bin/sh -c :") exit 1;; esac')
    assert rig.json("run", "-a", "codex", "Add a file")["candidates"][0]["files"] == ["new.txt", "tried"]
    assert not (rig.repo / "stray").exists() and not (rig.home / "stray").exists()
    assert (rig.home / ".codex/syncmill-state").exists()
