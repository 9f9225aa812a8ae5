//! Serves MCP.
