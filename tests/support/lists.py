"""A provider's list of models on loopback, at the route and in the pages of the real one."""

from aiohttp import web

from .provider import error

KEY = "sk-for-the-list"
PAGE_SIZE = 2


def openai(name, shutdown=None):
    return {"id": name, "object": "model", "created": 1, "owned_by": "system", "shutdown_date": shutdown}


def google(name, method="generateContent"):
    return {"name": f"models/{name}", "displayName": name.title(), "supportedGenerationMethods": [method]}


def together(name, price=None, **more):
    return {
        "id": f"arch_{abs(hash(name))}",
        "name": name,
        "capabilities": ["CAPABILITY_CHAT"],
        "features": ["FEATURE_TOOL_CALLING"],
        "status": "SUPPORTED_MODEL_STATUS_SUPPORTED",
        "pricing": price and dict(zip(("input", "cachedInput", "output"), price, strict=True)),
    } | more


class ModelList:
    """The provider's scripts go on answering its chat completions."""

    def __init__(self, provider, format_, models=()):
        self.provider, self.format, self.models = provider, format_, list(models)
        self.url = provider.url + "beta/openai" * (format_ == "google")
        self.requests = []
        self.fault = None
        """A coroutine function that takes the request, and gives a response to send in place of the list or None."""
        provider.routes = self._handle

    async def _handle(self, request):
        if request.method == "POST":
            return await self.provider.complete(request)
        self.requests.append(request)
        if self.fault and (response := await self.fault(request)) is not None:
            return response
        route, header, credential = {
            "google": ("v1beta/models", "x-goog-api-key", KEY),
            "together": ("v2/supported-models", "authorization", f"Bearer {KEY}"),
        }.get(self.format, ("v1/models", "authorization", f"Bearer {KEY}"))
        if request.match_info["rest"] != route:
            return error(404, "no such route")
        if request.headers.get(header) != credential:
            return error(401, "bad key")
        return web.json_response(self._body(request.query))

    def _body(self, query):
        if self.format == "google":
            models, cursor = self._page(query.get("pageToken"))
            return {"models": models} | ({"nextPageToken": cursor} if cursor else {})
        if self.format == "together":
            assert query["product"] == "PRODUCT_SERVERLESS"
            return dict(zip(("data", "next_cursor"), self._page(query.get("after")), strict=True))
        return self.models if self.format == "together_v1" else {"object": "list", "data": self.models}

    def _page(self, cursor):
        """Its cursors only come back whole if they are escaped."""
        start = int(cursor.removeprefix("a+b&c=")) if cursor else 0
        end = start + PAGE_SIZE
        return self.models[start:end], f"a+b&c={end}" if end < len(self.models) else None
