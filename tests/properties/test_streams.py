"""Seeded: what is read from an agent does not depend on how it arrives, and no stream can crash its reader."""

import asyncio
import io
import json
import random
import socket
from dataclasses import replace
from itertools import pairwise

import pytest

from syncmill.agents.answers import json_values
from syncmill.system.process import Limits, _Supervision
from test_drivers import AGENTS, RECORDINGS, make, program_of, recorded  # noqa: F401

NOISE = [b"", b"Update available", b"\x1b[2K\xff", b'{"type": "from_a_later_version"}', b'{"type": "resu', b"[1]"]
PROSE = ["Here it is:", "```json", "```", "see [1] and {this}", 'it\'s "quoted"', "\n", "}]"]


def streams(driver):
    cases = sorted({path.stem for path in (RECORDINGS / program_of(driver)).glob("*.stdout")})
    return [[line.encode() for line in recorded(driver, case, "stdout")] for case in cases]


def read(driver, lines):
    for line in lines:
        driver.on_stdout(line)
    driver.conclude(0)
    # Less what depends on the clock.
    failure, tools = driver.reply.failure, [(tool.name, tool.failed) for tool in driver.reply.tools.values()]
    return replace(driver.reply, failure=failure and (failure.kind, failure.message), tools=tools)


@pytest.mark.parametrize("agent", AGENTS)
def test_noise_and_line_ends_change_no_reply(make, agent):  # noqa: F811
    chance = random.Random(agent)
    for lines in streams(make(agent)) * 4:
        ending = chance.choice([b"", b"\r", b" "])
        noisy = [each for line in lines for each in (*chance.sample(NOISE, chance.randrange(3)), line + ending)]
        assert read(make(agent), noisy) == read(make(agent), lines), noisy


@pytest.mark.parametrize("agent", AGENTS)
def test_events_in_any_order_or_damaged_give_a_sound_reply(make, agent):  # noqa: F811
    chance, lines = random.Random(agent), [line for stream in streams(make(agent)) for line in stream]

    def damaged(line):
        at = chance.randrange(len(line) + 1)
        return line[:at] + chance.choice([b"", b"-", b"\\ud83d", b"\xff", b"9" * 30]) + line[at + chance.randrange(2) :]

    for _ in range(150):
        stream = [damaged(line) if chance.random() < 0.5 else line for line in chance.choices(lines, k=12)]
        reply = read(make(agent), stream)
        "".join([reply.text, reply.activity, reply.session or "", *(reply.failure or ())]).encode()
        assert reply.usage is None or min(reply.usage.input, reply.usage.output, reply.usage.cost_usd or 0) >= 0, stream


def test_lines_are_the_same_however_the_output_is_cut():
    async def arrive(chunks):
        heard, log = [], io.BytesIO()
        with socket.socket(socket.AF_UNIX) as channel:
            supervision = _Supervision(channel, Limits(60), {1: log}, lambda _, line: heard.append(line))
            for chunk in chunks:
                supervision.pipe_data_received(1, chunk)
            supervision.hand_on_last_lines()
        return heard, log.getvalue()

    for seed in range(100):
        chance = random.Random(seed)
        output = "".join(chance.choices(["a", "é😀", "\n", "\r\n", "\u2028"], k=40)).encode()
        cuts = [0, *sorted(chance.sample(range(1, len(output)), chance.randrange(30))), len(output)]
        chunks = [output[start:end] for start, end in pairwise(cuts)]
        assert asyncio.run(arrive(chunks)) == (output.removesuffix(b"\n").split(b"\n"), output), seed


def test_json_is_found_whole_among_any_prose():
    for seed in range(200):
        chance = random.Random(seed)
        values = [{"task": chance.choice(PROSE), "needs": [{"n": n}]} for n in range(chance.randrange(4))]
        written = [json.dumps(value, indent=chance.choice([None, 2])) for value in values]
        reply = " ".join(part for text in [*written, ""] for part in (*chance.sample(PROSE, 3), text))
        assert json_values(reply) == values, seed
