"""The gate for the Claude Agent SDK."""

from venire.adapters import Irreversible, ToolGate
from venire.extras import needing
from venire.gate.gate import Gate
from venire.gate.proposal import Given

with needing("claude-agent-sdk", "The adapter for the Claude Agent SDK"):
    from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
    from claude_agent_sdk.types import HookEvent

SPARE_SECONDS = 120  # past the gate's own timeout, for weights to load


def gate_hooks(
    gate: Gate, irreversible: Irreversible, *, snapshot_state: Given = ""
) -> dict[HookEvent, list[HookMatcher]]:
    """The `hooks` of `ClaudeAgentOptions`. An MCP tool may be named with or without its `mcp__server__`."""
    tools = ToolGate(gate, irreversible, snapshot_state)

    async def before_tool(given: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        assert given["hook_event_name"] == "PreToolUse"
        called = given["tool_name"]
        short = (name for name in tools.claims if called.startswith("mcp__") and called.endswith(f"__{name}"))
        refusal = await tools.arefusal(called if called in tools.claims else next(short, called), given["tool_input"])
        if refusal is None:
            return {}  # "allow" would skip the user's own permission checks
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": refusal,
            }
        }  # fmt: skip

    # Without on_failure, the tool would run after a hook that raises or is late.
    timeout = gate.settings.timeout + SPARE_SECONDS
    return {"PreToolUse": [HookMatcher(hooks=[before_tool], timeout=timeout, on_failure="block")]}
