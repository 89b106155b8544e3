"""Requests to LangSmith: one project's runs in either query version, and its feedback."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from .. import Link, SyncFailed, dig
from .runs import V1_FIELDS, V2_FIELDS

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
PAGE_SIZES = {"v1": 100, "v2": 200}
FEEDBACK_PAGE_SIZE = 100
PAGES_BEFORE_GROWING = 10
NO_SUCH_ROUTE = {404, 405, 410, 501}
TOO_LARGE = 413

# In ten seconds v1 takes ten queries over at most a week, and three over more. v2 publishes no limit.
V1_SHORT_WINDOW = timedelta(days=7)
V1_SPACING, V1_LONG_SPACING, SPACING = 1.1, 3.5, 0.25
V1_END_MARGIN = timedelta(days=1)


@dataclass(frozen=True)
class Query:
    start: datetime
    end: datetime
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    runs: list[Any]
    next: str | None
    without_text: bool = False


class Api:
    def __init__(self, link: Link, last_version: str | None = None) -> None:
        self._link = link
        self._asked_version = link.settings.get("query_version", "").strip().lower()
        if self._asked_version not in {"", *PAGE_SIZES}:
            raise SyncFailed("query_version must be v1 or v2. Leave it out to use what the server has")
        self.version = self._asked_version or last_version or "v2"
        self._headers = {"X-API-Key": link.key}
        if workspace := link.settings.get("workspace", "").strip():
            if not UUID.fullmatch(workspace):
                raise SyncFailed("workspace must be the workspace's id, as shown in LangSmith's settings")
            self._headers["X-Tenant-Id"] = workspace
        self.project = self._prefix = ""
        self._page_size, self._pages_that_fitted = max(PAGE_SIZES.values()), 0

    async def find_project(self) -> None:
        project = self._link.settings["project"].strip()
        is_id = bool(UUID.fullmatch(project))
        path, params = (f"/sessions/{project}", {}) if is_id else ("/sessions", {"name": project})
        missing = SyncFailed(f"LangSmith has no project {project!r}. Check it, the workspace and the URL")
        # A self-hosted server has its pages at the root. The bare path is for a URL that names the API itself.
        for self._prefix in ("/api/v1", ""):
            try:
                answer = await self._get(path, params | {"include_stats": "false"})
            except SyncFailed as failure:
                if failure.status == 404:
                    continue
                if failure.status in {401, 403}:
                    advice = "Check the key, that the URL is its region's, and the setting `workspace`"
                    raise SyncFailed(f"{str(failure).rstrip('.')}. {advice}", failure.status) from None
                raise
            found = [answer] if is_id else [each for each in _list(answer) if dig(each, "name") == project]
            if not isinstance(project_id := dig(found, 0, "id"), str):
                raise missing
            self.project = project_id
            return
        raise missing if is_id else SyncFailed("LangSmith's API is not at this URL (HTTP 404)")

    async def feedback(self, start: datetime, end: datetime, offset: int = 0) -> list[Any]:
        window = {"min_created_at": _written(start), "max_created_at": _written(end)}
        paging = {"limit": FEEDBACK_PAGE_SIZE, "offset": offset}
        return _list(await self._get("/feedback", {"session": self.project} | window | paging))

    async def pages(self, query: Query, cursor: str | None = None) -> AsyncIterator[Page]:
        followed, last_ids = {cursor}, None
        while True:
            page = await self.page(query, cursor)
            ids = [dig(run, "id") for run in page.runs]
            # Going on to the next window instead would leave a gap that nobody hears of.
            if page.next and (page.next in followed or ids == last_ids):
                raise SyncFailed("LangSmith keeps sending the same page of runs")
            yield page
            if not page.next:
                return
            cursor, last_ids = page.next, ids
            followed.add(cursor)

    async def page(self, query: Query, cursor: str | None = None) -> Page:
        try:
            return await self._page_that_fits(query, cursor)
        except SyncFailed as failure:
            if cursor or failure.status not in NO_SUCH_ROUTE:
                raise
            if self._asked_version:
                advice = f"It may not have the {self.version} query: leave query_version out"
                raise SyncFailed(f"{str(failure).rstrip('.')}. {advice}", failure.status) from None
        # In both directions, since a server that has only v1 today will one day have only v2.
        self.version = "v1" if self.version == "v2" else "v2"
        return await self._page_that_fits(query, None)

    async def _page_that_fits(self, query: Query, cursor: str | None) -> Page:
        if self._pages_that_fitted >= PAGES_BEFORE_GROWING:
            self._page_size, self._pages_that_fitted = self._page_size * 2, 0
        self._page_size = min(self._page_size, PAGE_SIZES[self.version])
        without_text = False
        while True:
            try:
                page = await self._query(query, cursor, without_text)
            except SyncFailed as failure:
                if failure.status != TOO_LARGE or without_text:
                    raise
                # One huge run must not hold up all that follow it, and its tokens can still be had.
                without_text = self._page_size == 1
                self._page_size, self._pages_that_fitted = max(1, self._page_size // 4), 0
            else:
                self._pages_that_fitted += 1
                return page

    async def _query(self, query: Query, cursor: str | None, without_text: bool) -> Page:
        left_out = {"inputs", "outputs"} if without_text else set()
        body: dict[str, Any]
        if self.version == "v2":
            path, spacing = "/api/v2/runs/query", SPACING
            body = {
                "project_ids": [self.project],
                "min_start_time": _written(query.start),
                "max_start_time": _written(query.end),
                "ids": list(query.ids),
                "selects": [field.upper() for field in V2_FIELDS if field not in left_out],
                "page_size": self._page_size,
            }
        else:
            # Whether `end_time` bounds a run's start or its end is not documented. With the margin and the
            # filter, a run that lasts over the edge of the window is returned either way.
            end = query.end + V1_END_MARGIN
            path = f"{self._prefix}/runs/query"
            spacing = V1_SPACING if end - query.start <= V1_SHORT_WINDOW else V1_LONG_SPACING
            body = {
                "session": [self.project],
                "start_time": _written(query.start),
                "end_time": _written(end),
                "filter": f'lte(start_time, "{_written(query.end)}")',
                "id": list(query.ids),
                "select": [field for field in V1_FIELDS if field not in left_out],
                "limit": self._page_size,
            }
        body = {key: value for key, value in (body | {"cursor": cursor}).items() if value}
        answer = await self._link.request("POST", path, headers=self._headers, json=body, spacing=spacing)
        if self.version == "v2":
            # Every field of this reply is optional, so an empty page may have no list.
            runs = answer.get("items") or [] if _is_v2_reply(answer) else None
            following = dig(answer, "next_cursor")
        else:
            runs, following = dig(answer, "runs"), dig(answer, "cursors", "next")
        return Page(_list(runs), str(following) if runs and following else None, without_text)

    async def _get(self, path: str, params: dict[str, Any]) -> Any:
        return await self._link.request(
            "GET", self._prefix + path, headers=self._headers, params=params, spacing=SPACING
        )


def _is_v2_reply(answer: Any) -> bool:
    return isinstance(answer, dict) and (not answer or "items" in answer or "next_cursor" in answer)


def _list(answer: Any) -> list[Any]:
    """Taking any other answer for an empty list would move the cursor past runs that were never read."""
    if not isinstance(answer, list):
        raise SyncFailed("the answer is not in the form of LangSmith's API. Check the URL")
    return answer


def _written(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z"
