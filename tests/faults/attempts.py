"""Scripted agents that keep a diary of their own, against which syncmill's records are checked."""

import json
import sqlite3
import subprocess
from contextlib import closing, suppress

# Its work is named by the last `make-NAME` in the prompt. It leaves a daemon, which somebody must end.
_AGENT = """
work=$0-$(grep -o 'make-[a-z]*' | tail -n 1)
echo "began $work" >> {diary}
setsid sleep 300 < /dev/null > /dev/null 2>&1 &
echo half > $work.txt
sleep 0.03
echo whole >> $work.txt
echo "ended $work" >> {diary}
{afterwards}
echo $work
printf '%s\\n' '```syncmill-board' '{{"state": "done"}}' '```'
"""


class Attempts:
    def __init__(self, cli, folder):
        folder.mkdir()
        self._cli, self._diary = cli, folder / "diary"

    def hire(self, *names, afterwards=""):
        """Make these the lineup. `afterwards` is a script that each runs between its work and its reply."""
        script = _AGENT.format(diary=self._diary, afterwards=afterwards)
        self._cli.configure(agents={name: {"command": ["sh", "-ec", script, name]} for name in names})
        self._cli.configure(agent_priority=list(names), sandbox={"writable": [str(self._diary.parent)]})

    def forget(self):
        self._diary.write_text("")

    def _that(self, did):
        return [line.split()[1] for line in self._diary.read_text().splitlines() if line.startswith(did)]

    def has_ended(self, work):
        return work in self._that("ended")

    def _records(self, table):
        return [json.loads(record) for (record,) in self._rows(f"SELECT record FROM {table}")]

    def messages(self):
        """The messages that runs have accepted."""
        return set(self._rows("SELECT run, time, text FROM messages"))

    def _rows(self, query):
        path = self._cli.state / "state.db"
        # A kill may come before there is a database, or a table.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(f"file:{path}?mode=rw", uri=True)) as database:
            return database.execute(query).fetchall()
        return []

    def finished(self):
        """The work of the calls that syncmill saw to their end, or to their agent's limit."""
        calls = self._records("calls")
        replies = [call["reply"] for call in calls if call["status"] == "completed"]
        cut_off = tuple(f"{call['agent']}-" for call in calls if call["failure"] and call["failure"]["kind"] == "quota")
        handed_over = {work for work in self._that("ended") if work.startswith(cut_off)}
        return {reply.partition("\n")[0] for reply in replies} | handed_over

    def require_kept(self):
        """What an agent finished is in a candidate, even if syncmill died before it heard of that."""
        for work in self._that("ended"):
            (store,) = self._cli.state.glob("projects/*/store.git")
            candidates = self._records("candidates")
            names = [f"{each['commit']}:{work}.txt" for each in candidates]
            shown = [subprocess.run(["git", "-C", store, "show", name], capture_output=True).stdout for name in names]
            outcomes = [(each["status"], each["failure"]) for each in candidates]
            assert b"half\nwhole\n" in shown, f"the finished work {work} is in no candidate: {outcomes}"

    def require_not_repeated(self, finished):
        repeated = [work for work in finished if self._that("began").count(work) > 1]
        assert not repeated, f"paid for twice: {repeated}"
