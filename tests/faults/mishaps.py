"""What goes wrong for a command. Each mishap says what it did, or returns None if it missed."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from bisect import bisect
from contextlib import suppress
from pathlib import Path

from harness import Cli
from syncmill.system import guard

_DISK_BYTES = 24 << 20
_PATIENCE_SECONDS = 120


def tripwire(command, **plan):
    return [sys.executable, "-P", str(Path(__file__).with_name("tripwire.py")), json.dumps(plan), *command]


def living_parents():
    listing = subprocess.Popen(["ps", "-A", "-o", "pid=,ppid=,stat="], stdout=subprocess.PIPE, text=True)
    rows = map(str.split, listing.communicate()[0].splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if state[0] != "Z" and int(pid) != listing.pid}


def descendants():
    """This process adopts orphans, so these are all that the commands it started have left."""
    return guard.descendants({os.getpid()}, living_parents()) - {Cli.warm_start and Cli.warm_start.pid}


def kill_all(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def kill_descendants():
    while pids := descendants():
        kill_all(pids)


def any_step(steps, chance):
    """A place in the source, however often a loop passes it. Half of the time, one that changes the user's files."""
    places = sorted({name for name, _, _ in steps})
    writing = [name for name in places if "user's" in name and "journal." in name]
    name = chance.choice(chance.choice([places, writing or places]))
    return [name, chance.choice([number for each, number, _ in steps if each == name])]


def any_moment(steps, chance):
    """As a delay after the step before it, so that a busy machine does not move it out of the work."""
    times = [when for _, _, when in steps]
    moment = times[0] + chance.random() * (times[-1] - times[0])
    name, number, when = steps[bisect(times, moment) - 1]
    return {"step": [name, number], "delay": moment - when}


def kill(stage, chance):
    victims = chance.choice(["alone", "with its children", "with all its descendants"])
    plan = {"step": any_step(stage.steps, chance)} if chance.random() < 0.6 else any_moment(stage.steps, chance)
    return kill_as_planned(stage, plan, victims)


def kill_as_planned(stage, plan, victims):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(tripwire(stage.command, **plan), cwd=stage.cli.directory, **quiet)

    def has_stopped():
        return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED

    if has_stopped() and "delay" in plan:
        os.kill(process.pid, signal.SIGCONT)
        time.sleep(plan["delay"])
        os.kill(process.pid, signal.SIGSTOP)
    if has_stopped():
        if victims == "with its children":
            kill_all(pid for pid, parent in living_parents().items() if parent == process.pid)
        elif victims == "with all its descendants":
            kill_descendants()
        os.kill(process.pid, signal.SIGKILL)
    when = f"{plan['delay'] * 1000:.0f} ms after" if "delay" in plan else "at"
    return f"killed {victims} {when} {plan['step']}" if process.wait() == -signal.SIGKILL else None


def can_mount():
    return subprocess.run(["sh", "-c", "unshare -rm true"], capture_output=True).returncode == 0


def _with_mounts(stage, before, plan, after=""):
    """The mounts are private, and end with the command. It must name its trouble, if it had any."""
    directory, command = shlex.quote(str(stage.cli.directory)), shlex.join(tripwire(stage.command, **plan))
    script = f"set -e; {before}; cd {directory}; code=0; {command} || code=$?; {after}\nexit $((100 + code))"
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], input="", capture_output=True, text=True, timeout=_PATIENCE_SECONDS
    )
    assert done.returncode in (100, 101) and "Traceback (most recent" not in done.stderr, done.stderr
    assert done.returncode == 100 or (done.stdout + done.stderr).strip(), "it failed without a word"
    return done.returncode == 101


def full_disk(stage, chance):
    """The scene moves to a small disk, which fills up at some step, and then moves back."""
    step, spare = any_step(stage.steps, chance), chance.choice([0, 0, 1, 3, 10])
    root, saved, left = (shlex.quote(str(path)) for path in (stage.root, stage.saved, stage.aside / "left"))
    failed = _with_mounts(
        stage,
        f"mount -t tmpfs -o size={_DISK_BYTES} small {root}; cp -a {saved}/. {root}",
        {"step": step, "ballast": str(stage.root / "ballast"), "disk_bytes": _DISK_BYTES, "spare_pages": spare},
        f"rm -rf {root}/ballast {left}; cp -a {root} {left}",
    )
    stage.restore(stage.aside / "left")
    return f"the disk had {spare} pages left at {step}" if failed else None


def read_only(stage, chance):
    """By a mount, since root takes no notice of modes."""
    folder = chance.choice(stage.changed_folders)
    failed = _with_mounts(stage, shlex.join(["mount", "--bind", "-o", "ro", *[str(stage.root / folder)] * 2]), {})
    return f"{folder} was read-only" if failed else None


MISHAPS = {"kills": kill, "full-disks": full_disk, "read-only": read_only}
