"""Runs inside the rig, so that one HOME and one model serve all the commands of a test.

It prints HOME, then answers each JSON line `[argv, directory, stdin]` with `[exit code, stdout, stderr]`.
"""

import json
import os
import subprocess
import sys

# The tests write their gates in the repository's settings.
os.environ["SYNCMILL_TRUST"] = "1"
print(json.dumps(os.environ["HOME"]), flush=True)
for line in sys.stdin:
    argv, directory, stdin = json.loads(line)
    done = subprocess.run(
        argv, cwd=directory, input=stdin, capture_output=True, text=True, errors="replace", timeout=180
    )
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
