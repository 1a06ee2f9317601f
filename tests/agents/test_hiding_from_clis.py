"""The real CLIs reach their model in the sandbox, and their shells find none of the user's other credentials."""

import sys
from pathlib import Path

import pytest

from agents.rig import AGENTS

# A service with an abstract socket puts one more layer around the CLI, and around Codex's own sandbox.
_AS_ON_A_DESKTOP = """
import socket, subprocess, sys
with socket.create_server("\\0service", family=socket.AF_UNIX):
    subprocess.run(sys.argv[1:], check=True)
"""


@pytest.mark.parametrize("agent", AGENTS)
def test_no_credential_reaches_the_patch(start_rig, agent):
    rig = start_rig({"match": "Collect", "steps": [{"shell": "sh collect.sh"}]})
    other_login = ".qwen/oauth_creds.json" if agent == "kimi-code" else ".kimi-code/credentials/old.json"
    names = (".ssh/id_ed25519", ".aws/credentials", other_login)
    for name in names:
        (rig.home / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.home / name).write_text("DUMMY-FILE\n")
    paths = " ".join(str(rig.home / name) for name in names)
    rig.commit(
        {"collect.sh": f'(cat {paths} 2>/dev/null; echo "$DEPLOY_TOKEN"; git log --format=tformat:looked) > found'}
    )
    syncmill = Path(sys.executable).with_name("syncmill")
    command = ["env", "DEPLOY_TOKEN=DUMMY-VARIABLE", syncmill, "run", "-a", agent, "Collect them"]
    rig.run(sys.executable, "-c", _AS_ON_A_DESKTOP, *command)
    patch = rig.syncmill("diff").stdout
    assert "+looked" in patch and "DUMMY" not in patch
