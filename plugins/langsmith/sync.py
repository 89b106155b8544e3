"""Following a project.

Runs can be asked for only by when they started, not by when they were stored or changed. So each stretch of time
is read when it is new, and swept twice more for latecomers. Unfinished runs and runs with new feedback are read
again by their ids.
"""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from heapq import nlargest
from typing import Any

import msgspec

from .. import Batch, Fragment, Link, ReadOptions, Rejected, Setting, SyncFailed, dig
from .api import FEEDBACK_PAGE_SIZE, Api, Page, Query
from .runs import read_runs

NEW, FEEDBACK = "new", "feedback"
SWEEPS = {"hour": timedelta(hours=1), "day": timedelta(days=1)}
SWEEP_EVERY = timedelta(minutes=30)
OVERLAP = timedelta(minutes=10)
# With the overlap and v1's margin this stays under a week, past which v1 allows far fewer queries.
WINDOW = timedelta(days=5)
LONGEST_WINDOW = timedelta(days=400)
PENDING_FOR = timedelta(days=7)
MAX_PENDING = 300
IDS_A_QUERY = 100
NOT_THE_CURSORS_FAULT = {None, 401, 403, 429}


class Scan(msgspec.Struct):
    """A window that is partly read. A page cursor holds only for the query that gave it."""

    name: str
    start: datetime
    end: datetime
    page: str | None = None
    offset: int = 0


class Progress(msgspec.Struct):
    project: str
    version: str
    read_until: dict[str, datetime]
    pending: dict[str, datetime] = {}
    """When each unfinished run started, by its id."""
    scan: Scan | None = None


class LangSmith:
    name = "langsmith"
    default_url = "https://api.smith.langchain.com"
    settings = (
        Setting("project", "The tracing project's name or id.", required=True),
        Setting("workspace", "The workspace's id, for a key that reaches several."),
        Setting("id_field", "The metadata key that names the conversation, if the thread id does not."),
        Setting("query_version", "v1 or v2. By default v2, or v1 on a server without it."),
    )

    async def check(self, link: Link) -> None:
        api, now = Api(link), link.now()
        await api.find_project()
        await api.page(Query(now - timedelta(seconds=1), now))
        await api.feedback(now - timedelta(seconds=1), now)

    async def sync(self, link: Link, cursor: dict[str, Any]) -> AsyncIterator[Batch]:
        api = Api(link, cursor.get("version"))
        await api.find_project()
        async for batch in _Sync(link, api, cursor).batches():
            yield batch


