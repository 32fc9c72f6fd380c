"""The gate for LangGraph."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import Any

from venire.adapters import Irreversible, ToolGate
from venire.errors import SetupError
from venire.extras import needing
from venire.gate.gate import Gate
from venire.gate.proposal import Given, bound
from venire.ledger.decision import Decision

with needing("langgraph", "The adapter for LangGraph"):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableLambda
    from langgraph.graph import StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command


def tool_node(
    gate: Gate, tools: Sequence[Any], irreversible: Irreversible, *, snapshot_state: Given = "", **settings: Any
) -> ToolNode:
    """A `ToolNode` that answers a blocked call with an error message. `settings` are its own."""
    guarded = ToolGate(gate, irreversible, snapshot_state, ToolNode(tools).tools_by_name)
    turn = threading.RLock()  # among threads, what `guarded.turn` is among tasks

    # With only the async form, `invoke` would run the tool unguarded.
    def wrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        with turn if (name := request.tool_call["name"]) in irreversible else nullcontext():
            refusal = guarded.refusal(name, request.tool_call["args"])
            return _denial(request, refusal) if refusal else execute(request)

    async def awrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]) -> Any:
        async with guarded.turn if (name := request.tool_call["name"]) in irreversible else nullcontext():
            refusal = await guarded.arefusal(name, request.tool_call["args"])
            return _denial(request, refusal) if refusal else await execute(request)

    return ToolNode(tools, wrap_tool_call=wrap, awrap_tool_call=awrap, **settings)


def add_gate_node(
    graph: StateGraph[Any], name: str, gate: Gate, *, claim: Given, snapshot_state: Given = "", action: Given = "",
    on_pass: str, on_block: str, key: str = "gate",
) -> None:  # fmt: skip
    """The node goes on to one of two others, with the decision under `key`. Functions get the graph's state."""
    if key not in graph.channels:
        raise SetupError(f"The graph's state needs a key {key!r} for the gate's decision.")

    def proposal(state: Any) -> dict[str, Any]:
        return dict(zip(("claim", "state", "action"), bound([claim, snapshot_state, action], state), strict=True))

    def onward(decision: Decision) -> Command[str]:
        return Command(goto=on_pass if decision.passed else on_block, update={key: decision.summary()})

    async def adecide(state: Any) -> Command[str]:
        return onward(await gate.adecide(**proposal(state)))

    node = RunnableLambda(lambda state: onward(gate.decide(**proposal(state))), adecide)
    graph.add_node(name, node, destinations=(on_pass, on_block))  # so that `compile` refuses a wrong name


def _denial(request: ToolCallRequest, refusal: str) -> ToolMessage:
    return ToolMessage(refusal, name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status="error")
