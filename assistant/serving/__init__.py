"""Serves the gate to other programs over MCP. The SDK is imported when the first one connects."""
