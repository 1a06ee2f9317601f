"""Writing to a command while it runs. test_sandbox.py does so through the sandbox, with an ACP server."""

import asyncio
import os
from contextlib import suppress

import pytest

from harness import is_running
from syncmill.system import process

MORE_THAN_A_PIPE_HOLDS = b"x" * (8 << 20)


@pytest.fixture
def run(tmp_path):
    def run(script, talk, listen=None, seconds=60, stdin=b""):
        command = process.Command(["sh", "-c", script], tmp_path, os.environ, stdin, talk=talk)
        return process.run(command, process.Limits(seconds), tmp_path / "out", tmp_path / "errors", listen)

    return run


def test_each_message_can_depend_on_the_answer_to_the_last(run, tmp_path):
    answers = asyncio.Queue()

    async def talk(handle):
        for _ in range(2):
            await handle.send(await answers.get() + b"\n")
        handle.close_stdin()
        with pytest.raises(BrokenPipeError):
            await handle.send(b"more\n")

    script = "while read number; do echo $((number * 2)); done"
    outcome = asyncio.run(run(script, talk, lambda _, line: answers.put_nowait(line), stdin=b"1\n"))

    assert (outcome.ending, outcome.exit_code) == ("exited", 0)
    assert (tmp_path / "out").read_text() == "2\n4\n8\n"


def test_a_sender_waits_until_the_command_reads(run, tmp_path):
    async def talk(handle):
        sending = asyncio.gather(handle.send(MORE_THAN_A_PIPE_HOLDS), handle.send(b"end"))
        await asyncio.sleep(0.3)
        assert not sending.done()
        (tmp_path / "go").touch()
        await sending
        handle.close_stdin()

    asyncio.run(run("while test ! -e go; do sleep 0.02; done; cat > got", talk))

    assert (tmp_path / "got").read_bytes() == MORE_THAN_A_PIPE_HOLDS + b"end"


def test_a_sender_learns_that_the_command_has_closed_its_input(run):
    async def talk(handle):
        with pytest.raises(BrokenPipeError):
            await handle.send(MORE_THAN_A_PIPE_HOLDS)
        handle.stop_in(0)

    assert asyncio.run(run("exec sleep 300 <&-", talk)).ending == "stopped"


def test_a_limit_ends_a_command_that_never_reads(run):
    async def talk(handle):
        with suppress(BrokenPipeError):
            await handle.send(MORE_THAN_A_PIPE_HOLDS)

    assert asyncio.run(run("sleep 300", talk, seconds=1)).ending == "timeout"


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError])
def test_an_error_or_a_cancellation_leaves_no_process_and_no_task(run, tmp_path, error):
    async def main():
        async def talk(handle):
            await handle.stdout_closed()
            if error is ValueError:
                raise ValueError
            running.cancel()
            await asyncio.sleep(300)

        running = asyncio.create_task(run("sleep 300 > /dev/null & echo $! > pid; exec >&-; wait", talk))
        with pytest.raises(error):
            await running
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())

    assert not is_running((tmp_path / "pid").read_text().strip())