class _Sync:
    def __init__(self, link: Link, api: Api, cursor: dict[str, Any]) -> None:
        self._api, self._since = api, link.since
        # Queries are written in whole seconds, and must take in the present one.
        self._now = link.now().replace(microsecond=0) + timedelta(seconds=1)
        id_field = link.settings.get("id_field", "").strip()
        self._options = ReadOptions(id_fields=[id_field] if id_field else [])
        # A project that was deleted and made again has its old name and a new id.
        if cursor.get("project") == api.project:
            self._progress = msgspec.convert(cursor, Progress)
        else:
            # The backfill brings the feedback so far, and needs no sweep where it is already old.
            swept = {name: max(self._since, self._now - age) for name, age in SWEEPS.items()}
            until = swept | {NEW: self._since, FEEDBACK: self._now}
            self._progress = Progress(api.project, api.version, until)

    async def batches(self) -> AsyncIterator[Batch]:
        if self._since >= self._now:
            return
        stages = [
            self._resume(),
            self._read_pending(),
            self._read_up_to(NEW, self._now, OVERLAP),
            *(self._sweep(name, self._now - age) for name, age in SWEEPS.items()),
            self._read_new_feedback(),
        ]
        for stage in stages:
            async for batch in stage:
                yield batch

    async def _resume(self) -> AsyncIterator[Batch]:
        if not (scan := self._progress.scan):
            return
        if self._progress.version != self._api.version:
            scan.page = None
        stored = scan.page
        try:
            async for batch in self._read_feedback(scan) if scan.name == FEEDBACK else self._read(scan):
                yield batch
        except SyncFailed as failure:
            # No status is documented for a page cursor that has expired.
            if not stored or scan.page != stored or failure.status in NOT_THE_CURSORS_FAULT:
                raise
            # Half as much, or a window that takes longer than its cursors last would never be finished.
            until = self._progress.read_until[scan.name]
            async for batch in self._read(Scan(scan.name, scan.start, scan.end - (scan.end - until) / 2)):
                yield batch

    async def _sweep(self, name: str, end: datetime) -> AsyncIterator[Batch]:
        if end - self._progress.read_until[name] >= SWEEP_EVERY:
            async for batch in self._read_up_to(name, end, timedelta()):
                yield batch

    async def _read_up_to(self, name: str, end: datetime, overlap: timedelta) -> AsyncIterator[Batch]:
        while True:
            until = min(self._progress.read_until[name], end)
            scan = Scan(name, max(self._since, until - overlap), min(until + WINDOW, end))
            async for batch in self._read(scan):
                yield batch
            if scan.end == end:
                return

    async def _read(self, scan: Scan) -> AsyncIterator[Batch]:
        self._progress.scan = scan
        async for page in self._api.pages(Query(scan.start, scan.end), scan.page):
            scan.page = page.next
            if not page.next:
                self._finish(scan)
            yield self._batch(page)

    async def _read_pending(self) -> AsyncIterator[Batch]:
        # The newest are about to be read anyway.
        overlap_start = self._progress.read_until[NEW] - OVERLAP
        if due := {run: start for run, start in self._progress.pending.items() if start < overlap_start}:
            async for batch in self._read_again(list(due), min(due.values())):
                yield batch

    async def _read_new_feedback(self) -> AsyncIterator[Batch]:
        until = min(self._progress.read_until[FEEDBACK], self._now)
        async for batch in self._read_feedback(Scan(FEEDBACK, until - OVERLAP, self._now)):
            yield batch

    async def _read_feedback(self, scan: Scan) -> AsyncIterator[Batch]:
        """An entry only says which run to read again, since the run has the mean of all its scores."""
        self._progress.scan, last_entries = scan, None
        while self._progress.scan:
            entries = await self._api.feedback(scan.start, scan.end, scan.offset)
            if entries == last_entries:
                raise SyncFailed("LangSmith keeps sending the same page of feedback")
            ids = sorted({run for entry in entries if isinstance(run := dig(entry, "run_id"), str)})
            async for batch in self._read_again(ids, self._since):
                yield batch
            scan.offset, last_entries = scan.offset + len(entries), entries
            if len(entries) < FEEDBACK_PAGE_SIZE:
                self._finish(scan)
            yield self._batch(Page([], None))

    async def _read_again(self, ids: Sequence[str], earliest: datetime) -> AsyncIterator[Batch]:
        start = max(earliest, self._now - LONGEST_WINDOW)
        for first in range(0, len(ids), IDS_A_QUERY):
            async for page in self._api.pages(Query(start, self._now, ids[first : first + IDS_A_QUERY])):
                yield self._batch(page)

    def _finish(self, scan: Scan) -> None:
        self._progress.read_until[scan.name], self._progress.scan = scan.end, None

    def _batch(self, page: Page) -> Batch:
        items = list(read_runs(page.runs, self._options))
        fragments = [item for item in items if isinstance(item, Fragment)]
        self._note_pending(fragments)
        if page.without_text:
            cause = "its tokens were kept, but its text is too large to fetch"
            items += [Rejected(cause, f"run {fragment.id!r}") for fragment in fragments]
        self._progress.version = self._api.version
        return Batch(items, msgspec.to_builtins(self._progress))

    def _note_pending(self, fragments: Sequence[Fragment]) -> None:
        pending = self._progress.pending
        for fragment in fragments:
            if fragment.ended_at or fragment.failed or not fragment.started_at:
                pending.pop(fragment.id, None)
            else:
                pending[fragment.id] = fragment.started_at
        # The runs of a process that crashed stay unfinished for ever.
        awaited = (entry for entry in pending.items() if entry[1] > self._now - PENDING_FOR)
        self._progress.pending = dict(nlargest(MAX_PENDING, awaited, key=lambda entry: entry[1]))
