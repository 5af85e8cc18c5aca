"""The MCP client. `source` and `config` load without the SDK, whose import takes a second."""
