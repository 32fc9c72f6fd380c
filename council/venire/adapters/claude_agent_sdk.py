"""The gate for the Claude Agent SDK."""

import re
from collections.abc import Collection

from venire.adapters import Irreversible, ToolGate
from venire.extras import needing
from venire.gate.gate import Gate
from venire.gate.proposal import Given

with needing("claude-agent-sdk", "The adapter for the Claude Agent SDK"):
    from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
    from claude_agent_sdk.types import HookEvent

SPARE_SECONDS = 120  # past the gate's own timeout, for weights to load


def gate_hooks(
    gate: Gate, irreversible: Irreversible, *, snapshot_state: Given = "", tools: Collection[str] | None = None
) -> dict[HookEvent, list[HookMatcher]]:
    """The `hooks` of `ClaudeAgentOptions`. An MCP tool may be named with or without its `mcp__server__`.

    The SDK shows hooks no list of its tools. Given their names as `tools`, a name that is not among them is refused.
    """
    known = None if tools is None else [name for tool in tools for name in _names(tool)]
    guarded = ToolGate(gate, irreversible, snapshot_state, known)

    async def before_tool(given: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        assert given["hook_event_name"] == "PreToolUse"
        refusal = await guarded.arefusal(_meant(given["tool_name"], guarded.claims), given["tool_input"])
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


def _meant(called: str, guarded: Collection[str]) -> str:
    """The guarded name that stands for a tool. One that differs only in case or punctuation guards it too."""
    names = _names(called)
    alike = (one for name in names for one in guarded if _letters(one) == _letters(name))
    return next((name for name in names if name in guarded), next(alike, called))


def _names(tool: str) -> list[str]:
    """Its whole name first. A server's name may hold the separator too, so each ending could be the tool's own."""
    parts = tool.split("__")
    return [tool, *("__".join(parts[at:]) for at in range(2, len(parts)) if parts[0] == "mcp")]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
