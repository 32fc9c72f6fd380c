"""The gate for the OpenAI Agents SDK."""

import asyncio
import json
from collections.abc import Sequence
from copy import copy
from typing import Any
from weakref import WeakSet

from venire.adapters import Irreversible, ToolGate
from venire.extras import needing
from venire.gate.gate import Gate
from venire.gate.proposal import Given, bound

with needing("openai-agents", "The adapter for the OpenAI Agents SDK"):
    from agents import (
        Agent,
        FunctionTool,
        GuardrailFunctionOutput,
        OutputGuardrail,
        RunContextWrapper,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
    )

NAME = "venire_gate"


def gate_tools(
    gate: Gate, tools: Sequence[Tool], irreversible: Irreversible, *, snapshot_state: Given = ""
) -> list[Tool]:
    """An agent's `tools`, with copies of the irreversible ones that ask the gate. Those must be function tools."""
    guarded = ToolGate(gate, irreversible, snapshot_state, [one.name for one in tools if isinstance(one, FunctionTool)])
    guardrail = _Guardrail(guarded, gate.settings.timeout)
    return [guardrail.on(one) if isinstance(one, FunctionTool) and one.name in irreversible else one for one in tools]


class _Guardrail:
    def __init__(self, guarded: ToolGate, patience: float) -> None:
        self._guarded, self._patience = guarded, patience
        self._holders = WeakSet[asyncio.Task[Any]]()

    def on(self, tool: FunctionTool) -> FunctionTool:
        async def before_tool(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            refusal = await self._refusal(tool.name, data.context.tool_arguments or "{}")
            return (
                ToolGuardrailFunctionOutput.reject_content(refusal) if refusal else ToolGuardrailFunctionOutput.allow()
            )

        own = copy(tool)
        own.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(before_tool, NAME)]
        return own

    async def _refusal(self, tool: str, text: str) -> str | None:
        try:
            arguments = json.loads(text)
            await self._take_turn()
        except ValueError as error:
            return f"The arguments are not JSON: {error}."
        except TimeoutError:
            return "The gate blocked the action: another irreversible call is still running. Call again once it ends."
        return await self._guarded.arefusal(tool, arguments)

    async def _take_turn(self) -> None:
        """The SDK gives each call a task, which lasts until its tool has ended, and may ask a guardrail twice in it.

        The wait has an end, as the call that holds the turn may be an agent that waits for this one.
        """
        if (task := asyncio.current_task()) and task not in self._holders:
            async with asyncio.timeout(self._patience):
                await (turn := self._guarded.turn).acquire()
            self._holders.add(task)
            task.add_done_callback(lambda _: turn.release())


def output_guardrail(gate: Gate, *, claim: Given, snapshot_state: Given = "") -> OutputGuardrail[Any]:
    """Trips unless the gate passes. Functions get the run's context and the output; `output_info` is the decision."""

    async def after_agent(run: RunContextWrapper[Any], agent: Agent[Any], output: Any) -> GuardrailFunctionOutput:
        said, state = bound([claim, snapshot_state], run.context, output)
        decision = await gate.adecide(claim=said, state=state, action=f"Give the answer: {output}")
        return GuardrailFunctionOutput(decision, tripwire_triggered=not decision.passed)

    return OutputGuardrail(after_agent, NAME)
