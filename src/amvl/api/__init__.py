"""What the HTTP, chat and MCP front ends share: argument schemas, and who may reach what."""
