"""Answers in Toolgraph's form, as ~/graph.json says. tests/integrations has the real one."""

import argparse
import fcntl
import hashlib
import json
import os
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("words", nargs="+")
for option in ("--profile", "--run-id", "--out"):
    parser.add_argument(option)
arguments = parser.parse_intermixed_args()
verb, subject, *tools = arguments.words
home = Path.home()
graph = json.loads((home / "graph.json").read_text())

with (home / "asked").open("a") as log:
    asked = {"words": arguments.words, "profile": arguments.profile, "cwd": os.getcwd()}
    plan = Path(subject).read_text() if verb == "control-preflight" else None
    print(json.dumps(asked | {"plan": plan, "config": os.environ.get("TOOLGRAPH_CONFIG")}), file=log)
if (home / "locked").exists():
    (home / "locked").unlink()
    sys.exit("ERROR: BACKEND_LOCKED: Ladybug database already has an owner")
database = os.open(home / "graph.json", os.O_RDONLY)
fcntl.flock(database, fcntl.LOCK_EX | fcntl.LOCK_NB)
time.sleep(graph.get("seconds", 0))


def evaluate(agent, tools):
    if (reasons := graph["agents"].get(agent)) is None:
        return {"agent_found": False, "eligible": [], "rejected": []}
    rejected = [{"candidate": tool, "tool_key": tool, "reason": reasons[tool]} for tool in tools if tool in reasons]
    return {"agent_found": True, "eligible": [tool for tool in tools if tool not in reasons], "rejected": rejected}


artifact = {
    "schema_version": 1,
    "kind": f"toolgraph.{verb}",
    "profile": arguments.profile,
    "graph_state": {"generation": 7},
}
if plan:
    principals = json.loads(plan)["principals"]
    artifact |= {
        "run_id": json.loads(plan)["run_id"],
        "plan_digest": "sha256:" + hashlib.sha256(plan.encode()).hexdigest(),
        "evaluations": [
            {"principal": each["id"], **evaluate(each["id"], each["candidate_tools"])} for each in principals
        ],
        "findings": [],
        "potential_exposures": [{}],
        "decision": "advisory_warn",
    }
else:
    found = evaluate(subject, tools)
    decision = (
        "advisory_warn" if found["rejected"] else "advisory_allow" if found["agent_found"] else "unresolved_identity"
    )
    artifact |= {"run_id": arguments.run_id, "agent": subject, "decision": decision, **found}
Path(arguments.out).write_text(json.dumps(artifact | graph.get("instead", {})))
