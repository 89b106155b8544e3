"""The built console: one page for all of its addresses, and the files which that page loads."""

from pathlib import Path
from typing import Any

from litestar import MediaType, Request, Response, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

BUILT = Path(__file__).parent / "built_console"
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
NOT_PAGES = ("/api/", "/assets/")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    # With `no-referrer`, some browsers also blank the Origin that a session is checked against.
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}
NOT_BUILT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Duet</title>
<h1>Duet is running, without its console</h1>
<p>Building the console needs Node.js 20.19 or later, and npm. Install them, and then install Duet again.
<p>The commands and <a href="/graphql">the GraphQL API</a> work without it.
</html>
"""


def page(status: int = 200) -> Response[str]:
    index = BUILT / "index.html"
    text = index.read_text(encoding="utf-8") if index.exists() else NOT_BUILT
    headers = HEADERS | {"cache-control": "no-store"}
    return Response(text, media_type=MediaType.HTML, status_code=status, headers=headers)


@get("/", sync_to_thread=True)
def home() -> Response[str]:
    return page()


def page_or_not_found(request: Request[Any, Any, Any], error: NotFoundException) -> Response[Any]:
    """The console knows its own addresses, so a browser gets it for any that has no route."""
    wants_a_page = request.method == "GET" and MediaType.HTML in request.headers.get("accept", "")
    if wants_a_page and not request.scope["path"].startswith(NOT_PAGES):
        return page()
    return Response({"status_code": 404, "detail": error.detail}, status_code=404)


@get("/assets/{name:str}", sync_to_thread=True)
def asset(request: Request[Any, Any, Any], name: FromPath[str]) -> Response[bytes]:
    files = {path.name: path for path in BUILT.glob("assets/*") if path.suffix in MEDIA_TYPES}
    if name not in files:
        raise NotFoundException
    path, media_type = files[name], MEDIA_TYPES[files[name].suffix]
    # Each name holds a hash of its content.
    headers = HEADERS | {"cache-control": "public, max-age=31536000, immutable", "vary": "accept-encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        path, headers = path.with_name(f"{name}.gz"), headers | {"content-encoding": "gzip"}
    return Response(path.read_bytes(), media_type=media_type, headers=headers)
