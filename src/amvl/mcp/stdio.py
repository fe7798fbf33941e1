"""`amvl mcp`. While it serves, the SDK sends any stray output on stdout to stderr."""

import asyncio
from collections.abc import Callable

from mcp.server.stdio import stdio_server

from amvl.access import Caller
from amvl.mcp import service
from amvl.shapes import Json


def serve(caller: Caller, started: Callable[[], None]) -> None:
    async def run(request: object, work: Callable[[Caller], Json], writes: bool) -> Json:
        return await asyncio.to_thread(work, caller)

    async def main() -> None:
        server = service.build(run)
        async with stdio_server() as (incoming, outgoing):
            started()
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(main())
