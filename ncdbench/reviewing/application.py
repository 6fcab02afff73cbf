"""Who is answered, and with which files."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from ncdbench.curation.collection import Collection
from ncdbench.errors import UserError
from ncdbench.reviewing import acting, reading
from ncdbench.reviewing.messages import Json

LOOPBACK = "127.0.0.1"
LARGEST_REQUEST = 8 * 2**20  # bytes: the numbers of a million photos
ASSETS = Path(__file__).with_name("assets")
# Not from `mimetypes`: on Windows it reads the registry, and a browser refuses a module that comes as text/plain.
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# FastAPI would hand each address, token and all, to whatever OpenTelemetry provider the calling program has.
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
REFUSAL = """This address is not, or no longer, that of the review page.

The address changes each time that `ncdbench review` starts. Open the one that it printed last.
Everything that you decided before is saved."""


def application(collection: Collection, token: str, port: int) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_REQUEST)
    hosts = {f"{name}:{port}" for name in (LOOPBACK, "localhost")}

    @app.middleware("http")
    async def only_our_page(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site in the same browser can reach the loopback address, but fails one of these."""
        host = request.headers.get("host")
        given = request.scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        is_ours = host in hosts and request.headers.get("origin") in (None, f"http://{host}")
        if not (is_ours and secrets.compare_digest(given, token.encode())):
            return PlainTextResponse(REFUSAL, 403)
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    for kind in (UserError, OSError):
        app.add_exception_handler(kind, lambda _, error: Json({"error": str(error)}, 409))
    # FastAPI's own answer repeats the request, and fails on text that has no encoding.
    app.add_exception_handler(RequestValidationError, lambda *_: Json({"error": "That is not a valid request."}, 422))
    for part in (reading, acting):
        app.include_router(part.routes(collection), prefix=f"/{token}")
    assets = {path.name: path for path in ASSETS.iterdir() if path.suffix in TYPES}

    @app.get(f"/{token}/")
    @app.get(f"/{token}/{{name}}")
    def asset(name: str = "index.html") -> Response:
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name].read_bytes(), media_type=TYPES[assets[name].suffix])

    return app
