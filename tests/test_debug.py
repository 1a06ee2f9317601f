"""The log that SYNCMILL_DEBUG turns on."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness import SYNCMILL

# The variable is read on import, and a PYTHON variable makes the harness start a new interpreter.
DEBUG = {"SYNCMILL_DEBUG": "1", "PYTHONUTF8": "1"}


def logged(done, topic):
    return re.findall(rf"(?m)^debug [\d:.]+ \[\d+\] {topic}: (.*)", done.stderr)


def python(code, **variables):
    argv = [sys.executable, "-c", code]
    return subprocess.run(argv, env=os.environ | variables, capture_output=True, text=True, check=True)


def test_it_logs_git_and_locks_on_stderr_and_nothing_in_what_is_captured(cli, repo):
    inner = f'echo "inherited=$SYNCMILL_DEBUG."; {shlex.join(SYNCMILL)} runs list --repo {repo.path} || true'
    cli.agents(solo=f"{inner}; echo new > b.txt")
    cli.gate(shlex.join(["sh", "-c", inner]))
    done = cli("run", "Do the task", "--json", env=DEBUG)

    assert json.loads(done.stdout)["notices"] == []
    assert f"git rev-parse -q --verify HEAD (in {repo.path})" in logged(done, "git")
    assert any(line.startswith("write-tree: exit 0 after") for line in logged(done, "git"))
    assert any(re.fullmatch(r"took .*/1\.lock \(exclusive\)", line) for line in logged(done, "lock"))
    assert any(re.fullmatch(r"released .*/1\.lock", line) for line in logged(done, "lock"))
    captured = "".join(path.read_text() for path in cli.state.glob("*/*/logs/*/*") if path.is_file())
    assert captured.count("inherited=.") >= 2
    assert "inherited=1" not in captured and "debug " not in captured


def test_it_logs_the_sandboxs_arguments_with_secrets_masked(cli, home):
    program = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap", path=os.defpath)
    assert program, "install bubblewrap"
    (home / "bin" / os.path.basename(program)).symlink_to(program)
    named = "dummy'value-of-a-variable"
    shaped = "ghp_" + "dummy0" * 6
    folders = [home / "open" / name for name in (named, shaped)]
    for folder in folders:
        folder.mkdir(parents=True)
    cli.configure(sandbox={"writable": [str(folder) for folder in folders]})
    cli.configure(agents={"solo": {"command": ["touch", "b.txt"]}}, agent_priority=["solo"])
    done = cli("run", "Do the task", "--sandbox", "require", env=DEBUG | {"MY_API_KEY": named})
    assert any(f"{home}/open/[masked]" in line for line in logged(done, "sandbox"))
    assert "value-of-a-variable" not in done.stderr and shaped not in done.stderr


def test_a_dropped_error_is_logged_on_one_line_and_any_other_is_raised():
    code = """if True:
        from syncmill.system import debug
        with debug.ignoring("tidying", OSError):
            raise PermissionError("no way\\nwith dummy-secret-value")
        try:
            with debug.ignoring("tidying", OSError):
                raise KeyError
        except KeyError:
            print("raised")
    """
    done = python(code, SYNCMILL_DEBUG="1", MY_TOKEN="dummy-secret-value")
    assert logged(done, "ignored") == ["PermissionError while tidying: no way\\nwith [masked]"]
    assert done.stdout == "raised\n"


@pytest.mark.parametrize("variables", [{}, {"SYNCMILL_DEBUG": "0"}])
def test_when_it_is_off_it_prints_and_imports_nothing(variables):
    code = """if True:
        import pathlib, sys
        from syncmill.system.git import require_recent_git
        require_recent_git()
        print({"logging", "syncmill.system.secrets"} & set(sys.modules))
    """
    done = python(code, **variables)
    assert (done.stdout, done.stderr) == ("set()\n", "")
