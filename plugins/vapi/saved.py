"""Filling in the assistants, squads and tools that a listed call names only by id."""

from typing import Any
from urllib.parse import quote

from .. import Link, SyncFailed, dig
from .assistants import objects
from .windows import time_of


async def get(link: Link, path: str, params: dict[str, Any] | None = None) -> Any:
    return await link.request("GET", path, headers={"authorization": f"Bearer {link.key}"}, params=params)


class Saved:
    """Each is fetched once in a sync."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._known: dict[str, dict[str, Any] | None] = {}

    async def find(self, kind: str, id_: object) -> dict[str, Any] | None:
        if not (isinstance(id_, str) and id_.strip(".")):
            return None
        path = f"/{kind}/{quote(id_, safe='')}"
        if path not in self._known:
            try:
                found = await get(self._link, path)
            except SyncFailed as failure:
                # Deleted since, or not for this key to read. The call's figures do not depend on it.
                if failure.status not in {400, 403, 404}:
                    raise
                found = None
            self._known[path] = found if isinstance(found, dict) else None
        return self._known[path]

    async def completed(self, call: dict[str, Any]) -> dict[str, Any]:
        began = time_of(call, "createdAt") or 0
        call = await self._with_assistant(call, began)
        squad = call.get("squad") or await self.find("squad", call.get("squadId"))
        if not isinstance(squad, dict):
            return call
        members = [await self._with_assistant(member, began) for member in objects(squad.get("members"))]
        return call | {"squad": squad | {"members": members}}

    async def _with_assistant(self, holder: dict[str, Any], began: int) -> dict[str, Any]:
        assistant = holder.get("assistant") or await self.find("assistant", holder.get("assistantId"))
        if isinstance(model := dig(assistant, "model"), dict):
            if not holder.get("assistant") and (time_of(assistant, "updatedAt") or 0) > began:
                # Edited since the call, whose tokens must not be priced at today's model.
                model = model | {"model": None}
            assistant = {**(assistant or {}), "model": await self._with_tools(model)}
        return holder | {"assistant": assistant}

    async def _with_tools(self, model: dict[str, Any]) -> dict[str, Any]:
        tools, ids = objects(model.get("tools")), model.get("toolIds")
        present = [tool.get("id") for tool in tools]
        for id_ in ids if isinstance(ids, list) else ():
            if id_ not in present and (tool := await self.find("tool", id_)):
                tools.append(tool)
        return model | {"tools": tools}
