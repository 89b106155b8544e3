"""A dataset's export, which is too large for GraphQL."""

from typing import Any

from litestar import Request, Response, get
from litestar.handlers import HTTPRouteHandler
from litestar.response import Stream

from ..core.kit.refusals import invalid
from ..core.kit.runtime import Runtime
from ..core.training.datasets import built_dataset
from ..core.training.lines import export
from ..core.training.tables import Split
from .authentication import identify, presented_by


def dataset_route(runtime: Runtime) -> HTTPRouteHandler:
    @get("/api/datasets/{name:str}")
    async def download(request: Request[Any, Any, Any]) -> Response[Any]:
        uid, _, extension = request.path_params["name"].partition(".")
        wanted = request.query_params.get("split")
        caller = await identify(runtime, presented_by(request, runtime))
        if extension != "jsonl" or wanted not in (None, *Split):
            raise invalid(
                "That is not an export's address.",
                "End it with .jsonl, and for one split add ?split=train or ?split=validation.",
            )
        async with runtime.database.transaction() as session:
            dataset = await built_dataset(session, caller, uid)
        name = "-".join(filter(None, ["dataset", str(dataset.number), wanted]))
        return Stream(
            export(runtime, dataset, [Split(wanted)] if wanted else list(Split)),
            media_type="application/jsonl",
            headers={
                "content-disposition": f'attachment; filename="{name}.jsonl"',
                "cache-control": "no-store",
            },
        )

    return download
