"""The features through a server that is started for them: the gateway over HTTP, and the MCP server over stdio."""

import asyncio
import json
import os
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from venire.errors import SetupError
from venire_benchmarks.features.commands import VENIRE
from venire_benchmarks.features.tasks import Row, Task, recorded

Call = Callable[[str, Row], Awaitable[Row]]  # a tool's name, and its arguments
ROUTES = {"vote": "/v1/votes", "ask": "/v1/deliberations", "gate": "/v1/gate"}
MOST_ROWS, AT_ONCE = 1000, 16
START_SECONDS = 900


class Tools:
    """What both servers offer."""

    def __init__(self, call: Call, seeded: bool) -> None:
        self._call, self._seed = call, {"seed": 0} if seeded else {}

    async def vote(self, task: Task) -> list[Row]:
        pieces = [task.rows[at : at + MOST_ROWS] for at in range(0, len(task.rows), MOST_ROWS)]
        with task.timed():
            replies = [await self._call("vote", {"items": rows, **task.settings}) for rows in pieces]
        return [verdict for reply in replies for verdict in reply["verdicts"]]

    async def ask(self, task: Task) -> list[Row]:
        places = asyncio.Semaphore(AT_ONCE)

        async def one(row: Row) -> Row:
            async with places:
                return await self._call("ask", {**row, **self._seed, **task.settings})

        with task.timed():
            return await asyncio.gather(*map(one, task.rows))

    async def gate(self, task: Task) -> list[Row]:
        with task.timed():
            return [await self._call("gate", row) for row in task.rows]


class Gateway(Tools):
    def __init__(self, client: httpx.AsyncClient) -> None:
        super().__init__(self._tool, seeded=True)
        self._client = client

    async def calibrate(self, task: Task) -> None:
        with task.timed():
            await self._send("/v1/calibrations", {"votes": task.rows, **task.settings})

    async def recount(self, task: Task) -> None:
        with task.timed():
            await self._send("/v1/recounts", {"votes": task.rows})

    async def replay(self, task: Task, part: str = "") -> None:
        made = await self._tool("ask", {"question": "Should we?", "council": "record", "seats": recorded(task.size)})
        with task.timed():
            await self._send(f"/v1/deliberations/{made['id']}{part}")

    async def report(self, task: Task) -> None:
        await self.replay(task, "/report")

    async def _tool(self, name: str, arguments: Row) -> Row:
        reply: Row = (await self._send(ROUTES[name], arguments)).json()
        return reply

    async def _send(self, route: str, body: Row | None = None) -> httpx.Response:
        response = await self._client.request("POST" if body else "GET", route, json=body)
        if not response.is_success:
            raise SetupError(f"{route} answered {response.status_code}: {response.text[:200]}")
        return response


@asynccontextmanager
async def gateway(config: Path) -> AsyncIterator[Gateway]:
    record = {"name": "record", "members": recorded(10), "chairman": "fake:chair"}
    (fleet := config.with_name("fleet.yaml")).write_text(json.dumps({"councils": [record]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*VENIRE, "serve", "--fleet", str(fleet), "-c", str(config), "--port", str(port)]
    keyless = {name: value for name, value in os.environ.items() if name != "VENIRE_API_KEY"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=keyless) as server:
        try:
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client:
                await _until_ready(client, server)
                yield Gateway(client)
        finally:
            server.terminate()


async def _until_ready(client: httpx.AsyncClient, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (await client.get("/readyz", timeout=10)).is_success:
                return
        await asyncio.sleep(0.5)
    raise SetupError("The gateway did not start.")


@asynccontextmanager
async def mcp_server(config: Path) -> AsyncIterator[Tools]:
    from mcp import Client, StdioServerParameters

    arguments = [*VENIRE[1:], "mcp", "-c", str(config)]
    async with Client(StdioServerParameters(command=VENIRE[0], args=arguments, env=dict(os.environ))) as client:

        async def call(name: str, arguments: Row) -> Row:
            result: Any = await client.call_tool(name, arguments)
            if result.is_error:
                raise SetupError(f"The MCP tool {name} failed: {result.content[0].text[:200]}")
            return dict(result.structured_content)

        yield Tools(call, seeded=False)
