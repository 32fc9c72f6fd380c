"""The MCP server: a jury, a gate and a council as tools."""
