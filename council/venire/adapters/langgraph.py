"""The gate for LangGraph."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from venire.adapters import Irreversible, ToolGate
from venire.extras import needing
from venire.gate.gate import Gate
from venire.gate.proposal import Given, bound
from venire.ledger.decision import Decision

with needing("langgraph", "The adapter for LangGraph"):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableLambda
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command


def tool_node(
    gate: Gate, tools: Sequence[Any], irreversible: Irreversible, *, snapshot_state: Given = "", **settings: Any
) -> ToolNode:
    """A `ToolNode` that answers a blocked call with an error message. `settings` are its own."""
    guarded = ToolGate(gate, irreversible, snapshot_state, ToolNode(tools).tools_by_name)

    # With only the async form, `invoke` would run the tool unguarded.
    def wrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        refusal = guarded.refusal(request.tool_call["name"], request.tool_call["args"])
        return _denial(request, refusal) if refusal else execute(request)

    async def awrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
        refusal = await guarded.arefusal(request.tool_call["name"], request.tool_call["args"])
        return _denial(request, refusal) if refusal else await execute(request)

    return ToolNode(tools, wrap_tool_call=wrap, awrap_tool_call=awrap, **settings)


def gate_node(
    gate: Gate, *, claim: Given, snapshot_state: Given = "", action: Given = "", on_pass: str, on_block: str,
    key: str = "gate",
) -> RunnableLambda[Any, Command[str]]:  # fmt: skip
    """Goes on to one of two nodes, with the decision under `key`. Functions get the graph's state."""

    def proposal(state: Any) -> dict[str, Any]:
        return dict(zip(("claim", "state", "action"), bound([claim, snapshot_state, action], state), strict=True))

    def onward(decision: Decision) -> Command[str]:
        return Command(goto=on_pass if decision.passed else on_block, update={key: decision.summary()})

    async def adecide(state: Any) -> Command[str]:
        return onward(await gate.adecide(**proposal(state)))

    return RunnableLambda(lambda state: onward(gate.decide(**proposal(state))), adecide, name="gate")


def _denial(request: ToolCallRequest, refusal: str) -> ToolMessage:
    return ToolMessage(refusal, name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status="error")
