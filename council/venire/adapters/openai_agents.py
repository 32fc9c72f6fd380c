"""The gate for the OpenAI Agents SDK."""

import json
from collections.abc import Sequence
from copy import copy
from typing import Any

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

    def with_guardrail(tool: FunctionTool) -> FunctionTool:
        async def before_tool(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            try:
                arguments = json.loads(data.context.tool_arguments or "{}")
            except ValueError as error:
                return ToolGuardrailFunctionOutput.reject_content(f"The arguments are not JSON: {error}.")
            if refusal := await guarded.arefusal(tool.name, arguments):
                return ToolGuardrailFunctionOutput.reject_content(refusal)
            return ToolGuardrailFunctionOutput.allow()

        own = copy(tool)
        own.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(before_tool, NAME)]
        return own

    return [with_guardrail(one) if isinstance(one, FunctionTool) and one.name in irreversible else one for one in tools]


def output_guardrail(gate: Gate, *, claim: Given, snapshot_state: Given = "") -> OutputGuardrail[Any]:
    """Trips unless the gate passes. Functions get the run's context and the output; `output_info` is the decision."""

    async def after_agent(run: RunContextWrapper[Any], agent: Agent[Any], output: Any) -> GuardrailFunctionOutput:
        said, state = bound([claim, snapshot_state], run.context, output)
        decision = await gate.adecide(claim=said, state=state, action=f"Give the answer: {output}")
        return GuardrailFunctionOutput(decision, tripwire_triggered=not decision.passed)

    return OutputGuardrail(after_agent, NAME)
