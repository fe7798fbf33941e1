"""The dashboard's files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import FastAPI
from starlette.responses import Response

_FOLDER = Path(__file__).parents[1] / "dashboard"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def mount(app: FastAPI) -> None:
    for file in _FOLDER.rglob("*"):
        if kind := _TYPES.get(file.suffix):
            name = file.relative_to(_FOLDER).as_posix()
            path = "/" if name == "index.html" else f"/dashboard/{name}"
            page = Response(file.read_bytes(), 200, _HEADERS, kind)
            app.router.add_route(path, page, ["GET"], include_in_schema=False)  # type: ignore[arg-type]
