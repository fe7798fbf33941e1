"""`amvl serve`: the HTTP API, chat with memory, MCP, metrics and the dashboard."""

from importlib.util import find_spec

from amvl.errors import MissingExtra

if not all(map(find_spec, ("fastapi", "httpx2", "mcp", "prometheus_client", "uvicorn"))):
    raise MissingExtra.of("The server", "server")
