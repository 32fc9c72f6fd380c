"""Calls that go on after their tool has returned. They last as long as the server does."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationError, validate_call

from venire.errors import InputError
from venire.gate.blocked import described

MOST_RUNNING, MOST_KEPT = 8, 100
Tool = Callable[..., Awaitable[dict[str, Any]]]


class Run(NamedTuple):
    tool: str
    started: float
    task: asyncio.Future[dict[str, Any]]


class Runs:
    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = {name: validate_call(tool) for name, tool in tools.items()}
        self._runs: dict[str, Run] = {}

    async def submit(self, tool: Literal["vote", "gate", "ask"], arguments: dict[str, Any]) -> dict[str, Any]:
        """Starts a long call of another tool, with that tool's arguments, and returns its id at once."""
        over = [id for id, run in self._runs.items() if run.task.done()]
        if len(self._runs) - len(over) >= MOST_RUNNING:
            raise InputError(f"{MOST_RUNNING} runs are under way; wait for one, or cancel it.")
        for id in over[:-MOST_KEPT]:
            del self._runs[id]
        id, task = f"run-{secrets.token_hex(6)}", asyncio.ensure_future(self._call(tool, arguments))
        self._runs[id] = Run(tool, time.monotonic(), task)
        await asyncio.sleep(0)  # by now, wrong arguments have shown
        if task.done() and (error := task.exception()):
            del self._runs[id]
            raise error
        return await self.status(id)

    async def status(self, id: str) -> dict[str, Any]:
        """Whether a submitted run is running, done, failed or cancelled."""
        tool, started, task = self._find(id)
        if not task.done():
            state = {"status": "running", "seconds": round(time.monotonic() - started, 1)}
        elif task.cancelled():
            state = {"status": "cancelled"}
        else:
            state = (
                {"status": "failed", "error": described(error)} if (error := task.exception()) else {"status": "done"}
            )
        return {"id": id, "tool": tool, **state}

    async def result(
        self, id: str, wait: Annotated[float, Field(ge=0, le=600, description="Seconds to wait for its end.")] = 0
    ) -> dict[str, Any]:
        """The status of a submitted run, and once that is done, its `result`."""
        await asyncio.wait([task := self._find(id).task], timeout=wait)
        status = await self.status(id)
        return status | ({"result": task.result()} if status["status"] == "done" else {})

    async def cancel(self, id: str) -> dict[str, Any]:
        """Stops a submitted run."""
        self._find(id).task.cancel()
        return await self.result(id, 5)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return await self._tools[tool](**arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"In the arguments of {tool}, {'.'.join(map(str, first['loc']))}: {first['msg']}."
            ) from None

    def _find(self, id: str) -> Run:
        if id not in self._runs:
            raise InputError(f"There is no run {id[:100]!r}; the server keeps the last {MOST_KEPT} until it stops.")
        return self._runs[id]
