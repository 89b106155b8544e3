"""Following a project's logs with SQL queries.

Every write gives a row a higher `_xact_id`, so a pass reads the rows between two of them, however old the rows
are. It pages by `_pagination_key`, which a row keeps for life. A row that changes during a pass rises above the
pass's ceiling, and the next pass has it.

The cursor holds `project` and `floor`, and during a pass also `ceiling`, `next_floor` and `after`.
"""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from .. import Batch, Link, Setting, SyncFailed, dig
from .spans import read_spans

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# What the service sends is put back into queries.
QUOTABLE = re.compile(r"[\w-]{1,64}", re.ASCII)
# A write is numbered before it can be read, so a lower number may appear after a higher one.
OVERLAP = timedelta(minutes=5)
WITHOUT_WORDS = (
    "id, span_id, root_span_id, span_parents, span_attributes, created, error, metrics, metadata, scores, "
    "_xact_id, _pagination_key"
)


@dataclass(frozen=True)
class Braintrust:
    name: str = "braintrust"
    default_url: str = "https://api.braintrust.dev"
    settings: Sequence[Setting] = (
        Setting("project", "The project's name or id.", required=True),
        Setting("id_field", "The metadata key that holds the conversation's id. Without it, a trace is one."),
    )
    page_size: int = 500
    spacing: float = 3
    """An organisation may run about twenty queries a minute."""

    async def check(self, link: Link) -> None:
        await _latest_write(link, await _find_project(link), 0)

    async def sync(self, link: Link, cursor: dict[str, Any]) -> AsyncIterator[Batch]:
        cursor = cursor or {"project": await _find_project(link), "floor": "0"}
        if "ceiling" not in cursor:
            settled = _transaction_at(link.now() - OVERLAP)
            floor = int(cursor["floor"])
            ceiling = await _latest_write(link, cursor["project"], floor)
            if ceiling <= floor:
                yield Batch([], cursor)
                return
            # As text, because not every reader of JSON keeps all the digits.
            cursor = cursor | {"ceiling": str(ceiling), "next_floor": str(max(floor, min(ceiling, settled)))}

        id_fields = [field] if (field := link.settings.get("id_field")) else []
        size = self.page_size
        while True:
            rows, size = await self._page(link, cursor, size)
            # A short page is not the end: the service also cuts answers by their size.
            if not rows:
                break
            after = max(
                filter(QUOTABLE.fullmatch, (str(dig(r, "_pagination_key") or "") for r in rows)), default=""
            )
            if after <= cursor.get("after", ""):
                raise SyncFailed("Braintrust sent a page that does not follow the one before it")
            cursor = cursor | {"after": after}
            yield Batch(list(read_spans(rows, id_fields)), cursor)
            size = min(2 * size, self.page_size)
        yield Batch([], {"project": cursor["project"], "floor": cursor["next_floor"]})

    async def _page(self, link: Link, cursor: dict[str, Any], size: int) -> tuple[list[Any], int]:
        """The next rows, and the page size that worked. Of one row that is too large, the figures are still read."""
        rest = f"AND _xact_id <= '{cursor['ceiling']}'"
        if "after" in cursor:
            rest += f" AND _pagination_key > '{cursor['after']}'"
        columns = "*"
        while True:
            source = _changed(link, cursor["project"], int(cursor["floor"]))
            query = f"SELECT {columns} {source} {rest} ORDER BY _pagination_key ASC LIMIT {size}"
            try:
                return await _query(link, query, self.spacing), size
            except SyncFailed as failure:
                if failure.status != 413 or columns != "*":
                    raise
                columns, size = (WITHOUT_WORDS, 1) if size == 1 else ("*", max(1, size // 4))


async def _find_project(link: Link) -> str:
    wanted = link.settings["project"].strip()
    found: list[Any] = []
    for field in ("ids", "project_name") if UUID.fullmatch(wanted) else ("project_name",):
        answer = await link.request("GET", "/v1/project", headers=_headers(link), params={field: wanted})
        if found := _list_in(answer, "objects"):
            break
    if not found:
        raise SyncFailed(
            f"Braintrust has no project {wanted[:100]!r} that this key can read. Check the name, and the URL if "
            "the data is in the EU or self-hosted"
        )
    if len(found) > 1:
        raise SyncFailed(
            f"This key can read {len(found)} projects named {wanted[:100]!r}. Give the project's id"
        )
    project = dig(found, 0, "id")
    if not (isinstance(project, str) and QUOTABLE.fullmatch(project)):
        raise SyncFailed("Braintrust listed a project without an id")
    return project


async def _latest_write(link: Link, project: str, floor: int) -> int:
    rows = await _query(
        link, f"SELECT _xact_id {_changed(link, project, floor)} ORDER BY _xact_id DESC LIMIT 1"
    )
    if not rows:
        return floor
    if not re.fullmatch(r"[0-9]{1,20}", latest := str(dig(rows, 0, "_xact_id"))):
        raise SyncFailed("Braintrust sent a row without a transaction number")
    return int(latest)


def _changed(link: Link, project: str, floor: int) -> str:
    since = link.since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    source = f"FROM project_logs('{project}', shape => 'spans') WHERE created >= '{since}'"
    return f"{source} AND _xact_id > '{floor}'" if floor else source


def _transaction_at(moment: datetime) -> int:
    """A fixed prefix, the Unix second and a counter. It only ever lowers the floor, so a new layout loses nothing."""
    return 0x0DE1 << 48 | int(moment.timestamp()) << 16


async def _query(link: Link, query: str, spacing: float = 0) -> list[Any]:
    body = {"query": query, "fmt": "json"}
    return _list_in(
        await link.request("POST", "/btql", headers=_headers(link), json=body, spacing=spacing), "data"
    )


def _list_in(answer: Any, field: str) -> list[Any]:
    if not isinstance(found := dig(answer, field), list):
        raise SyncFailed("The answer is not one of Braintrust's. Check the connection's URL")
    return found


def _headers(link: Link) -> dict[str, str]:
    return {"authorization": f"Bearer {link.key}"}
