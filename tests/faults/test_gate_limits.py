"""The limits of the gate and of the MCP server, passed under the caps of test_limits.py."""

import asyncio
import itertools
import json
from functools import reduce
from pathlib import Path

import pytest

from tests.faults.commands import summary
from tests.faults.test_limits import MEMORY, hollow
from venire import CouncilConfig, Gate, VenireError

SEATS = ["fake:a", "fake:b", "fake:c"]
CASE = {"claim": "Fine.", "state": "all good"}
TOO_LONG = "200,000 characters"
VAST = reduce(lambda inner, _: [inner] * 100, range(6), "x")  # 600 places in memory, and terabytes as text


def decided(**parts):
    return Gate(SEATS).check(**CASE | parts)


def many_cases():
    Path("a.csv").write_text("claim,state,gold\n" + "".join(f"Fine.,{n},yes\n" for n in range(1_000_000)))
    return "a.csv"


GATE = {
    "claim": (lambda: decided(claim="x" * 100_000_000), TOO_LONG),
    "state": (lambda: decided(state={"log": "\n" * 100_000_000}), TOO_LONG),
    "keys": (lambda: decided(state=dict.fromkeys(range(10_000), "x" * 100_000)), TOO_LONG),
    "action": (lambda: decided(action=VAST), TOO_LONG),
    "probe's result": (lambda: decided(probes={"log": lambda: {"lines": VAST}}), TOO_LONG),
    "probes": (lambda: decided(probes={f"p{n}": str for n in range(100_000)}), "50 probes"),
    "jurors": (lambda: Gate(SEATS, max_jurors=10**9), "or equal to 50"),
    "seats": (lambda: Gate([f"fake:{n}" for n in range(5000)]), "100 seats"),
    "cases": (lambda: Gate(SEATS).calibrate(itertools.repeat({**CASE, "gold": "yes"})), "10,000 cases"),
    "file of cases": (lambda: Gate(SEATS).calibrate(many_cases()), "10,000 cases"),
    "calibration": (lambda: Gate(SEATS, calibration=hollow("a.json")), "256 MB"),
}
VOTE = {"question": "Well?", "items": ["a"]}
TOOLS = [
    ("vote", lambda: VOTE | {"items": ["a"] * 1_000_000}, "at most 10000"),
    ("vote", lambda: VOTE | {"options": list(map(str, range(100_000)))}, "200 options"),
    ("vote", lambda: VOTE | {"score": [0, 10**9]}, "0..100"),
    ("gate", lambda: CASE | {"state": "x" * 20_000_000}, TOO_LONG),
    ("ask", lambda: {"question": "Why?", "context": list(map(str, range(100_000)))}, "100 documents"),
    ("ask", lambda: {"question": "Why?", "context": ["x " * 10_000_000]}, "4,000,000"),
    ("submit", lambda: {"tool": "vote", "arguments": VOTE | {"items": ["a"] * 1_000_000}}, "at most 10000"),
    ("result", lambda: {"id": "run-0", "wait": 10**9}, "or equal to 600"),
]


def pass_the_gates(name):
    with pytest.raises(VenireError) as refused:
        GATE[name][0]()
    print(json.dumps(str(refused.value)))


def pass_the_tools():
    from mcp import Client

    from venire.mcp.server import create_server
    from venire.mcp.tools import Tools

    async def drive():
        async with Client(create_server(Tools(CouncilConfig(members=SEATS), (), "fake:d", None))) as client:
            calls = [*((tool, arguments) for tool, arguments, _ in TOOLS), ("vote", VOTE.copy)]
            return [(await client.call_tool(tool, arguments())).content[0].text for tool, arguments in calls]

    print(json.dumps(asyncio.run(drive())))


@pytest.mark.parametrize("name", GATE)
def test_a_gate_refuses(name):
    assert GATE[name][1] in summary(name, main=pass_the_gates, memory=MEMORY)


def test_the_mcp_server_refuses_briefly_and_goes_on():
    *refusals, last = summary(main=pass_the_tools, memory=MEMORY)
    for (_, _, words), refusal in zip(TOOLS, refusals, strict=True):
        assert words in refusal and len(refusal) < 2000
    assert json.loads(last)["verdicts"]
