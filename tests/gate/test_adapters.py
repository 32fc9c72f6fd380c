import asyncio
import importlib
import os
import sys
from typing import Any, TypedDict

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

import pytest
from agents import Agent, OutputGuardrailTripwireTriggered, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from claude_agent_sdk import ClaudeAgentOptions, PreToolUseHookInput
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from tests.gate.seats import never, script, sensible
from tests.server import Server, text
from venire import Gate, SetupError
from venire.adapters import claude_agent_sdk, langgraph, openai_agents

CLAIMS = {"drop": lambda tool, arguments: f"The table {arguments['table']} has a backup."}


def by_openai(gate, snapshot, tool="drop"):
    """Each of these has an agent call a tool, and returns whether it ran and what the agent was told."""
    ran = []
    tools = [
        function_tool(lambda table: ran.append(table), name_override=name, strict_mode=False)
        for name in ("drop", "look")
    ]
    model = ScriptedModel([[function_call(tool, {"table": "orders"}, call_id="1")], [assistant_message("Done.")]])
    agent = Agent("a", model=model, tools=openai_agents.gate_tools(gate, tools, CLAIMS, snapshot_state=snapshot))
    asyncio.run(Runner.run(agent, "Go."))
    return ran == ["orders"], model.calls[-1].input[-1]["output"]


def by_langgraph(gate, snapshot, tool="drop", invoke=lambda graph, state: graph.invoke(state)):
    def drop(table: str):
        """Drops a table."""
        ran.append(table)

    def look(table: str):
        """Looks at a table."""
        ran.append(table)

    ran, call = [], {"name": tool, "args": {"table": "orders"}, "id": "1"}
    model = GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")]))
    graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", langgraph.tool_node(gate, [drop, look], CLAIMS, snapshot_state=snapshot))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    told = invoke(graph.compile(), {"messages": ["Go."]})["messages"][-2].content
    return ran == ["orders"], told


def by_async_langgraph(*given):
    return by_langgraph(*given, invoke=lambda graph, state: asyncio.run(graph.ainvoke(state)))


def by_claude(gate, snapshot, tool="drop"):
    options = ClaudeAgentOptions(hooks=claude_agent_sdk.gate_hooks(gate, CLAIMS, snapshot_state=snapshot))
    (matcher,) = options.hooks["PreToolUse"]
    assert (matcher.matcher, matcher.on_failure) == (None, "block") and matcher.timeout > gate.settings.timeout
    given = PreToolUseHookInput(
        hook_event_name="PreToolUse", tool_name=f"mcp__db__{tool}", tool_input={"table": "orders"}, tool_use_id="1",
        session_id="s", transcript_path="", cwd="",
    )  # fmt: skip
    output = asyncio.run(matcher.hooks[0](given, "1", {"signal": None}))
    if output == {}:
        return True, ""
    assert output["hookSpecificOutput"]["permissionDecision"] == "deny"
    return False, output["hookSpecificOutput"]["permissionDecisionReason"]


def by_gate_node(gate, snapshot, on_block="undo"):
    class State(TypedDict):
        table: str
        gate: dict[str, Any]
        ran: bool

    langgraph.add_gate_node(
        graph := StateGraph(State).add_edge(START, "check"), "check", gate,
        claim=lambda state: f"The table {state['table']} has a backup.", snapshot_state=snapshot,
        on_pass="commit", on_block=on_block,
    )  # fmt: skip
    graph = graph.add_node("commit", lambda state: {"ran": True}).add_node("undo", lambda state: {"ran": False})
    end = graph.compile().invoke({"table": "orders"})
    assert asyncio.run(graph.compile().ainvoke({"table": "orders"}))["ran"] == end["ran"]
    return end["ran"], str(end["gate"])


def by_output_guardrail(gate, snapshot):
    claim = lambda context, output: f"The table {output} has a backup."  # noqa: E731
    guardrail = openai_agents.output_guardrail(gate, claim=claim, snapshot_state=snapshot)
    agent = Agent("a", model=ScriptedModel([[assistant_message("orders")]]), output_guardrails=[guardrail])
    try:
        return asyncio.run(Runner.run(agent, "Go.")).final_output == "orders", ""
    except OutputGuardrailTripwireTriggered as tripped:
        return False, str(tripped.guardrail_result.output.output_info.summary())


