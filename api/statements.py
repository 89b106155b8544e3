"""A closed statement's two files."""

import asyncio
from typing import Any

from litestar import Request, Response, get
from litestar.handlers import HTTPRouteHandler

from ..core.billing.files import file_name
from ..core.billing.pdf import render
from ..core.billing.statements import get_statement
from ..core.kit.refusals import invalid
from ..core.kit.runtime import Runtime
from .authentication import identify, presented_by

MEDIA_TYPES = {"json": "application/json", "pdf": "application/pdf"}


def statement_route(runtime: Runtime) -> HTTPRouteHandler:
    # This process may also be a gateway, whose requests come first.
    drawing = asyncio.Lock()

    @get("/api/statements/{name:str}")
    async def download(request: Request[Any, Any, Any]) -> Response[Any]:
        uid, _, extension = request.path_params["name"].partition(".")
        caller = await identify(runtime, presented_by(request, runtime))
        if extension not in MEDIA_TYPES:
            raise invalid("A statement has two files.", "End the address with .json or .pdf.")
        async with runtime.database.transaction() as session:
            statement = await get_statement(session, caller, uid)
        content = statement.content
        if extension == "pdf":
            async with drawing:
                content = await asyncio.to_thread(render, content, runtime.settings.font_dir)
        name = file_name(f"{statement.month:%Y-%m}", statement.uid, extension)
        headers = {"content-disposition": f'attachment; filename="{name}"', "cache-control": "private"}
        return Response(content, media_type=MEDIA_TYPES[extension], headers=headers)

    return download
