"""The man pages and completions that `make install` puts in place."""

import subprocess
import sys
from pathlib import Path


def test_both_commands_get_a_page_and_completions(home):
    subprocess.run([sys.executable, "-m", "syncmill.cli.manual", home], check=True)
    ours, theirs = ((home / f"man/man1/{name}.1").read_text().replace("\\", "") for name in ("syncmill", "agent-sync"))
    assert ".SS &syncmill memory add [OPTIONS] TEXT" in ours and "fB&--importfR" in ours
    assert ".SS &agent-sync link [OPTIONS]" in theirs and "agent-sync capture" not in theirs
    assert "_AGENT_SYNC_COMPLETE=zsh_complete" in (home / "zsh/site-functions/_agent-sync").read_text()

    (home / "bin/agent-sync").symlink_to(Path(sys.executable).with_name("agent-sync"))
    script = ". ~/bash-completion/completions/agent-sync; COMP_WORDS=(agent-sync hooks sys); COMP_CWORD=2"
    script += '; _agent_sync_completion agent-sync; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "systemd\n"