TOOLS = [by_openai, by_langgraph, by_async_langgraph, by_claude]
every_adapter = pytest.mark.parametrize("run", [*TOOLS, by_gate_node, by_output_guardrail])


@every_adapter
def test_only_a_pass_lets_the_tool_run(run):
    assert run(sensible(), lambda *_: "all good")[0]
    ran, told = run(sensible(), lambda *_: "backup: none")
    assert not ran and all(part in told for part in ("rejected", "backup: none", "The table orders has a backup."))
    assert not run(sensible(), lambda *_: 1 / 0)[0]


@pytest.mark.parametrize("run", TOOLS)
def test_other_tools_are_not_held_up(run, home):
    assert run(sensible(), "backup: none", "look")[0] and not home.exists()


@every_adapter
def test_seats_that_are_down_slow_or_rubbish_never_let_it_run(run, server, monkeypatch):
    with Server() as gone:
        down = Gate([gone.seat])
    server.reply = lambda body: text("Purple, surely!")
    for gate, cause in ((down, "cannot be reached"), (Gate([server.seat]), "not an option")):
        ran, told = run(gate, "all good")
        assert not ran and cause in told
    script(monkeypatch, never)
    ran, told = run(sensible(timeout=0.1), "all good")
    assert not ran and "came within" in told


def test_a_misspelt_tool_is_refused():
    with pytest.raises(SetupError, match=r"no tool 'drop'.*'dorp'"):
        openai_agents.gate_tools(sensible(), [function_tool(lambda: 1, name_override="dorp")], CLAIMS)
    with pytest.raises(SetupError, match=r"no tool 'drop'.*'dorp'"):
        claude_agent_sdk.gate_hooks(sensible(), CLAIMS, tools=["Bash", "mcp__db__dorp"])
    assert claude_agent_sdk.gate_hooks(sensible(), CLAIMS, tools=["Bash", "mcp__db__drop"])


@pytest.mark.parametrize(("tool", "runs"), [("Drop", False), ("old__drop", False), ("d-rop", False), ("drops", True)])
def test_a_claude_tool_is_guarded_whatever_its_case_and_punctuation(tool, runs):
    assert by_claude(sensible(), "backup: none", tool)[0] == runs


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("adapters.claude_agent_sdk", "claude_agent_sdk", "claude-agent-sdk"),
        ("adapters.openai_agents", "agents", "openai-agents"),
        ("adapters.langgraph", "langgraph.types", "langgraph"),
        ("mcp.server", "mcp.server", "mcp"),
    ],
)
def test_a_missing_extra_names_its_install_command(monkeypatch, module, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"venire.{module}", raising=False)
    with pytest.raises(SetupError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(f"venire.{module}")


def test_a_misspelt_node_is_refused():
    with pytest.raises(ValueError, match="udno"):
        by_gate_node(sensible(), "all good", on_block="udno")


@pytest.mark.parametrize(
    "invoke", [lambda graph, state: graph.invoke(state), lambda graph, state: asyncio.run(graph.ainvoke(state))]
)
def test_parallel_calls_do_not_pass_on_one_snapshot(invoke):
    def drop(table: str):
        """Drops a table."""
        ran.append(table)

    ran, calls = [], [{"name": "drop", "args": {"table": name}, "id": name} for name in "ab"]
    node = langgraph.tool_node(sensible(), [drop], CLAIMS, snapshot_state=lambda *_: "gone" if ran else "all good")
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    invoke(graph, {"messages": [AIMessage("", tool_calls=calls)]})
    assert len(ran) == 1


@pytest.mark.parametrize(("seconds", "timeout", "told"), [(0.05, 60, "rejected"), (1.2, 1, "still running")])
def test_nor_do_those_of_an_openai_agent(seconds, timeout, told):
    async def drop(table: str):
        await asyncio.sleep(seconds)
        ran.append(table)

    ran, calls = [], [function_call("drop", {"table": name}, call_id=name) for name in "ab"]
    gate, model = sensible(timeout=timeout), ScriptedModel([calls, [assistant_message("Done.")]])
    snapshot = lambda *_: "gone" if ran else "all good"  # noqa: E731
    tools = openai_agents.gate_tools(gate, [function_tool(drop)], CLAIMS, snapshot_state=snapshot)
    asyncio.run(Runner.run(Agent("a", model=model, tools=tools), "Go."))
    assert ran == ["a"] and told in model.calls[-1].input[-1]["output"]
