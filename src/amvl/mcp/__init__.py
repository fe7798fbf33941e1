"""Memory as MCP tools, over stdio or inside the server."""

from importlib.util import find_spec

from amvl.errors import MissingExtra

if find_spec("mcp") is None:
    raise MissingExtra.of("MCP", "mcp")
