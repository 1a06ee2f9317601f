"""A scripted Agent Client Protocol server. It logs what it receives in ~/acp-log.

~/acp-script.json maps a method to its steps. A step is a message to send, or one of `sh`, `print`, `exit`
and `update`. At a `cancelled` step the first prompt waits to be cancelled, and ends with that result.
After sending a request it waits for the response. `result` or `error` answers the method.
"""

import json
import subprocess
import sys
from pathlib import Path

USUAL = {"initialize": [{"result": {"protocolVersion": 1}}], "session/new": [{"result": {"sessionId": "s1"}}]}


def receive():
    line = sys.stdin.readline() or sys.exit()
    with (Path.home() / "acp-log").open("a") as log:
        log.write(line)
    return json.loads(line)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def play(step, request):
    match step:
        case {"sh": command}:
            subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL)
        case {"print": text}:
            print(text, flush=True)
        case {"exit": reason}:
            sys.exit(reason)
        case {"update": _}:
            send(method="session/update", params={"sessionId": "s1", **step})
        case {"method": _}:
            send(id="question", **step)
            receive()
        case _:
            send(id=request["id"], **step)


script = USUAL | json.loads((Path.home() / "acp-script.json").read_text())
while request := receive():
    for step in script.get(request["method"], [{"result": {}}] * ("id" in request)):
        if "cancelled" in step:
            script[request["method"]].remove(step)
            assert receive()["method"] == "session/cancel"
            send(id=request["id"], result=step["cancelled"])
            break
        play(step, request)
