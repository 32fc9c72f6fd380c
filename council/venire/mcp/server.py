"""Offers the tools over MCP."""

from functools import wraps
from importlib.metadata import version
from typing import Any

from venire.errors import VenireError
from venire.extras import needing
from venire.mcp.runs import Runs, Tool
from venire.mcp.tools import Tools

with needing("mcp", "The MCP server"):
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError


def create_server(tools: Tools) -> MCPServer:
    server = MCPServer("venire", version=version("venire"), log_level="WARNING")
    runs = Runs({"vote": tools.vote, "gate": tools.gate, "ask": tools.ask})
    offered: list[Tool] = [tools.vote, tools.gate, tools.ask, runs.submit, runs.status, runs.result, runs.cancel]
    for tool in offered:
        server.add_tool(_speaking(tool))
    return server


def _speaking(tool: Tool) -> Tool:
    """The SDK hides the message of any error but its own."""

    @wraps(tool)
    async def call(**arguments: Any) -> dict[str, Any]:
        try:
            return await tool(**arguments)
        except VenireError as error:
            raise ToolError(str(error)) from error

    return call
