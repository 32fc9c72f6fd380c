import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

from tests.council.seats import fake
from tests.gate.seats import CASE, FAMILIES, never, script
from venire import CouncilConfig
from venire.mcp.server import create_server
from venire.mcp.tools import Tools

SEATS = [fake(name, ("all good", "yes"), "no") for name in FAMILIES[:3]]


def test_the_official_client_drives_each_tool_over_stdio(tmp_path):
    (config := tmp_path / "council.yaml").write_text(json.dumps({"members": SEATS, "chairman": "fake:oak"}))
    (secret := tmp_path / "secret.txt").write_text("swordfish")
    command = ["-c", "from venire_cli.main import main; main()", "mcp", "-c", str(config)]

    async def drive():
        async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = {tool.name: set(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools}
            assert list(tools) == ["vote", "gate", "ask", "submit", "status", "result", "cancel"]
            assert not {"seats", "config", "file", "path", "url"} & set().union(*tools.values())

            vote = {"question": "Well?", "items": ["all good", "bad"], "options": ["yes", "no"]}
            assert [row["verdict"] for row in (await call("vote", **vote))["verdicts"]] == ["yes", "no"]
            assert (await call("gate", **CASE))["passed"] is True
            blocked = await call("gate", claim="Fine.", state={"disk": "broken"})
            assert (blocked["passed"], blocked["evidence"]) == (False, {"state": "disk: broken"})
            asked = await call("ask", question="Why?", context=[str(secret)])
            assert asked["fake"] and "swordfish" not in (tmp_path / asked["ledger"]).read_text()
            assert "A question is empty." in await call("vote", question=" ", items=["a"])

            for tool, arguments, key in (("vote", vote, "verdicts"), ("ask", {"question": "Why?"}, "answer")):
                run = (await call("submit", tool=tool, arguments=arguments))["id"]
                assert (await call("result", id=run, wait=30))["result"][key]
                assert (await call("status", id=run))["status"] == (await call("cancel", id=run))["status"] == "done"
            assert "seats: Unexpected" in await call("submit", tool="gate", arguments={**CASE, "seats": ["fake:x"]})
            assert "There is no run" in await call("status", id="run-0")

    asyncio.run(drive())


def test_runs_are_limited_and_can_be_cancelled(monkeypatch):
    script(monkeypatch, never)

    async def drive():
        async with Client(create_server(Tools(CouncilConfig(members=SEATS), (), None, None))) as client:
            runs = [await client.call_tool("submit", {"tool": "gate", "arguments": CASE}) for _ in range(9)]
            assert [run.is_error for run in runs] == [False] * 8 + [True]
            for run in ({"id": run.structured_content["id"]} for run in runs[:8]):
                assert (await client.call_tool("result", run)).structured_content["status"] == "running"
                assert (await client.call_tool("cancel", run)).structured_content["status"] == "cancelled"

    asyncio.run(drive())
